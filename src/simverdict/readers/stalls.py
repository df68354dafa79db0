"""Ending a process whose library goes round in circles on a damaged file.

Such a call never returns to Python, so only the kernel can end it. What is limited is the processor time of a single
call: a slow disk uses none, and a reader that is merely slow comes back between calls.
"""

import errno
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SECONDS, SECONDS_PER_BYTE = 10.0, 1e-6
STALLED = signal.SIGVTALRM


class Watch(NamedTuple):
    """Whom to tell which file is being read, and which files not to try again."""

    reading: Callable[[str], None]  # told each path, and "" after it
    hopeless: Mapping[str, str]  # paths that ended an earlier process, and how

    def begin(self, path: str) -> None:
        """Tell which file is being read, unless it is hopeless."""
        if ending := self.hopeless.get(path):
            raise OSError(errno.EIO, f"its reader {ending}", path)
        self.reading(path)


_watch: Watch | None = None
_running: "Limit | None" = None


def watch(reading: Callable[[str], None] = lambda path: None, hopeless: Mapping[str, str] | None = None) -> None:
    """Limit the processor time of each library call on a file, in a process that can be spared."""
    global _watch, _running
    _watch, _running = Watch(reading, hopeless or {}), None
    signal.signal(STALLED, signal.SIG_DFL)


@contextmanager
def in_hand(path: Path) -> Iterator[None]:
    """Tell the watcher which file this block reads, so that it is blamed if the process ends."""
    if _watch is None:
        yield
        return
    _watch.begin(str(path))
    try:
        yield
    finally:
        _watch.reading("")


class Limit:
    """Ends the process if one library call on a file stalls within a block, and `watch` is on. It can be used again."""

    def __init__(self, path: Path) -> None:
        self._path, self._seconds, self._depth = str(path), 0.0, 0

    def __enter__(self) -> None:
        global _running
        if _watch is None or _running:
            self._depth += _running is self
            return
        if not self._seconds:
            self._seconds = SECONDS + Path(self._path).stat().st_size * SECONDS_PER_BYTE
            # Python runs a handler only between calls, so this puts the end off for as long as calls return.
            signal.signal(signal.SIGPROF, _put_off)
            signal.siginterrupt(signal.SIGPROF, False)
        _watch.begin(self._path)
        _running, self._depth = self, 1
        _put_off()
        signal.setitimer(signal.ITIMER_PROF, SECONDS / 10, SECONDS / 10)

    def __exit__(self, *error: object) -> None:
        global _running
        if _watch and _running is self:
            self._depth -= 1
            if not self._depth:
                _running = None
                signal.setitimer(signal.ITIMER_PROF, 0)
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                _watch.reading("")


def _put_off(*_: object) -> None:
    if _running:
        signal.setitimer(signal.ITIMER_VIRTUAL, _running._seconds)
