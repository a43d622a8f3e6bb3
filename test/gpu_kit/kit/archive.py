"""The archive of results. People send it to strangers, so nothing in it identifies a GPU."""

from __future__ import annotations

import io
import re
import tarfile
import time
from pathlib import Path
from typing import Sequence

# A whole UUID, or the start of one as gpuenv's messages give it.
UUID = re.compile(r"((GPU|MIG)-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(GPU|MIG)-[0-9a-f]{8}[-0-9a-f]*", re.I)
SERIAL_FIELD = re.compile(r'("serial": *")[^"]+')


def without_identities(text: str, serials: Sequence[str]) -> str:
    text = SERIAL_FIELD.sub(r"\1(serial)", UUID.sub("(uuid)", text))
    # A board without a serial number gives "0" or "N/A", which also occur as other things.
    for serial in (serial for serial in serials if len(serial) > 5):
        text = text.replace(serial, "(serial)")
    return text


def pack(results: Path, archive: Path, serials: Sequence[str]) -> None:
    with tarfile.open(archive, "w:gz") as tar:
        for file in sorted(file for file in results.rglob("*") if file.is_file() and file.stat().st_size > 0):
            content = without_identities(file.read_text(encoding="utf-8", errors="replace"), serials).encode()
            entry = tarfile.TarInfo(f"{archive.name.partition('.')[0]}/{file.relative_to(results)}")
            entry.size, entry.mtime = len(content), int(time.time())
            tar.addfile(entry, io.BytesIO(content))
