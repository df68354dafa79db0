"""Functions that a study names as `FILE.py:NAME`. Like a Snakefile, the file is run."""

import runpy
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from simverdict.data.used_files import UsedFiles
from simverdict.errors import InputError, StudyError

# A call may take its time limit, and this for each value that it is given.
SECONDS_PER_VALUE = 1e-4
BYTES_PER_VALUE = 100  # of the file that a reader is given
# The limit is counted in ticks, so that a job which was suspended for an hour has used only one.
TICKS = 10
STUCK = signal.SIGVTALRM


class UserCodeError(StudyError):
    """The user's function raised. `row` is the run's place in its stack, for whoever knows its name."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


class ReaderFailed(InputError):
    """The user's reader raised, or never returned. That costs only the run in its file."""


class _Watch(NamedTuple):
    calling: Callable[[str], None]  # told each function's name, and "" after it
    seconds: float


class _TimeIsUp(BaseException):
    """No `Exception`, which the user's code might catch."""


_names: dict[str, dict[str, Any]] = {}  # what each file that has been run defines
_used = UsedFiles()
_watch: _Watch | None = None


def file_of(spec: str) -> Path:
    """Return the file of `FILE.py:NAME`."""
    return Path(spec.rpartition(":")[0])


def files_used(inputs: Iterable[str] | None = None) -> dict[str, str]:
    """Return the digest of each file that the user's code has imported or read in this process, by its path.

    Given `inputs`, those that a reader opened only as the companions of other inputs are left out.
    """
    return _used.digests(inputs)


def any_files_used() -> bool:
    """Tell whether the user's code has imported or read anything in this process."""
    return bool(_used)


def watch(calling: Callable[[str], None], seconds: float) -> None:
    """Start afresh in a process that can be spared: run each file once, and limit each call to `seconds`."""
    global _watch
    _forget()
    _watch = _Watch(calling, seconds)
    signal.signal(STUCK, signal.SIG_DFL)


def ended_by(function: str, exit_code: int, ending: str) -> str:
    """Return the message for a process that ended inside the user's function."""
    return _too_slow(function, "") if exit_code == -STUCK else f"Your function `{function}` {ending}."


def load_function(spec: str, setting: str) -> Callable[..., Any]:
    """Return the function of `FILE.py:NAME`. The file is run again if it, or anything that it used, has changed."""
    path, _, name = str(Path(spec).absolute()).rpartition(":")
    if _watch is None and _used.any_changed():
        _forget()
    try:
        if path not in _names:
            _names[path] = _run(Path(path))
    except (Exception, SystemExit) as error:
        raise StudyError(f"`{setting}`: {Path(path).name} cannot be run: {_cause(error, path)}") from None
    except _TimeIsUp as error:
        raise StudyError(f"`{setting}`: {_too_slow(Path(path).name, _where(error, path), 'file')}") from None
    if not callable(function := _names[path].get(name)):
        raise StudyError(f"`{setting}`: {Path(path).name} has no function `{name}`.")
    return function


def call(function: Callable[..., Any], *arguments: Any, row: int = 0, **options: Any) -> Any:
    """Return what the user's function returns, or raise an error that says where in it things went wrong."""
    path = getattr(getattr(function, "__code__", None), "co_filename", "")
    try:
        if not _names:  # a notebook's own function, whose results are never cached
            return function(*arguments, **options)
        _used.add_named(options.values())
        with _running(function.__name__, sum(getattr(each, "size", 0) for each in arguments[:2])):
            return function(*arguments, **options)
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise UserCodeError(f"Your function `{function.__name__}` raised {_cause(error, path)}", row) from error
    except _TimeIsUp as error:
        raise UserCodeError(_too_slow(function.__name__, _where(error, path)), row) from None


@contextmanager
def reading(function: Callable[..., Any], path: Path, *, has_own_folder: bool) -> Iterator[None]:
    """Run a block in which the user's reader works on a file. Whatever it raises becomes `ReaderFailed`."""
    name = getattr(function, "__name__", "reader")
    code, size = getattr(getattr(function, "__code__", None), "co_filename", ""), path.stat().st_size
    try:
        # With no name, a crash is put down to the file, and does not stop the study.
        with _used.reading(path, has_own_folder=has_own_folder), _running("", size // BYTES_PER_VALUE):
            yield
    except (MemoryError, StudyError):
        raise
    except (Exception, SystemExit) as error:
        cause = _cause(error, code).replace(f"{path.parent}/", "")
        raise ReaderFailed(f"Your reader `{name}` raised {cause}") from error
    except _TimeIsUp as error:
        raise ReaderFailed(_too_slow(name, _where(error, code), "reader")) from None


def _run(path: Path) -> dict[str, Any]:
    sys.path.append(str(path.parent))
    for name, module in list(sys.modules.items()):  # as a notebook may hold an earlier version
        if Path(getattr(module, "__file__", None) or "").parent == path.parent and name != "__main__":
            del sys.modules[name]
    with _running(path.name, 0):
        names = runpy.run_path(str(path), run_name=path.stem)
    _used.add_named(names.values())
    return names


def _forget() -> None:
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__file__", None) in _used:
            del sys.modules[name]
    for path in _names:
        if (folder := str(Path(path).parent)) in sys.path:
            sys.path.remove(folder)
    _names.clear()
    _used.clear()


@contextmanager
def _running(name: str, values: int) -> Iterator[None]:
    # Bytecode is told from its source by the second, so it could outlive an edit; and inputs' folders are only read.
    sys.dont_write_bytecode, earlier = True, sys.dont_write_bytecode
    _used.recording = True
    try:
        if _watch:
            _watch.calling(name)
            _start_clocks(_watch.seconds + values * SECONDS_PER_VALUE)
        yield
    finally:
        if _watch:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            _watch.calling("")
        sys.dont_write_bytecode, _used.recording = earlier, False


def _start_clocks(seconds: float) -> None:
    ticks = 0

    def tick(*_: object) -> None:
        nonlocal ticks
        ticks += 1
        if ticks >= TICKS:
            raise _TimeIsUp

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, seconds / TICKS, seconds / TICKS)
    # Python runs a handler only between calls, so a loop in compiled code is left to the kernel.
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * seconds)


def _too_slow(name: str, where: str, kind: str = "function") -> str:
    return f"Your {kind} `{name}` did not return, and was stopped{where}. If it is only slow, raise `function_timeout`."


def _cause(error: BaseException, path: str) -> str:
    return f"{type(error).__name__}: {str(error).rstrip('.')}{_where(error, path)}."


def _where(error: BaseException, path: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    return f" (line {lines[-1]} of {Path(path).name})" if lines else ""
