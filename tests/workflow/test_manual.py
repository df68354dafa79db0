"""The commands in the README and the tutorials do what those pages say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from studies import ROOT, Results, make_clone

BIN = Path(sys.executable).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "config" / "README.md"]

TUTORIALS = [ROOT / "docs" / "index.md", *sorted((ROOT / "docs" / "tutorials").glob("*.md"))]


def blocks(page, language):
    return re.findall(f"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def shell(script, folder):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-euc", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.tutorial
def test_the_readme(tmp_path):
    clone = make_clone(tmp_path / "clone")
    # This environment stands in for the one that make would spend minutes installing.
    (clone / ".venv").mkdir()
    for name in ("python", "simverdict"):
        (clone / ".venv" / "bin").mkdir(exist_ok=True)
        (clone / ".venv" / "bin" / name).write_text(f'#!/bin/sh\nexec "{BIN / name}" "$@"\n')
        (clone / ".venv" / "bin" / name).chmod(0o755)
    for stamp in (".has-simverdict", ".has-test"):
        (clone / ".venv" / stamp).touch()
    printed = shell("".join(blocks("README.md", "sh")).replace("make test", "make --dry-run test"), clone)
    example, own = Results(clone / "results"), Results(clone / "my_results")
    assert example.summary["verdict"] in printed
    assert "pytest" in printed
    assert example.summary["headline"] in " ".join((ROOT / "README.md").read_text().replace("\n>", "").split())
    elevation = (
        example.table("scores").query("target == 'elevation' and status == 'ranked'").set_index("simulation").crps
    )
    assert own.ranking["crps"].to_dict() == pytest.approx(elevation.to_dict())


@pytest.mark.tutorial
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial_prints_what_it_quotes(page, tmp_path):
    (tmp_path / "notebook.py").write_text("".join(blocks(page, "python")))
    printed = " ".join(shell("".join(blocks(page, "sh")) + "python notebook.py", tmp_path).split())
    quoted = re.findall('^[|] "(.*?)"', page.read_text(encoding="utf-8"), re.MULTILINE)
    assert [words for words in quoted if words not in printed] == [], printed
    assert list(tmp_path.rglob("report.html"))
    if page.parent.name == "tutorials":
        studies = "".join(path.read_text() for path in tmp_path.rglob("study.yaml"))
        assert quoted
        assert [block for block in blocks(page, "yaml") if block not in studies] == []


def test_the_manual_is_short_outside_its_reference_and_methods():
    pages = [page for page in (ROOT / "docs").rglob("*.md") if page.parent.name not in ("reference", "methods")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) <= 12_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
