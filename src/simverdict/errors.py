"""The errors that users read."""

from collections.abc import Sequence

# How the reason begins for a run that the machine could not hold, which the verdict tells first.
LOST_TO_MEMORY = "Even by itself, its job was killed, most likely for lack of memory"


class StudyError(ValueError):
    """The study cannot be run as written. The message is shown as it is, and the command exits 2."""


class InputError(StudyError):
    """A fault in one input's content.

    The message never holds the file's name or path: it is cached by content and must survive a rename. Whoever
    knows the file adds that.
    """


class TooLittleData(StudyError):
    """Observations that were read well leave nothing to score on. That stops a study, but only leaves a site out."""


class IdleSetting(StudyError):
    """A setting can have no effect on these observations."""

    def __init__(self, message: str, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting


def unreadable(setting: str, path: object, error: OSError) -> StudyError:
    """Return the error for a file that a setting names, and that cannot be opened."""
    return StudyError(f"`{setting}`: {path} cannot be read: {error.strerror}.")


def lost_to_memory(files: Sequence[str]) -> str:
    """Return the reason for a run whose files could not be evaluated with any memory that was tried."""
    others = f" and {len(files) - 1:,} more" if files[1:] else ""
    return f"{LOST_TO_MEMORY}, while it worked on {files[0]}{others}."
