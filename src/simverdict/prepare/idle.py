"""Settings that can have no effect on a study. Whoever wrote one expects something that would not happen."""

from simverdict.data.field import Field
from simverdict.errors import IdleSetting
from simverdict.prepare.axes import is_ordered
from simverdict.prepare.settings import Preparation
from simverdict.prepare.time.aggregate import is_weekly

_PLACES = (
    ". Give each site one `lon` and `lat`, or `x` and `y`: in all its rows, or in `site_coordinates`. The `key` of a "
    "track is `[time, lon, lat]`"
)


def refuse_idle_settings(observed: Field, preparation: Preparation) -> None:
    """Raise `IdleSetting` for the first setting that can do nothing to these observations, as they were read."""
    coords = observed.coords
    if preparation.derive:
        from simverdict.prepare.quantity.reductions import already_taken  # needs xarray, which is slow to import

        if already_taken(coords, preparation):  # the settings are then for the runs
            return
    paired = preparation.pairs(coords)
    placed = coords.spatial or any(axis.mesh or axis.places is not None for axis in (*coords.axes, *coords.fixed))
    at_level = any(axis.role == "level" for axis in coords.fixed)
    has = f"the observations hold {coords.describe()}"
    by_position = preparation.align == "position" and coords.has_maps
    time = coords.axis("time")
    timed, needs_dates = time is not None and time.labels is not None, f"it needs dates, and {has}. Name them in `key`"
    bounded = bool(time and time.times and time.times.bounds is not None)
    may_differ = observed.statistic or preparation.aggregate or bounded
    samples = time is not None and not bounded and (time.step == "instant" or is_weekly(time))
    cases = [
        *((name, not timed, needs_dates) for name in ("period", "anomaly", "months")),
        ("aggregate", not (time and time.step), needs_dates),
        (
            "aggregate",
            preparation.aggregate == "observed" and samples,
            "the observations do not say which times each covers. Give them `bounds`, or their `stamp`",
        ),
        ("statistic", not (preparation.aggregate or bounded), "`aggregate` is not set"),
        ("interpolate", not paired, "distributions are compared"),
        ("interpolate", not (any(map(is_ordered, coords.axes)) or at_level), f"it needs times or positions, and {has}"),
        (
            "regrid",
            not placed,
            f"it needs a grid or points with coordinates, and {has}{_PLACES * bool(coords.tabular)}",
        ),
        ("regrid", by_position, "`align: position` pairs cells whatever their coordinates"),
        ("align", paired and not (placed or coords.fixed or may_differ), f"`position` is for grids, and {has}"),
    ]
    for name, idle, reason in cases:
        if idle and getattr(preparation, name) != Preparation.model_fields[name].default:
            raise IdleSetting(f"`{name}` can have no effect: {reason}.", name)
