"""A headless Chromium, driven through its DevTools pipe. It opens no port, and can look up no host."""

import base64
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


class Browser:
    def __init__(self, commands: IO[bytes], answers: IO[bytes]) -> None:
        self.commands = commands
        self.messages = self.read(answers)
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    @staticmethod
    def read(answers: IO[bytes]) -> Iterator[dict[str, Any]]:
        pending = b""
        while block := answers.read(1 << 20):
            *whole, pending = (pending + block).split(b"\0")
            yield from map(json.loads, whole)

    def call(self, method: str, **parameters: object) -> Any:
        self.commands.write(
            json.dumps({"id": 1, "method": method, "params": parameters} | self.session).encode() + b"\0"
        )
        while "id" not in (message := next(self.messages)):
            self.events.append(message)
        return message["result"]

    def seen(self, method: str) -> list[Any]:
        """The events of one kind since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page: Path, width: int = 1280) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=600, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(next(self.messages))

    def evaluate(self, script: str) -> Any:
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"]["value"]

    def each(self, selector: str, of_element: str = "e.textContent") -> Any:
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {of_element})")

    def screenshot(self) -> bytes:
        whole = self.call("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        return base64.b64decode(self.call("Page.captureScreenshot", clip=whole, captureBeyondViewport=True)["data"])


@contextmanager
def running_browser() -> Iterator[Browser]:
    with tempfile.TemporaryDirectory() as profile:
        options = ["--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--host-resolver-rules=MAP * ~NOTFOUND"]
        # It reads from descriptor 3, and writes to 4.
        start = 'exec timeout 600 chromium-headless-shell --remote-debugging-pipe "$@" 3<&0 4>&1 >/dev/null 2>&1'
        command = ["sh", "-c", start, "sh", *options, f"--user-data-dir={profile}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            assert process.stdin is not None and process.stdout is not None
            yield Browser(process.stdin, process.stdout)  # Closing the pipe ends it.
