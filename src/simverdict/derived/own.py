"""The user's own quantity, named as `FILE.py:NAME`."""

from typing import Any

import xarray as xr

from simverdict.data import user_code
from simverdict.data.wording import quote
from simverdict.derived.registry import Quantity
from simverdict.errors import StudyError


def own_quantity(spec: str) -> Quantity:
    """Return the quantity that the user's function `FILE.py:NAME` computes, with checks on what it returns."""
    function, name = user_code.load_function(spec, "derive"), spec.rpartition(":")[2]

    def call(data: xr.DataArray, /, **options: Any) -> xr.DataArray:
        # A copy, which the function is free to change.
        result = user_code.call(function, data.copy(deep=True), **options)
        if not isinstance(result, xr.DataArray):
            got = "nothing" if result is None else f"a value of type {quote(type(result).__name__)}"
            raise StudyError(
                f"`derive`: your function `{name}` returned {got}, but it must return an `xarray.DataArray`. "
                "`data.copy(data=values)` puts an array on the coordinates of its argument."
            )
        if result.dtype.kind not in "biuf":
            raise StudyError(f"`derive`: your function `{name}` returned {result.dtype} values, not real numbers.")
        return result

    return Quantity(name, call)
