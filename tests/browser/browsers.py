"""A page in a headless browser, for the tests and the benchmarks."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROGRAMS = {"chromium": ["chromium"], "firefox": ["firefox-esr", "firefox"]}


def find(browser: str) -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS[browser])), None)


def what_is_missing(browser: str) -> str | None:
    if not (HERE / "node_modules/puppeteer-core").exists():
        return "puppeteer-core: run `npm ci` in tests/browser"
    if not shutil.which("node"):
        return "node"
    return None if find(browser) else PROGRAMS[browser][0]


class Page:
    def __init__(self, browser: str) -> None:
        command = ["node", str(HERE / "drive.js"), browser, str(find(browser))]
        self.driver = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def do(self, method: str, *values: object) -> Any:
        """Calls a method of Puppeteer's page."""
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

    def click(self, selector: str, text: str = "") -> None:
        """With the mouse, on the first such element that has the text."""
        self.do("clickOn", selector, text)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.do("keyboard.press", key)

    def resize(self, width: int, height: int) -> None:
        self.do("setViewport", {"width": width, "height": height})

    def wait_for(self, expression: str) -> None:
        self.do("waitForFunction", expression)

    def back(self) -> None:
        """Until the page has shown the earlier state."""
        shown = "addEventListener('popstate', () => setTimeout(done), {once: true})"
        self.do("evaluate", f"new Promise((done) => {{ {shown}; history.back(); }})")

    def open(self, file: Path, fragment: str = "", ready: str = ".card") -> None:
        self.do("goto", "about:blank")
        self.do("goto", f"{file.as_uri()}#{fragment}")
        self.do("waitForSelector", ready)

    def close(self) -> None:
        self.driver.communicate(timeout=60)
