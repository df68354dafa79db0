"""Sharing a list of tasks with a second core, so that neither waits long for the other."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

Aside = Callable[[Callable[[], Any], bool], AbstractContextManager[Callable[[], Any]]]


@contextmanager
def in_turns(aside: Aside, tasks: Sequence[Callable[[], Any]], is_long: bool) -> Iterator[Callable[[], list[Any]]]:
    """Start on some tasks `aside`. The block must call once for their results, and then does those that are left.

    It must do no harm if both take the same task, as they may at the same moment: a lock would outlast a killed child.
    """

    def take() -> dict[int, Any]:
        done = {}
        for number, task in enumerate(tasks):
            if not is_taken[number]:
                is_taken[number] = 1
                done[number] = task()
        return done

    def results() -> list[Any]:
        done = take() | wait()
        return [done[number] for number in range(len(tasks))]

    with mmap.mmap(-1, len(tasks) or 1) as is_taken, aside(take, is_long) as wait:
        yield results
