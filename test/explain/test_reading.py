"""`gpuenv explain` reads a log as it is."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile

import pytest

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
BAR = "".join(f"\r {n}%|##| {n}/100 [00:01<00:09, 9.1it/s]" for n in range(1, 40))


@pytest.mark.parametrize(
    ("log", "number"),
    [
        (f"start\n{OOM}", 2),
        (f"\ufeffstart\r\n{OOM}\r\n", 2),
        (f"start\n{BAR}\r{OOM}\n", 2),
        (OOM.replace(": CUDA out of", "\x1b[0m: CUDA \x1b[1;35mout\x1b(B of\x1b]0;title\a"), 1),
        (OOM.replace(" ", "\xa0"), 1),
        (b"\xff\x00\xc3(\n" * 70000 + OOM.encode(), 70001),
    ],
    ids=["no last newline", "Windows", "progress bar", "colours", "no-break spaces", "binary"],
)
def test_the_line_is_found_and_numbered_as_an_editor_would(explain, log, number):
    [finding] = explain(log)["findings"]
    assert (finding["id"], finding["line"], finding["line_number"]) == ("gpu-memory", OOM, number)


@pytest.mark.parametrize("filler", ["x", "x" * 63 + "\n"], ids=["one line", "many"])
def test_a_message_is_found_wherever_a_read_or_a_long_line_is_cut(explain, filler):
    for cut in (4096, 256 * 1024, 511 * 1024):
        for length in range(cut - 31, cut + 2, 4):
            before = (filler * (length // len(filler) + 1))[:length]
            [finding] = explain(f"{before}: Disk quota exceeded{filler * 5000}")["findings"]
            assert (finding["id"], finding["line_number"]) == ("disk-full", before.count("\n") + 1)


def test_a_line_of_100_mb_on_standard_input_needs_little_memory(host):
    log = b"y" * 50_000_000 + OOM.encode() + b"y" * 50_000_000
    command = ["prlimit", f"--data={40 << 20}", host.gpuenv, "explain", "-"]
    result = subprocess.run(command, input=log, capture_output=True, **host.as_user())
    assert (result.returncode, result.stderr) == (1, b"")
    assert OOM.encode() in result.stdout
    assert len(result.stdout) < 2000


@pytest.mark.parametrize(
    ("log", "rank", "node"),
    [
        (f" 12: {OOM}\nsrun: error: gpu7: tasks 3,10-13: Exited with exit code 1", 12, "gpu7"),
        (f"1: [rank9]: {OOM}\nsrun: error: gpu2: task 1: Exited with exit code 1", 9, "gpu2"),
        (f"[default3]:[rank11]: {OOM}\n  host      : gpu4\n  rank      : 11 (local_rank: 3)", 11, "gpu4"),
        ("gpu-5.hpc:41:77 [2] alloc.h:9 NCCL WARN Cuda failure 'out of memory'", None, "gpu-5.hpc"),
        ("error: Detected 1 oom_kill event in StepId=1.0\nsrun: error: gpu3: task 6: Out Of Memory", 6, "gpu3"),
        ("12:30:01 [train.py:120] " + OOM, None, None),
    ],
)
def test_the_rank_and_the_node_are_named(explain, log, rank, node):
    finding = explain(log)["findings"][0]
    assert (finding["blame"], finding["rank"], finding["node"]) == ("resources", rank, node)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_control_code_reaches_the_terminal(host, scratch, options):
    codes = b"\x1bc\x1b]52;c;x \x1bP \x07\x08\x9b2J\xc2\x9b2J\x7f"
    log = scratch / "a\x1b[2J.log"
    log.write_bytes(b"srun: error: " + codes + b": task 0: Out Of Memory " + codes)
    printed = subprocess.run(
        [host.gpuenv, "explain", log, *options], capture_output=True, **host.as_user()
    ).stdout.decode()
    assert "host-memory" in printed
    assert [c for c in printed if c != "\n" and (c < " " or "\x7f" <= c <= "\x9f")] == []


def zipped(text, method):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr(zipfile.ZipInfo("ERROR.log"), text, method)
    return packed.getvalue()


def tarred(text):
    entry = tarfile.TarInfo("slurm-1.out")
    entry.size = len(text)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(entry, io.BytesIO(text))
    return packed.getvalue()


STEPS = "".join(f"step {n}: loss 0.{n}\n" for n in range(5000)).encode()
NOT_TEXT = {
    "zip": zipped(STEPS + OOM.encode(), zipfile.ZIP_DEFLATED),
    "zip of one line, repeated": zipped(b"step\n" * 100000, zipfile.ZIP_DEFLATED),
    "zip without compression": zipped(STEPS, zipfile.ZIP_STORED),
    "tar": tarred(STEPS),
    "gzip": gzip.compress(OOM.encode(), mtime=0),
    "bzip2": bz2.compress(OOM.encode()),
    "xz": lzma.compress(STEPS + OOM.encode()),
    "UTF-16": OOM.encode("utf-16"),
    "UTF-16 without a mark": OOM.encode("utf-16-be"),
    "data": bytes(range(256)) * 20,
    "only NULs": bytes(1 << 20),
}


@pytest.mark.parametrize("kind", NOT_TEXT)
def test_a_file_that_is_not_text_is_refused(host, scratch, kind):
    (scratch / "log").write_bytes(NOT_TEXT[kind])
    result = host.cli("explain", scratch / "log")
    assert (result.returncode, result.stdout) == (2, "")
    assert "is not text" in result.stderr
    assert "zcat FILE" in result.stderr


@pytest.mark.parametrize("before", [b"", b"start\n"])
@pytest.mark.parametrize("nuls", [1, 4096, 1 << 20])
def test_a_log_with_a_run_of_nuls_is_text(explain, before, nuls):
    assert explain(before + bytes(nuls) + STEPS)["blame"] == "none"
    assert explain(before + bytes(nuls) + OOM.encode())["findings"][0]["id"] == "gpu-memory"


def test_what_cannot_be_read_is_not_called_healthy(host, scratch, explain):
    assert explain("")["blame"] == "unknown"
    assert [host.cli("explain", subject).returncode for subject in (scratch, scratch / "absent", "999999")] == [2, 2, 3]


@pytest.mark.parametrize(
    ("name", "content", "word"),
    [
        ("job.sh", b"python train.py\n", "a script"),
        ("job", f"#!/bin/sh\ngrep '{OOM}' log\n".encode(), "a script"),
        ("i.sif", b"#!/usr/bin/env run-singularity\n\0SIF_MAGIC\0", "a container image"),
        ("a.out", b"\x7fELF" + OOM.encode(), "a program"),
    ],
    ids=["script", "script without suffix", "image", "program"],
)
def test_a_file_that_is_no_log_is_unchecked(host, scratch, name, content, word):
    (scratch / name).write_bytes(content)
    result = host.cli("explain", scratch / name)
    assert (result.returncode, result.stdout) == (3, "")
    assert f"is {word}" in result.stderr
    assert "give the job's id" in result.stderr


def test_a_log_may_start_with_the_jobs_script(host, scratch):
    (scratch / "slurm-1.out").write_text(f"#!/bin/sh\ncat $0\n{OOM}\n")
    assert "gpu-memory" in host.cli("explain", scratch / "slurm-1.out").stdout
