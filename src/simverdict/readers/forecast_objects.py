"""The forecasts in a notebook's object."""

from typing import Any

import pandas as pd
import pyarrow as pa

from simverdict.data.field import Hints, Part
from simverdict.errors import InputError
from simverdict.readers import tables
from simverdict.readers.columns import table_parts
from simverdict.readers.forecasts import names
from simverdict.readers.source import Source
from simverdict.readers.typed_columns import from_index

_STANDARD_NAMES = ("forecast_reference_time", "forecast_period")


def may_be_forecast(data: Any, source: Source) -> bool:
    """Tell whether the source, or the coordinates of an xarray object, speak of a start or a lead."""
    if isinstance(data, pd.Series | pd.DataFrame):
        held = {*data.index.names, *getattr(data, "columns", ())}
        return bool({source.issued, source.lead} & held - {None})
    if not hasattr(data, "coords"):
        return False
    return any(
        name in (source.issued, source.lead)
        or item.attrs.get("standard_name") in _STANDARD_NAMES
        or names.is_lead_name(str(name), "s" if item.dtype.kind == "m" else item.attrs.get("units"))
        for name, item in data.coords.variables.items()
    )


def object_parts(data: Any, source: Source, hints: Hints) -> list[Part]:
    """Return an object's runs, read as the file that it would be saved as."""
    keys = {"issued": source.issued, "lead": source.lead, "valid": source.valid, "step": source.step, "by": source.by}
    if hasattr(data, "coords"):
        from simverdict.readers.netcdf import as_dataset, dataset_parts

        dataset, name = as_dataset(data)
        return dataset_parts(dataset, Source(path="-", variable=name, **keys), hints, borrowed=True)  # type: ignore[arg-type]
    frame = data if isinstance(data, pd.DataFrame) else data.to_frame("value" if data.name is None else data.name)
    try:
        frame = frame.reset_index(drop=not any(frame.index.names))
    except ValueError as error:
        raise InputError(f"Its index and its columns share a name: {error}.") from None
    columns = {}
    for name, column in frame.items():
        if column.dtype.kind == "m":
            columns[f"{name} (hours)"] = pa.array(column.dt.total_seconds().to_numpy() / 3600)
        else:
            columns[str(name)] = from_index(pd.Index(column))
    variable = source.variable if source.variable in columns else None
    own = source.model_copy(update={"variable": variable, "fill": None})
    return list(table_parts(tables.build(list(columns), list(columns.values()), "a pandas object", own), own, hints))
