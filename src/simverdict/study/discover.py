"""Finding the files of a pattern, and naming the runs in them."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from simverdict.errors import StudyError
from simverdict.readers.folders import is_dataset
from simverdict.readers.sidecars import is_sidecar, stem
from simverdict.storage import CACHE_NAMES, LOCK, POSSIBLE_RESULTS, published_in, real
from simverdict.study.base import Study
from simverdict.study.wildcards import GLOB

MAX_FILES = 1_000_000
OWN_RESULT = "It is one of this study's results."
LeftOut = dict[str, str]  # paths that a pattern matches, and why each is no run


class Match(NamedTuple):
    """A file that a pattern matches, and the name of its run."""

    path: str  # absolute; text, since a Path for each of 100,000 files costs a second
    name: str  # the parts of the path that hold a wildcard, less the extension
    by_wildcard: bool


def find_files(
    study: Study, pattern: str, *, excluded: Iterable[Path] | None = None, left_out: LeftOut | None = None
) -> list[Match]:
    """The files of a glob, in order of path. Results are none, nor by default the study's named inputs.

    Whatever else the glob matches is added to `left_out`.
    """
    literal = study.locate(pattern)
    if not GLOB.search(pattern) or literal.is_file():
        if literal.is_dir() and not is_dataset(literal):
            raise StudyError(f"`{pattern}` is a folder. Give a pattern for its files: `{pattern.rstrip('/')}/*`.")
        if literal.exists() and not (literal.is_file() or literal.is_dir()):
            raise StudyError(f"`{pattern}` is a pipe or a device. Save its content in a file.")
        refuse_if_result(study, literal)
        return [Match(str(literal), stem(literal.name), False)] if literal.exists() else []
    parts = Path(pattern).parts
    fixed = next(index for index, part in enumerate(parts) if GLOB.search(part))
    start = study.locate(str(Path(*parts[:fixed])))
    search = _Search(study, study.named_inputs() if excluded is None else excluded)
    matches = {}
    for match in search.walk(str(start), parts[fixed:], ()):
        if match.path.endswith(POSSIBLE_RESULTS):
            refuse_if_result(study, Path(match.path))
        matches[match.path] = match
        if len(matches) > MAX_FILES:
            raise StudyError(f"`{pattern}` matches more than {MAX_FILES:,} files, which is the limit.")
    if left_out is not None:
        left_out |= {path: reason for path, reason in search.left_out.items() if path not in matches}
    return sorted(matches.values())


def for_results(study: Study, left_out: LeftOut) -> LeftOut:
    """Return what was left out with paths as results spell them, and without the study's own results."""
    return {printable(study.label(path)): why for path, why in sorted(left_out.items()) if why != OWN_RESULT}


def no_match(study: Study, setting: str, pattern: str, left_out: LeftOut) -> StudyError:
    """Return the error for a pattern that finds no run, with the reason if it matched only other things."""
    if not left_out:
        return StudyError(f"`{setting}`: no file matches `{pattern}`, looking from {study.folder}.")
    path, reason = min(left_out.items())
    return StudyError(f"`{setting}`: all that `{pattern}` matches is left out, such as {study.label(path)}: {reason}")


def refuse_if_result(study: Study, path: Path) -> None:
    """Stop if an input's path is that of one of the study's results."""
    if path.name in POSSIBLE_RESULTS and real(path.parent) == study.results_folder:
        raise StudyError(f"The input {path} would be overwritten by a result. Choose another `results` folder.")


class _Search:
    def __init__(self, study: Study, excluded: Iterable[Path]) -> None:
        self.study, self.results = study, str(study.results_folder)
        self.excluded = set(map(os.path.realpath, excluded))
        self.left_out: LeftOut = {}

    def walk(self, folder: str, parts: tuple[str, ...], named: tuple[str, ...]) -> Iterator[Match]:
        part, rest = parts[0], parts[1:]
        if part == "**":
            yield from self.walk(folder, rest or ("*",), named)
            # As in a shell, `**` follows no links, so it cannot go round in circles.
            for entry in self._entries(folder, "*"):
                if entry.name.lower().endswith(".zarr"):  # a store is one file
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from self._enter(entry, parts, named)
                elif entry.is_symlink() and os.path.isdir(entry.path):  # noqa: PTH112
                    self.left_out[entry.path] = "It is a link to a folder, which `*` follows but `**` does not."
        elif not rest:
            yield from self._files(folder, part, named)
        elif not GLOB.search(part):
            yield from self.walk(str(Path(folder, part)), rest, named)
        else:
            for entry in self._entries(folder, part):
                if os.path.isdir(entry.path):  # noqa: PTH112
                    yield from self._enter(entry, rest, named)
                elif entry.is_symlink() and not os.path.exists(entry.path):  # noqa: PTH110
                    self.left_out[entry.path] = "It is a broken link."

    def _enter(self, folder: os.DirEntry[str], parts: tuple[str, ...], named: tuple[str, ...]) -> Iterator[Match]:
        if folder.name in CACHE_NAMES and Path(folder, LOCK).exists():
            return
        matches = self.walk(folder.path, parts, (*named, folder.name))
        if os.path.realpath(folder.path) == self.results:
            self.left_out |= {match.path: "It is in the results folder." for match in matches}
        else:
            yield from matches

    def _files(self, folder: str, part: str, named: tuple[str, ...]) -> Iterator[Match]:
        real_folder = os.path.realpath(folder)
        wild = bool(GLOB.search(part))
        for entry in self._entries(folder, part):
            if reason := self._why_no_run(entry, real_folder):
                self.left_out[entry.path] = reason
            else:
                name = "/".join((*named, stem(entry.name)) if wild or not named else named)
                yield Match(entry.path, printable(name), True)

    def _why_no_run(self, entry: os.DirEntry[str], folder: str) -> str | None:
        is_link = entry.is_symlink()
        path = os.path.realpath(entry.path) if is_link else f"{folder}{os.sep}{entry.name}"
        is_file = os.path.isfile(path) if is_link else entry.is_file()  # noqa: PTH113
        # A broken link stays, to be set aside with its reason.
        if not is_file and os.path.exists(path) and not is_dataset(Path(path)):  # noqa: PTH110
            if path == self.results or entry.name in CACHE_NAMES:
                return OWN_RESULT
            return "It is a folder." if entry.is_dir() else "It is a pipe or a device."
        if path in self.excluded:
            return "It is another input of the study."
        if entry.name.startswith("~$"):
            return "It is Excel's mark of an open workbook."
        if is_sidecar(entry.name):
            return "Files with this ending only describe another file."
        if entry.name in POSSIBLE_RESULTS or folder.endswith("/figures"):
            results = folder if entry.name in POSSIBLE_RESULTS else folder.removesuffix("/figures")
            if path.removeprefix(f"{results}/") in published_in(Path(results)).get("files", ()):
                return OWN_RESULT if results == self.results else "It is a result of another study."
        return None

    @staticmethod
    def _entries(folder: str, pattern: str) -> list[os.DirEntry[str]]:
        fits = re.compile(fnmatch.translate(pattern)).match
        try:
            with os.scandir(folder) as listing:
                return [each for each in listing if fits(each.name) and (each.name[0] != "." or pattern[0] == ".")]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise StudyError(f"The folder {folder} cannot be searched for simulations: {error.strerror}.") from None


def printable(name: str) -> str:
    """Return a file's name as valid text, with escapes for any bytes that are not UTF-8."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")
