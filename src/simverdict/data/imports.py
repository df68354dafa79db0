"""Importing libraries sooner, mostly by leaving out what they would load and simverdict never has them use."""

import gc
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any


@contextmanager
def lasting() -> Iterator[None]:
    """Never look for garbage among what the block makes. Imports make none, and a fork would copy what it visits."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def hide(*names: str) -> list[str]:
    """Make optional modules seem not to be installed, unless they are loaded already. Returns those now hidden."""
    hidden: dict[str, Any] = {name: None for name in names if name not in sys.modules}
    sys.modules.update(hidden)
    return list(hidden)


@contextmanager
def without(*names: str) -> Iterator[None]:
    """Hide optional modules from the imports in the block."""
    hidden = hide(*names)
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


@contextmanager
def packages_listed_once() -> Iterator[None]:
    """List the installed packages only once, however many kinds of plugin a library looks for in the block."""
    pkgutil.iter_modules = lambda *given, **named: _list(*given, **named) if given or named else iter(_installed())
    try:
        yield
    finally:
        pkgutil.iter_modules = _list


_list = pkgutil.iter_modules
_installed = cache(lambda: tuple(_list()))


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
