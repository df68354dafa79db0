"""The derived quantities, by name."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, ValidationError, validate_call

from simverdict.data.field import Coordinates
from simverdict.data.wording import listing, quote
from simverdict.errors import StudyError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Quantity:
    """A function that derives one array from another, and what the steps must know of it."""

    name: str
    function: Callable[..., Any]
    spacing: Literal["time", "grid"] | None = None  # what must be equally spaced on both sides
    # What a reduction combines: the whole of each series, each of its years, the cells at each time, or all values.
    # It is taken after both sides are lined up, so that it covers the same points of each.
    over: Literal["time", "year", "area", "all"] | None = None
    one_value: bool = False  # for each series
    has_form: Callable[[Coordinates], bool] = lambda coords: False  # whether a side is already reduced like this
    then: "Quantity | None" = None  # a reduction that completes it

    def __call__(self, data: Any, options: dict[str, Any]) -> Any:
        """Return the quantity of an array, under these options."""
        return self.function(data, **options)


_QUANTITIES: dict[str, Quantity] = {}


def derived(**facts: Any) -> Callable[[Function], Function]:
    """Registers a function from one `xarray.DataArray` to another, whose further arguments are its options.

    `facts` are fields of `Quantity`.
    """

    def register(function: Function) -> Function:
        _QUANTITIES[function.__name__] = Quantity(function.__name__, _checking_options(function), **facts)
        return function

    return register


def _checking_options(function: Callable[..., Any]) -> Callable[..., Any]:
    checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))(function)
    name, known = function.__name__, list(inspect.signature(function).parameters)[1:]

    def call(data: Any, /, **options: Any) -> Any:
        if unknown := [option for option in options if option not in known]:
            theirs = f"Its options are {listing(known, 10)}." if known else "It takes none."
            raise StudyError(f"`derive`: `{name}` has no option {quote(unknown[0])}. {theirs}")
        try:
            return checked(data, **options)
        except ValidationError as error:
            fault = error.errors()[0]
            raise StudyError(f"`derive`: the option `{fault['loc'][0]}` of `{name}`: {fault['msg']}.") from None

    return call


def quantity(name: str) -> Quantity:
    """Return the built-in derived quantity that has this name."""
    if name not in _QUANTITIES:
        for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
            importlib.import_module(f"{__package__}.{module.name}")
    if name not in _QUANTITIES:
        raise StudyError(
            f"`derive` names {quote(name)}, but the quantities are {listing(sorted(_QUANTITIES), 50)}. "
            "Name a function of your own as `my.py:function`."
        )
    return _QUANTITIES[name]
