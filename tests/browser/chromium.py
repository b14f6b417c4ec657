"""A page in headless Chromium, for the tests and the benchmarks."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def what_is_missing() -> str | None:
    if not (HERE / "node_modules/playwright-core").exists():
        return "playwright-core: run `npm ci` in tests/browser"
    return next((name for name in ("node", "chromium") if not shutil.which(name)), None)


class Page:
    def __init__(self) -> None:
        command = ["node", str(HERE / "drive.js"), str(shutil.which("chromium"))]
        self.driver = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def do(self, method: str, *values: object) -> Any:
        """Calls a method of Playwright's page."""
        assert self.driver.stdin and self.driver.stdout
        print(json.dumps([method, *values]), file=self.driver.stdin, flush=True)
        reply = json.loads(self.driver.stdout.readline())
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply.get("value")

    def each(self, selector: str, expression: str = "e.textContent") -> Any:
        """The expression's value for each element `e`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.do("evaluate", f"{elements}.map((e) => {expression})")

    def box(self, selector: str) -> Any:
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def open(self, file: Path, fragment: str = "", ready: str = ".card") -> None:
        self.do("goto", "about:blank")
        self.do("goto", f"{file.as_uri()}#{fragment}")
        self.do("waitForSelector", ready)

    def close(self) -> None:
        self.driver.communicate(timeout=60)
