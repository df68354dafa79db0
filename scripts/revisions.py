"""The files of another git revision, for scripts that compare it with the working tree."""

import io
import subprocess
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def git(*arguments: str) -> bytes:
    """Run git in the project's folder, and return its output."""
    return subprocess.run(["git", "-C", ROOT, *arguments], stdout=subprocess.PIPE, check=True).stdout


def export(commit: str, tree: Path) -> None:
    """Write the files of a revision to the folder `tree`, unless it exists."""
    if not tree.exists():
        unfinished = Path(tempfile.mkdtemp(dir=tree.parent))
        with tarfile.open(fileobj=io.BytesIO(git("archive", commit))) as archive:
            archive.extractall(unfinished, filter="data")
        unfinished.rename(tree)
