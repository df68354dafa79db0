"""Importing a library without the other libraries that it would load, and that simverdict never has it use."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any


@contextmanager
def without(*names: str) -> Iterator[None]:
    """Hide optional modules from the imports in the block, unless they are loaded already."""
    hidden: dict[str, Any] = {name: None for name in names if name not in sys.modules}
    sys.modules.update(hidden)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def postponed(*names: str) -> Iterator[None]:
    """Give the imports in the block a stand-in for each module, which imports that when it is first used."""
    stand_ins = [_StandIn(name) for name in names if name not in sys.modules]
    for each in stand_ins:
        package, _, child = each.__name__.rpartition(".")
        if package:
            setattr(import_module(package), child, each)
        sys.modules[each.__name__] = each
    try:
        yield
    finally:
        for each in stand_ins:
            _withdraw(each)


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__file__":  # `inspect` asks every module
            raise AttributeError(name)
        _withdraw(self)
        return getattr(import_module(self.__name__), name)


def _withdraw(stand_in: _StandIn) -> None:
    if sys.modules.get(stand_in.__name__) is stand_in:
        del sys.modules[stand_in.__name__]
        package, _, child = stand_in.__name__.rpartition(".")
        with suppress(KeyError):
            delattr(sys.modules[package], child)
