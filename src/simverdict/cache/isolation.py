"""Reading files in a child process, so that one which crashes or stalls its library gets a message."""

import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from simverdict.data import user_code
from simverdict.errors import StudyError
from simverdict.readers import stalls
from simverdict.study.base import Study

Result = TypeVar("Result")
FORK = multiprocessing.get_context("fork")
LONGEST_PATH = 4096
NO_LIMIT = 1e6  # seconds


class ChildEnded(RuntimeError):
    """A child process ended, and neither a file's content nor the user's code was to blame."""


class SharedText:
    """A short text that a child can set, and its parent can read even after the child has crashed."""

    def __init__(self) -> None:
        self._bytes = FORK.RawArray("c", LONGEST_PATH + 1)

    def set(self, text: str) -> None:
        """Replace the text."""
        self._bytes.value = os.fsencode(text)[:LONGEST_PATH]

    def get(self) -> str:
        """Return the text that was set last."""
        return os.fsdecode(self._bytes.value)


def isolated(action: Callable[[], Result], study: Study | None = None) -> Result:
    """Return what `action` returns in a child. If a file crashes that, it starts again and meets an `OSError` there.

    A call of the user's own code is limited by the `function_timeout` of `study`.
    """
    hopeless: dict[str, str] = {}
    in_hand, function = SharedText(), SharedText()

    def work(receiver: Connection, sender: Connection) -> None:
        start_child(receiver)
        stalls.watch(in_hand.set, hopeless)
        user_code.watch(function.set, getattr(study, "function_timeout", NO_LIMIT))
        try:
            sender.send((action(), None))
        except Exception as error:
            if isinstance(error, OSError) and error.filename in hopeless:
                error = StudyError(f"{error.filename} cannot be read: {error.strerror}.")
            elif not isinstance(error, StudyError):
                error.add_note(traceback.format_exc())
            sender.send((None, error))

    while True:
        in_hand.set("")
        receiver, sender = FORK.Pipe(duplex=False)
        child = FORK.Process(target=work, args=(receiver, sender))
        child.start()
        sender.close()
        try:
            result, error = receiver.recv()
        except EOFError:
            child.join()
            ending = ending_of(child.exitcode or 0)
            if child.exitcode == -signal.SIGKILL or not (in_hand.get() or function.get()):
                raise ChildEnded(f"The reading of {in_hand.get() or 'the inputs'} {ending}.") from None
            if function.get():
                raise StudyError(user_code.ended_by(function.get(), child.exitcode or 0, ending)) from None
            hopeless[in_hand.get()] = ending
            continue
        except BaseException:
            child.kill()
            raise
        finally:
            receiver.close()
            child.join()
        if error:
            raise error
        return result


class Outcome:
    """What a function returns or raises in a forked child, on its way to a process that waits for it."""

    def __init__(self) -> None:
        self.receiver, self.sender = FORK.Pipe(duplex=False)

    def start(self, action: Callable[[], Any]) -> BaseProcess:
        """Call `action` in a child of this process, and return the child."""

        def work() -> None:
            start_child(self.receiver)
            try:
                self.sender.send((action(), None))
            except (Exception, KeyboardInterrupt) as error:
                if not isinstance(error, StudyError):
                    error.add_note(traceback.format_exc())
                self.sender.send((None, error))

        (child := FORK.Process(target=work)).start()
        self.sender.close()
        return child

    def wait(self, child: BaseProcess | None = None) -> Any:
        """Return or raise what the function did. Given its `child`, an error can say how that ended."""
        try:
            result, error = self.receiver.recv()
        except EOFError:
            if child:
                child.join()
            raise ChildEnded(f"A process {ending_of(child.exitcode or 0) if child else 'was killed'}.") from None
        self.receiver.close()
        if error:
            raise error
        return result


@contextmanager
def meanwhile(action: Callable[[], Result], safe_threads: int = 0) -> Iterator[Callable[[], Result]]:
    """Do `action` in a child while the block runs here; or first, if a library's threads make a fork unsafe.

    The block is given a function that waits for the result. `safe_threads` counts those that stop for a fork.
    """
    import psutil

    if psutil.Process().num_threads() > 1 + safe_threads:
        result = action()
        yield lambda: result
        return
    child = (outcome := Outcome()).start(action)
    with outcome.receiver, ExitStack() as ending:
        ending.callback(child.join)
        ending.callback(child.kill)
        yield (wait := cache(lambda: outcome.wait(child)))
        wait()


def start_child(receiver: Connection) -> None:
    """Prepare a forked child to end at once at a signal, or when its parent has gone."""
    receiver.close()  # or the child would never learn that its parent is gone
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)


def ending_of(exit_code: int) -> str:
    """Say what happened to a child, from its exit code. One that the user stopped stops its parent too."""
    if exit_code in (-signal.SIGINT, -signal.SIGTERM):
        raise KeyboardInterrupt
    if exit_code == -signal.SIGKILL:
        return "was killed, most likely for lack of memory"
    if exit_code == -stalls.STALLED:
        return "made no progress and was stopped, so the file is most likely damaged"
    return f"crashed ({signal.Signals(-exit_code).name if exit_code < 0 else f'exit code {exit_code}'})"
