"""Drive a page in headless Chromium, through its DevTools pipe."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    *(
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--hide-scrollbars",
        "--remote-debugging-pipe",
    ),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--disable-back-forward-cache",
)
DESKTOP, PHONE, PAPER = (1100, 900), (390, 800), (700, 1000)
TIMEOUT_S = 120
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9, "Backspace": 8, "Delete": 46}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
WATCH = """
window.pageErrors = [];
addEventListener("error", (event) => pageErrors.push(event.message ?? "an image is broken"), true);
addEventListener("unhandledrejection", (event) => pageErrors.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => pageErrors.push(`blocked: ${event.blockedURI}`));
"""
RUN = """(async () => {
  const wait = (ms) => new Promise((done) => setTimeout(done, ms));
  const until = async (test) => { while (!(await test())) await wait(20); };
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent.trim());
  const inked = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  const value = await (async () => { SCRIPT })();
  return { value: value ?? null, errors: pageErrors };
})()"""


class Tab:
    def __init__(self, process):
        self.process = process
        self.unread = b""
        self.events = []
        self.session = {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Page.enable")
        self.send("Page.addScriptToEvaluateOnNewDocument", source=WATCH)

    def send(self, method, **params):
        """Any command of the DevTools protocol."""
        self.process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode() + b"\0"
        )
        while "id" not in (message := self._receive()):
            self.events.append(message["method"])
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "the page did not finish"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium stopped"
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def open(self, page):
        """A file, or the address of a server that the test started."""
        self.events.clear()
        self.send("Page.navigate", url=page.resolve().as_uri() if isinstance(page, Path) else page)
        self._await_load()

    def back(self):
        self.events.clear()
        history = self.send("Page.getNavigationHistory")
        self.send("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 1]["id"])
        self._await_load()

    def _await_load(self):
        while "Page.loadEventFired" not in self.events:
            self.events.append(self._receive()["method"])

    def run(self, script):
        """What the body of an async function returns. Any error on the page fails the test.

        It may use `await wait(ms)`, `await until(test)`, `all(selector)`, `texts(selector)` and `inked(canvas)`.
        """
        done = self.send(
            "Runtime.evaluate", expression=RUN.replace("SCRIPT", script), awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in done, done["result"].get("description", done)
        assert done["result"]["value"]["errors"] == []
        return done["result"]["value"]["value"]

    def resize(self, size):
        self.send(
            "Emulation.setDeviceMetricsOverride", width=size[0], height=size[1], deviceScaleFactor=1, mobile=False
        )

    def as_printed(self):
        """Lay the page out as for paper."""
        self.resize(PAPER)
        self.send("Emulation.setEmulatedMedia", media="print")
        self.run('dispatchEvent(new Event("beforeprint"));')

    def press(self, key, modifiers=0):
        """`modifiers` adds up Alt 1, Ctrl 2, Meta 4 and Shift 8."""
        text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
        event = {"key": key, "modifiers": modifiers, "windowsVirtualKeyCode": KEY_CODES.get(key, ord(key[0].upper()))}
        self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def click(self, selector, across=0.5, down=0.5):
        """With the mouse, at these shares of the element's width and height."""
        box = self.run(f"""
            const node = all({json.dumps(selector)})[0];
            node.scrollIntoView({{ block: "nearest" }});
            return node.getBoundingClientRect().toJSON();""")
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def overflowing(self):
        """What reaches past the window's right edge or is cut off by a box, other than a wide figure, which scrolls."""
        return self.run("""
            const isOut = (node) => node.getBoundingClientRect().right > innerWidth + 1;
            const clips = (node) => getComputedStyle(node).overflowX !== "visible";
            const isCut = (node) => clips(node) && node.scrollWidth > node.clientWidth + 1;
            const nodes = all("body *:not(.panel, .panel *, select, option)");
            return nodes.filter((node) => isOut(node) || isCut(node)).map((node) => node.outerHTML.slice(0, 80));""")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))


@contextmanager
def browse(page, size=DESKTOP):
    """A `Tab` with this page loaded."""
    chromium = next(filter(None, map(shutil.which, NAMES)), None)
    if not chromium or os.name != "posix":
        pytest.skip("needs Chromium on PATH, and a POSIX shell")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", chromium, *options]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            try:
                tab = Tab(process)
                tab.resize(size)
                tab.open(page)
                yield tab
            finally:
                process.terminate()


def evaluate(page, script, screenshot=None, size=DESKTOP):
    """`Tab.run` on a page that is opened for this one script."""
    with browse(page, size) as tab:
        value = tab.run(script)
        if screenshot:
            tab.screenshot(screenshot)
        return value
