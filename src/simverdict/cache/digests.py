"""Telling whether a file, a setting or the code has changed."""

import errno
import hashlib
import json
import math
import os
import stat
import time
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128

from simverdict.readers import formats
from simverdict.readers.folders import ENDINGS, is_dataset, parts_of
from simverdict.readers.sidecars import referred_files, sidecar_names, stands_alone

PACKAGE = Path(__file__).parents[1]
# Each format declares further ones.
LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "xarray", "cf-units", "pyflwdir", "pyproj", "numba-celltree")
# File systems stamp times in ticks of up to two seconds, so a second write within one can go unseen.
SETTLING_NANOSECONDS = 2_000_000_000
BLOCK_BYTES = 1 << 18
# Hashing a larger input would take as long as scoring it, and far longer than reading a few of its cells.
MOST_BYTES_HASHED, BLOCKS_SAMPLED = 250_000_000, 32
SAMPLED, STAMP = "sample:", "@"


class Fingerprint(NamedTuple):
    """What `stat` says of a file and its sidecars. No user can set a ctime, so `rsync -t` hides no change."""

    text: str
    size: int
    modified: int
    changed: int

    def is_settled(self) -> bool:
        """Whether any later write is sure to change the fingerprint. Ask before reading the file."""
        return time.time_ns() - self.changed > SETTLING_NANOSECONDS


def fingerprint(*paths: str) -> Fingerprint:
    """Return the sizes, times and inodes of files and their sidecars, without reading them."""
    stats = [os.stat(each) for path in paths for each in (path, *sidecars(path))]  # noqa: PTH116
    texts, size, changed = [], 0, stats[0].st_ctime_ns
    for each in stats:
        texts.append(f"{each.st_size}:{each.st_mtime_ns}:{each.st_ctime_ns}:{each.st_ino}")
        size, changed = size + each.st_size, max(changed, each.st_ctime_ns)
    return Fingerprint("+".join(texts), size, stats[0].st_mtime_ns, changed)


def content_digest(*paths: str, whole: bool = False, held: Mapping[str, bytes] | None = None) -> str:
    """Return each file's SHA-256, followed by those of the sidecars that change how it is read.

    A very large input is known by a sample of its bytes and by its times instead, unless `whole` is set.
    `held` has the content of any that have been read already.
    """
    digests = []
    for path in paths:
        beside, content = sidecars(path), held.get(path) if held else None
        size = os.path.getsize(path) if content is None else len(content)  # noqa: PTH202
        if not whole and size + sum(map(os.path.getsize, beside)) > MOST_BYTES_HASHED:
            digests.append(_sampled_digest([path, *beside]))
        else:
            own = _own_digest(path) if content is None else hashlib.sha256(content).hexdigest()
            digests.append("+".join([own, *[f"{Path(at).suffix}:{file_digest(at)}" for at in beside]]))
    return " ".join(digests)


def whole_content(path: str) -> bytes | None:
    """Return the bytes of a regular file, or None if it is no such file or one read does not give them all."""
    file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        found = os.fstat(file)
        content = os.read(file, found.st_size + 1) if stat.S_ISREG(found.st_mode) else None
    finally:
        os.close(file)
    return content if content and len(content) == found.st_size else None


def _sampled_digest(paths: list[str]) -> str:
    """Return a digest that any write changes, through the times. Its first part is the same for a copy."""
    stats = {path: found for path in paths if stat.S_ISREG((found := Path(path).stat()).st_mode)}
    age = time.time_ns() - max(each.st_ctime_ns for each in stats.values())
    time.sleep(max(SETTLING_NANOSECONDS - max(age, 0), 0) / 1e9)  # or a further write might leave the same times
    sample = hashlib.sha256(repr([each.st_size for each in stats.values()]).encode())
    chosen = list(stats)[:: math.ceil(len(stats) / BLOCKS_SAMPLED)]
    blocks = BLOCKS_SAMPLED // len(chosen)
    for path in chosen:
        with Path(path).open("rb", buffering=0) as file:
            last = max(stats[path].st_size - BLOCK_BYTES, 0)
            for start in sorted({last * at // blocks for at in range(blocks + 1)}):
                sample.update(os.pread(file.fileno(), BLOCK_BYTES, start))
    times = [(path.removeprefix(paths[0]), each.st_mtime_ns, each.st_ctime_ns) for path, each in stats.items()]
    return f"{SAMPLED}{sample.hexdigest()}{STAMP}{digest_of(times)}"


def _own_digest(path: str) -> str:
    try:
        return file_digest(path)
    except IsADirectoryError:  # the folders of a dataset's parts hold the values of some columns
        if not is_dataset(Path(path)):
            raise
        return digest_of([each.removeprefix(path) for each in sidecars(path)])


def file_checksum(path: str | Path) -> str:
    """Return what tells whether a file that simverdict wrote is intact. It takes no longer than reading it."""
    return file_digest(path, xxh3_128)


def file_digest(path: str | Path, new_digest: Callable[[], Any] = hashlib.sha256) -> str:
    """Return the SHA-256 of a regular file, or another digest."""
    # Opening a named pipe would wait for a writer, and a device may never end.
    with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", str(path))
        digest = new_digest()  # `hashlib.file_digest` clears a buffer that takes as long as hashing a small file
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
        return digest.hexdigest()


def digest_of(*parts: Any) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@cache
def code_digest(*subpackages: str) -> str:
    """A digest of the source and templates of the named subpackages, or of the whole package."""
    folders = [PACKAGE / name for name in subpackages] or [PACKAGE]
    files = sorted(
        path
        for folder in folders
        for path in (folder, *folder.rglob("*"))
        if path.suffix in (".py", ".html", ".css", ".js")
    )
    return digest_of([(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files])


def evaluating_code() -> str:
    """A digest of the code and libraries that decide a run's scores."""
    after = ("cli", "examples", "model_choice", "report", "steps", "workflow", "__pycache__")
    return digest_of(
        code_digest(*sorted(each.name for each in PACKAGE.iterdir() if each.name not in after)), library_versions()
    )


@cache
def library_versions() -> dict[str, str]:
    """The versions of the libraries that read and compute."""
    return {name: version(name) for name in (*LIBRARIES, *formats.libraries())}


def sidecars(path: str) -> list[str]:
    """Return the other files whose content counts with a file's: its sidecars, its parts, or those it lists."""
    if path.lower().endswith(ENDINGS) and is_dataset(Path(path)):
        return list(map(str, parts_of(Path(path))))
    folder, _, name = path.rpartition(os.sep)
    if stands_alone(name):
        return []
    beside = (f"{folder}{os.sep}{each}" for each in sidecar_names(name))
    # Asking for access first spares an exception for each that is absent.
    present = [each for each in beside if os.access(each, os.F_OK) and os.path.isfile(each)]  # noqa: PTH113
    return present + referred_files(path)
