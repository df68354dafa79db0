"""The page in headless Firefox. Playwright cannot drive Debian's, so a script in a copy of the page uses it."""

import base64
import io
import json
import shutil
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("firefox-esr"), reason="firefox-esr is not on the PATH"),
]

PREFERENCES = {"browser.dom.window.dump.enabled": True, "network.dns.disabled": True, "network.proxy.type": 0}
SCRIPT = Path(__file__).with_name("use_page.js").read_text(encoding="utf-8")


def use_in_firefox(page, folder):
    """Return what use_page.js found."""
    html = page.read_text(encoding="utf-8").replace("<body>", f"<body><script>{SCRIPT}</script>", 1)
    (folder / "page.html").write_text(html, encoding="utf-8")
    (folder / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in PREFERENCES.items()))
    words = ["firefox-esr", "--headless", "--no-remote", "--profile", folder, (folder / "page.html").as_uri()]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, encoding="utf-8") as firefox:
        (timer := threading.Timer(240, firefox.kill)).start()
        found = next((line for line in firefox.stdout if line.startswith("FOUND ")), None)
        timer.cancel()
        firefox.terminate()
    assert found, "The page never finished."
    return json.loads(found.removeprefix("FOUND "))


def test_the_page_is_drawn_zoomed_marked_and_saved(report_of, tmp_path):
    found = use_in_firefox(report_of("lead_changes").path, tmp_path)
    assert found["faults"] == []
    files = {name: base64.b64decode(content) for name, content in found["files"].items()}
    assert found["span"] == ["2002-01-01", "2002-12-31"]
    texts = {each.text for each in ElementTree.fromstring(files["closer_series.svg"]).iterfind(".//{*}text")}
    assert {"early, 2002-01-01 to 2002-12-31", "flow", "date", "Run minus observed", "m12"} <= texts
    for name in ("closer_series.png", "gaps.png"):
        assert len(np.unique(Image.open(io.BytesIO(files[name])).convert("L"))) > 50
    assert pd.read_csv(io.BytesIO(files["scores.csv"]))["Rank"].tolist() == [12, 1]
    assert pd.read_csv(io.BytesIO(files["runs.csv"]))["Run"].tolist() == ["m1", "m10", "m11", "m12"]
    assert found["marks"] > 0
    assert found["overflow"] == 0
