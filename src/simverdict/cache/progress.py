"""How many of a batch's values its job has compared."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

SECONDS_BETWEEN_COUNTS = 0.2


class Progress:
    """Keeps a count in a file, for the command to show. Each slot counts for its `planned` values in the end."""

    def __init__(self, path: Path, planned: Sequence[int]) -> None:
        self._path, self._left, self._done, self._told = path, list(planned), 0, 0.0
        path.unlink(missing_ok=True)

    def add(self, slot: int, values: int | None = None) -> None:
        """Count some of a slot's values as done, or else all the rest."""
        values = self._left[slot] if values is None else min(values, self._left[slot])
        self._left[slot] -= values
        self._done += values
        if time.monotonic() > self._told + SECONDS_BETWEEN_COUNTS:
            # The count only grows, so the file need not be emptied, which would make the system write it to disk.
            with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666), "w") as file:  # noqa: PTH123
                file.write(str(self._done))
            self._told = time.monotonic()
