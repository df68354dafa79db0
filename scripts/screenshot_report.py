"""Run the erosion example, and save its report's first screen as docs/report.png. Needs Chromium on the PATH."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (["example", folder], ["run", f"{folder}/study.yaml"]):
            subprocess.run([sys.executable, "-m", "simverdict", *arguments], check=True)
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1400, "height": 1040})
            page.goto(Path(folder, "results", "report.html").as_uri())
            height = page.evaluate("document.querySelector('.answers').offsetTop") - 8
            page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": 1400, "height": height})


if __name__ == "__main__":
    main()
