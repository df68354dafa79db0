"""Stopping Snakemake and its jobs promptly at Ctrl-C or SIGTERM."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SECONDS_TO_CANCEL = 3


@contextmanager
def interruptible() -> Iterator[None]:
    """Stop the jobs at Ctrl-C or SIGTERM, and raise KeyboardInterrupt, which Snakemake would swallow."""
    import psutil

    interrupted = False
    others = set(psutil.Process().children(recursive=True))

    def jobs() -> list[psutil.Process]:
        """Return parents first, so that none lives to take its child's end for a result."""
        return [each for each in psutil.Process().children(recursive=True) if each not in others]

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if interrupted:  # `timeout` signals a process and then its group, which must not cut the cancelling short
            return
        interrupted = True
        for job in jobs():
            with suppress(psutil.Error):
                job.terminate()
        signal.setitimer(signal.ITIMER_REAL, SECONDS_TO_CANCEL, 1)
        raise KeyboardInterrupt

    def stop_waiting(*_: object) -> None:
        """Once it has cancelled a cluster's jobs, Snakemake sleeps until their next check, for up to 3 minutes."""
        if not jobs():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    handlers = {signal.SIGINT: interrupt, signal.SIGTERM: interrupt, signal.SIGALRM: stop_waiting}
    earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        if interrupted:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in earlier.items():
            signal.signal(number, handler)
    if interrupted:
        raise KeyboardInterrupt


def end_at_sigterm() -> None:
    """Make SIGTERM act as Ctrl-C, in place of Snakemake's handler, which waits for every queued job."""
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))
