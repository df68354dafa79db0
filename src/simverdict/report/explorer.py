"""The part of the page in which a reader looks through the values: its tables, and the data for its script."""

from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.colors import to_hex

from simverdict.data.numbers import count, number, rounded
from simverdict.data.wording import listed
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.figures.views import ERRORS, about_zero, shape_of
from simverdict.report.layout import distinguished
from simverdict.report.packing import BITS, bits_for, pack_numbers
from simverdict.report.plot_data.errors import Errors
from simverdict.report.plot_data.records import Record
from simverdict.report.plot_data.stretches import Series
from simverdict.report.plot_data.views import Chart

LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
LONGEST_NAME = 2.6  # inches, which a phone has room for


def plotting_library() -> Markup:
    """BokehJS, which opens with its licence. Importing its Python would take a second."""
    folder = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    return Markup("\n".join((folder / name).read_text("utf-8") for name in LIBRARY))


def explorer_data(context: ReportContext) -> dict[str, Any] | None:
    """Return the data for the page's interactive plots, or None where there is nothing to plot."""
    records = context.plot_data.records
    if not records:
        return None
    rows = sorted({row for each in records for row in each.rows})
    names = [context.names[row] for row in rows]
    return {
        "runs": {
            row: {"name": name, "short": short, "leads": context.leads(row)}
            for row, name, short in zip(rows, names, distinguished(names, LONGEST_NAME), strict=True)
        },
        "palette": [to_hex(colour) for colour in colormaps[ERRORS](np.linspace(0, 1, 41))],
        "records": [_record(context, each) for each in records],
    }


def _record(context: ReportContext, record: Record) -> dict[str, Any]:
    target, units = context.plot_data.targets[record.target], None if record.units == "1" else record.units
    return {
        "target": target.name,
        "site": record.site,
        "period": record.period,
        "lead": record.lead,
        "span": record.span,
        "label": bracketed(context.quantity_of(target, record.variable, record.units), units),
        "errorLabel": bracketed("Run minus observed", units),
        "units": units,
        "pooled": not target.sites and bool(record.site),
        "rows": record.rows,
        "series": record.series and _series(record.series),
        "map": record.chart and _map(record.chart),
        "events": record.events,
        "tables": [_tables(each) for each in record.errors],
    }


def _series(series: Series) -> dict[str, Any]:
    bits, note = bits_for(series.layers["observed"]), ""
    if series.averaged_over:
        note += f" Values are means over {listed(series.averaged_over)}, in which errors can cancel."
    if "bar" in series.layers:
        note += " Error bars reach one SD of the observations' uncertainty either way."
    if series.per_mean > 1:
        note += (
            " The record is too long to give whole. The shaded stretches, where the best run is worst, have every "
            f"point; elsewhere a point is the mean of up to {count(series.per_mean)}."
        )
    return {
        "name": series.name,
        "step": series.step,
        "inYears": series.in_years,
        "labels": series.labels,
        "profile": series.is_profile,
        "breaks": series.breaks.tolist(),
        "whole": series.whole.tolist(),
        "digits": min(int(bits * np.log10(2)), 15),
        "note": note,
        "bands": series.bands,
        "at": pack_numbers(series.at),
        "layers": {name: pack_numbers(values, bits) for name, values in series.layers.items()},
    }


def _map(chart: Chart) -> dict[str, Any]:
    first, note = next(iter(chart.layers.values())), ""
    if chart.averaged_over:
        note += f" Values are means over {listed(chart.averaged_over)}, in which errors can cancel."
    if chart.thinned:
        note += " Each pixel is the mean of several cells." if chart.xy is None else " A sample of places is drawn."
    # One scale for all, so that flipping between them compares like with like. A wild run does not set it.
    reaches = [about_zero(values, "").high for values in chart.layers.values()]
    return {
        "names": chart.names,
        "extent": [float(each) for each in chart.extent],
        "shape": shape_of(chart),
        "size": first.shape,
        "reach": float(np.clip(np.median(reaches), reaches[0], 2 * reaches[0])),
        "note": note,
        "xy": None if chart.xy is None else pack_numbers(chart.xy.T),
        "layers": {name: pack_numbers(values, BITS - 3) for name, values in chart.layers.items()},
    }


def _tables(errors: Errors) -> dict[str, list[list[str]]]:
    size = max((abs(run - observed) for _, observed, run in errors.worst), default=0)
    return {
        "worst": [
            [where, *(rounded(value, size / 10) for value in (observed, run, run - observed))]
            for where, observed, run in errors.worst
        ],
        "parts": [
            [name, count(points), rounded(bias, rmse / 10), number(rmse), f"{100 * share:.0f}"]
            for name, points, bias, rmse, share in errors.parts
        ],
    }
