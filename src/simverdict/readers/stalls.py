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


_watch: Watch | None = None


def watch(reading: Callable[[str], None] = lambda path: None, hopeless: Mapping[str, str] | None = None) -> None:
    """Limit the processor time of each library call on a file, in a process that can be spared."""
    global _watch
    _watch = Watch(reading, hopeless or {})
    signal.signal(STALLED, signal.SIG_DFL)


@contextmanager
def in_hand(path: Path) -> Iterator[None]:
    """Tell the watcher which file this block reads, so that it is blamed if the process ends."""
    if _watch is None:
        yield
        return
    if ending := _watch.hopeless.get(str(path)):
        raise OSError(errno.EIO, f"its reader {ending}", str(path))
    _watch.reading(str(path))
    try:
        yield
    finally:
        _watch.reading("")


@contextmanager
def limited(path: Path) -> Iterator[None]:
    """End the process if one library call on a file stalls within this block, and `watch` is on."""
    if _watch is None or signal.getitimer(signal.ITIMER_VIRTUAL)[0]:
        yield
        return
    seconds = SECONDS + path.stat().st_size * SECONDS_PER_BYTE

    def put_off(*_: object) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)

    # Python runs a handler only between calls, so this puts the end off for as long as calls return.
    signal.signal(signal.SIGPROF, put_off)
    signal.siginterrupt(signal.SIGPROF, False)
    put_off()
    signal.setitimer(signal.ITIMER_PROF, SECONDS / 10, SECONDS / 10)
    try:
        with in_hand(path):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
