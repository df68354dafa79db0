"""One run at a time in a folder. The kernel drops the lock when its process ends, however it ends."""

import errno
import fcntl
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from simverdict.cache.build import refuse_anothers_results
from simverdict.errors import StudyError
from simverdict.storage import LOCK
from simverdict.study.base import Study


@contextmanager
def locked(study: Study) -> Iterator[tuple[int, int]]:
    """Hold the study's results folder and its cache, and yield the descriptors that hold them.

    A study that is refused before its first job leaves nothing.
    """
    results, cache = study.results_folder, study.cache_folder
    absent = {each for folder in (results, cache) for each in (folder, *folder.parents) if not os.path.lexists(each)}
    with ExitStack() as held:
        held.callback(_remove_if_empty, absent)
        held.callback(os.close, of_results := _lock(results))
        held.callback((results / LOCK).unlink, missing_ok=True)
        refuse_anothers_results(study)
        # The cache's lock file stays, as the mark of a folder in which simverdict may delete.
        if cache.is_dir() and not (cache / LOCK).exists() and any(cache.iterdir()):
            raise StudyError(f"{cache} was not made by simverdict. Set `cache` to another folder for the cache.")
        held.callback(os.close, of_cache := _lock(cache))
        try:
            yield of_results, of_cache
        except StudyError:
            if cache in absent and not (cache / "builds").exists():
                shutil.rmtree(cache, ignore_errors=True)
            raise


@contextmanager
def in_turn(path: Path) -> Iterator[int]:
    """Wait for the lock on a file and hold it. Yields its descriptor, with which a child process can hold it too."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except (PermissionError, NotADirectoryError) as error:
        raise StudyError(f"The folder {path.parents[1]} cannot be written to: {error.strerror}.") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            raise StudyError(f"The file system of {path.parents[1]} cannot lock files ({error.strerror}).") from None
        yield file.fileno()


def _remove_if_empty(folders: set[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _lock(folder: Path) -> int:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise StudyError(f"The folder {folder} cannot be written to: {error.strerror}.") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        holder = os.read(descriptor, 200).decode(errors="replace")
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            raise StudyError(
                f"Another simverdict run ({holder}) is working in {folder}. "
                "Wait for it to end, or give this one a folder of its own."
            ) from None
        raise StudyError(
            f"The file system of {folder} cannot lock files ({error.strerror}). Put `results` and `cache` on another."
        ) from None
    if not _is_still_at(descriptor, folder / LOCK):  # its last holder removed it just now
        os.close(descriptor)
        return _lock(folder)
    os.ftruncate(descriptor, 0)
    os.write(descriptor, f"process {os.getpid()} on {socket.gethostname()}".encode())
    return descriptor


def _is_still_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
