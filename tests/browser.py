"""Open a page from its file in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--virtual-time-budget=3000",
)
BEFORE = """<script>
const pageErrors = [];
addEventListener("error", (event) => pageErrors.push(event.message ?? "an image is broken"), true);
addEventListener("securitypolicyviolation", (event) => pageErrors.push(`blocked: ${event.blockedURI}`));
</script>"""
AFTER = """<script>
addEventListener("load", async () => {
  const wait = (ms) => new Promise((done) => setTimeout(done, ms));
  const all = (selector) => [...document.querySelectorAll(selector)];
  const inked = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  const value = await (async () => { SCRIPT })().catch((error) => void pageErrors.push(String(error)));
  document.documentElement.dataset.outcome = JSON.stringify({ value: value ?? null, errors: pageErrors });
});
</script>"""


def evaluate(page: Path, script: str, screenshot: Path | None = None, size: tuple[int, int] = (1100, 900)):
    """What the body of an async function returns once the page has loaded. Any error on the page fails the test.

    The script may use `await wait(ms)` (up to 3 s in all), `all(selector)` and `inked(canvas)`.
    """
    chromium = next(filter(None, map(shutil.which, NAMES)), None)
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder) / "page.html"
        text = page.read_text(encoding="utf-8").replace("</head>", BEFORE + "</head>", 1)
        copy.write_text(text + AFTER.replace("SCRIPT", script), encoding="utf-8")
        options = [f"--user-data-dir={Path(folder) / 'profile'}", f"--window-size={size[0]},{size[1]}", "--dump-dom"]
        options += ["--no-sandbox"] * as_root + [f"--screenshot={screenshot}"] * bool(screenshot)
        done = subprocess.run(
            [chromium, *FLAGS, *options, copy.as_uri()], capture_output=True, encoding="utf-8", timeout=120, check=True
        )
    found = re.search(r'<html[^>]* data-outcome="([^"]*)"', done.stdout)
    assert found, f"the script did not finish: {done.stderr[-500:]}"
    outcome = json.loads(html.unescape(found[1]))
    assert outcome["errors"] == []
    return outcome["value"]
