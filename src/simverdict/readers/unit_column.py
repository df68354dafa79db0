"""A table's column of units, which gives each row's value its own."""

import numpy as np
import pyarrow as pa

from simverdict.data import units
from simverdict.data.arrays import Floats, Ints
from simverdict.data.wording import bare, fold, listing, quote
from simverdict.errors import InputError
from simverdict.readers.tables import Table
from simverdict.readers.text import cells

_NAMES: tuple[str, ...] = (
    "unit",
    "units",
    "uom",
    "unitofmeasure",
    "unitsofmeasure",
    "unitofmeasurement",
    "unitname",
    "unitcode",
    "measureunitcode",
    "resultmeasure/measureunitcode",  # the Water Quality Portal's
)
_NAMES += ("unité", "einheit", "unidad")


def may_have_unit_column(table: Table) -> bool:
    """Tell whether any column is named like one of units, which spares asking for each variable of a wide table."""
    return any(name.endswith(_NAMES) for name in table.folded_names)


def unit_column(table: Table, variable: str, key: list[str]) -> tuple[str, pa.Array] | None:
    """Return the name and cells of the column that gives a variable's units: `flow_unit`, or else `unit`."""
    own = bare(variable)
    for wanted in (*(own + name for name in _NAMES), *_NAMES):
        if (name := table.folded_names.get(wanted)) and name not in key:
            return name, table.column(name)
    return None


def in_one_unit(
    values: Floats, name: str, column: pa.Array, rows: Ints | None, stated: str | None
) -> tuple[Floats, str | None, tuple[str, ...]]:
    """Return values in one unit, that unit, and notes. Rows that differ take the `stated` one, or else the first."""
    labels, codes = cells.distinct(cells.as_text(cells.take(column, rows)))
    used = {int(code): labels[code] for code in np.unique(codes[~np.isnan(values)])}
    written = [label for label in used.values() if not cells.is_missing(label)]
    known = [label for label in written if units.guessed(label)]
    if len({fold(label) for label in written}) < 2 and not any(units.differ(known[0], each) for each in known):
        return values, stated or next(iter(known), None), ()
    if not known:  # the units of a power station, say, or of rock
        return values, stated, ()
    want = stated or known[0]
    try:
        if len(known) < len(used):
            raise InputError("Some rows state no units.")
        values, notes = values.copy(), tuple[str, ...]()
        for code, label in used.items():
            values[codes == code], said = units.convert(values[codes == code], label, want)
            notes += tuple(f"Rows in {label}: {note}" for note in said)
    except InputError:
        if stated and len(known) < len(used):
            return values, stated, ()
        raise InputError(
            f"Its column {quote(name)} holds {listing(list(used.values()))}, which are not units of one kind. Keep "
            "the rows of one quantity with `where`, or set `units` if that column is not of the values."
        ) from None
    return values, want, notes
