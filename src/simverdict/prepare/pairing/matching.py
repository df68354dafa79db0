"""Which of a run's axes is which of the observed ones, and which of its labels is which."""

import re
from dataclasses import replace
from itertools import product

import numpy as np

from simverdict.data import dates
from simverdict.data.arrays import Floats, Ints
from simverdict.data.field import Axis, Coordinates
from simverdict.data.geometry import in_space, in_units_of
from simverdict.data.wording import bare, fold, quote
from simverdict.errors import InputError
from simverdict.prepare.time import coverage
from simverdict.prepare.time.aggregate import check_zones, once_a_year, shortest_period, step_adjective
from simverdict.prepare.time.like_observed import pairing_labels
from simverdict.prepare.time.merging import length_text

_DECIMAL_ZEROS = re.compile(r"^(\d+\.\d*[1-9]|\d+(?=\.))\.?0+$")
_VAGUE_NAMES = frozenset({"t", "step", "steps", "iter", "iteration", "index", "seconds", "elapsed", "week", "age"})


def counterparts(target: Coordinates, coords: Coordinates) -> list[int | None]:
    """Return for each observed axis the position of the run's matching one, or None."""
    free = dict(enumerate(coords.axes))
    partners: list[int | None] = [None] * len(target.axes)
    for alike in (_same_role, _same_vertical, _same_name, _could_be):
        for i, ours in enumerate(target.axes):
            found = [j for j, theirs in free.items() if partners[i] is None and alike(ours, theirs)]
            if found:
                partners[i] = found[0]
                del free[found[0]]
    return partners


def match_axes(target: Coordinates, coords: Coordinates, *, broadcast: bool) -> list[int | None]:
    """Return the run's axis for each observed one, and refuse a run unless all axes of several values match."""
    partners = counterparts(target, coords)
    surplus = [axis for j, axis in enumerate(coords.axes) if j not in partners and axis.size > 1]
    lacking = [axis for axis, j in zip(target.axes, partners, strict=True) if j is None and axis.size > 1]
    if target.tabular and target.spatial:  # a station's name and its coordinates each say which it is
        paired = {axis.role for axis, j in zip(target.axes, partners, strict=True) if j is not None}
        spare = ("place",) if "row" in paired else ("row", "column") if "place" in paired else ()
        lacking = [axis for axis in lacking if not (target.scattered and axis.role in spare)]
    if surplus or (lacking and not broadcast):
        advice = (
            "Give both sides the same `key`, or set `compare: distribution`."
            if lacking
            else f"Choose one value of {quote(surplus[0].name)} with `where`, or set `by` if each is a run."
        )
        if (
            (coords.placed or coords.axis("mesh"))
            and not target.space
            and any(axis in coords.space for axis in surplus)
        ):
            advice = (
                "To sample it at the observed points, set `regrid`, and give their x and y in columns of the table or "
                "in `site_coordinates`. To compare its mean, set `derive: area_mean`."
            )
        elif target.axis("mesh") and not coords.axis("mesh"):
            advice = "Save it with its mesh, or on a grid with coordinates."
        raise InputError(f"It holds {coords.describe()}, but the observations hold {target.describe()}. {advice}")
    return partners


def _same_role(ours: Axis, theirs: Axis) -> bool:
    return ours.role == theirs.role and ours.role in ("time", "row", "column", "mesh")


def _same_name(ours: Axis, theirs: Axis) -> bool:
    return (
        bare(ours.name) == bare(theirs.name)
        and "mesh" not in (ours.role, theirs.role)
        and not _other_vertical(ours, theirs)
    )


def _same_vertical(ours: Axis, theirs: Axis) -> bool:
    kinds = {ours.vertical, theirs.vertical}
    return kinds == {"depth", "height"} or (ours.vertical is not None and len(kinds) == 1)


def _other_vertical(ours: Axis, theirs: Axis) -> bool:
    """Return whether two axes are vertical in different ways, as a pressure and a depth are, whatever their names."""
    return bool(ours.vertical and theirs.vertical) and not _same_vertical(ours, theirs)


def _could_be(ours: Axis, theirs: Axis) -> bool:
    """Return whether axes such as `site` and `station` may be the same. Their labels will show whether they are."""
    roles = {ours.role, theirs.role}
    if (min(ours.size, theirs.size) == 1 and roles != {"place"}) or roles & {"row", "column", "mesh"}:
        return False
    if _other_vertical(ours, theirs):
        return False
    # Depths and members are numbered just as time steps are, so only a name that could mean time is taken for it.
    return "time" not in roles or any(_is_vague(axis) for axis in (ours, theirs))


def _is_vague(axis: Axis) -> bool:
    if axis.role == "time":
        return axis.labels is None
    return bare(axis.name) in _VAGUE_NAMES or axis.name.startswith(("dim_", "level ", "column "))


def is_climatology(axis: Axis) -> bool:
    """Return whether each value on a time axis stands for that time in many years."""
    return axis.times is not None and axis.times.climatology


def check_steps(ours: Axis, theirs: Axis) -> None:
    """Refuse a run whose time step is not the observed one, or of which only one side is a climatology."""
    for usual, other in ((ours, theirs), (theirs, ours)):
        if (
            is_climatology(usual)
            and other.step
            and not is_climatology(other)
            and np.ptp(other.coordinates) >= dates.YEAR
        ):
            said = (
                "The observations are a climatology, but it has"
                if usual is ours
                else "It is a climatology, but the observations have"
            )
            raise InputError(
                f"{said} dates from {other.extent()}. A climatology stands for all its years, not for the one that "
                "it is stamped with. Set `derive: climatology` to take one of the other side too."
            )
    if ours.step and theirs.step and ours.step != theirs.step:
        for axis, subject in ((ours, "The observations have"), (theirs, "It has")):
            if axis.yearly_in:
                raise InputError(once_a_year(axis, subject))
        coarser = shortest_period(ours, theirs)
        if theirs.skipped_step and dates.LENGTH[theirs.step] < dates.LENGTH[ours.step]:
            raise InputError(
                f"Its forecasts have a value every {length_text(theirs.skipped_step)} and the observations are "
                f"{step_adjective(ours)}. They start less often than they have values, so one lead does not fill a "
                f"{coarser}. Save each forecast by {coarser}, or supply observations at its own step."
            )
        sparser = ", `interpolate` to put it on the observed dates" * (
            dates.LENGTH[theirs.step] > dates.LENGTH[ours.step]
        )
        raise InputError(
            f"Its values are {step_adjective(theirs)} and the observations are {step_adjective(ours)}. "
            f"Set `aggregate: {coarser}` to compare means by {coarser}{sparser}, "
            "or give a source its `step` if that is wrong."
        )


def check_slices(ours: Coordinates, theirs: Coordinates) -> None:
    """Refuse a single map of another date or level than the observed one, which would line up all too well."""
    for wanted, held in product(ours.fixed, theirs.fixed):
        if wanted.step and held.step:
            differs = _other_time(wanted, held)
        elif wanted.role == held.role == "level":
            differs = _other_level(wanted, held)
        else:
            continue
        if differs:
            at, expected = (f"{axis.spell(0)} {axis.units or ''}".strip() for axis in (held, wanted))
            raise InputError(
                f"It is at {quote(held.name)} {at}, and the observations are at {expected}. "
                "Set `align: position` to compare them all the same."
            )


def _other_time(ours: Axis, theirs: Axis) -> bool:
    """Return whether two single dates surely differ. Without bounds, a monthly mean may be stamped on any day."""
    apart = ours.coordinates[0] // dates.MONTH - theirs.coordinates[0] // dates.MONTH
    if is_climatology(ours) or is_climatology(theirs):
        return bool(apart % 12)
    spans = [axis.times.bounds[0] for axis in (ours, theirs) if axis.times and axis.times.bounds is not None]
    if len(spans) == 2:
        return bool(np.abs(spans[0] - spans[1]).max() > 0.05 * np.ptp(spans[0]))
    stamps = [axis.times.written[0] for axis in (ours, theirs) if axis.times and axis.times.bounds is None]
    return bool(apart) and not (spans and stamps and spans[0][0] <= stamps[0] < spans[0][1])


def _other_level(ours: Axis, theirs: Axis) -> bool:
    kinds, levels = {ours.vertical, theirs.vertical}, (ours.coordinates[0], in_units_of(ours, theirs)[0])
    if kinds == {"pressure", "height"}:
        return True
    screen = kinds == {"height"} and all(1 <= level <= 2 for level in levels)  # 1.5 m and 2 m are meant to be compared
    alike = _same_vertical(ours, theirs) or bare(ours.name) == bare(theirs.name)
    return alike and not screen and not np.isclose(*levels, rtol=0.01, atol=0)


def match_labels(ours: Axis, theirs: Axis, *, circular: bool = False) -> Ints:
    """Return for each observed label its position on the run's axis, or -1. Points that have times must share them."""
    if ours is theirs:
        return np.arange(ours.size)
    found = _match_labels(ours, theirs, circular=circular)
    if ours.path is not None and theirs.path is not None:
        return _on_same_track(ours.path, theirs.path, found, degrees=circular)
    if ours.role != "place" or not (ours.times and theirs.times):
        return found
    at_once = (found >= 0) & (ours.times.written == theirs.times.written[found])
    if found.max() >= 0 and not at_once.any():
        first = int(np.argmax(found >= 0))
        held, wanted = (
            dates.spell(at, "instant") for at in (theirs.times.written[found[first]], ours.times.written[first])
        )
        raise InputError(f"Its points are at the observed places but of other times, such as {held} for {wanted}.")
    return np.where(at_once, found, -1)


def _on_same_track(wanted: Floats, held: Floats, found: Ints, *, degrees: bool) -> Ints:
    """Return the matches in time that are at the observed place too: within a hundredth of the track's extent."""
    ours, theirs = (in_space(xy[:, 1], xy[:, 0], degrees=degrees) for xy in (wanted, held[found]))
    elsewhere = np.linalg.norm(ours - theirs, axis=1) > np.linalg.norm(np.nanmax(ours, 0) - np.nanmin(ours, 0)) / 100
    if found.max() >= 0 and elsewhere[found >= 0].all():
        raise InputError(
            "It has the observed times, but on another track: none of its points is at the observed place."
        )
    return np.where(elsewhere, -1, found)


def _match_labels(ours: Axis, theirs: Axis, *, circular: bool) -> Ints:
    if "place" in (ours.role, theirs.role):
        named = [axis.labels is not None and not axis.numbered for axis in (ours, theirs)]
        if ours.xy is not None and theirs.xy is not None and (not all(named) or _by_text(ours, theirs).max() < 0):
            return _by_coordinates(ours.xy, theirs.xy, degrees=circular)
        unlabelled = ours.labels is None or theirs.labels is None
        if unlabelled and ours.size * theirs.size > 1 and (any(named) or ours.xy is not None or theirs.xy is not None):
            raise InputError(
                f"Nothing says which of its {theirs.describe()} is which of the observed {ours.describe()}. "
                "Give the stations names on both sides, or coordinates on both."
            )
    if ours.labels is None or theirs.labels is None:
        if ours.size != theirs.size:
            raise InputError(
                f"Its {theirs.describe()} cannot be lined up with the observed {ours.describe()}: one has no "
                "coordinates, and their lengths differ."
            )
        return np.arange(ours.size)
    if ours.step or theirs.step:
        return _exact(*_as_dates(ours, theirs))
    if not (ours.numeric and theirs.numeric):
        return _by_text(ours, theirs)
    wanted, held = ours.labels, in_units_of(ours, theirs)
    if "place" in (ours.role, theirs.role) or not (circular or (wanted % 1).any() or (held % 1).any()):
        return _exact(wanted, held)
    return _nearest(wanted, held, circular=circular)


def _as_dates(ours: Axis, theirs: Axis) -> tuple[Ints, Ints]:
    ours, theirs = _as_dated(ours, theirs), _as_dated(theirs, ours)
    if not (ours.step and theirs.step):
        raise InputError(
            f"Its {theirs.describe()} cannot be lined up with the observed {ours.describe()}: only one holds dates. "
            "Write dates on both sides, as 2020-01-31, or name another `key`."
        )
    check_steps(ours, theirs)
    check_zones(ours, theirs)
    _check_lengths(ours, theirs)
    if is_climatology(ours) or is_climatology(theirs):
        return ours.coordinates % dates.YEAR, theirs.coordinates % dates.YEAR
    if all(coverage.stated_bounds(axis) is not None for axis in (ours, theirs)):
        return pairing_labels(ours), pairing_labels(theirs)
    return ours.coordinates, theirs.coordinates


def _as_dated(axis: Axis, other: Axis) -> Axis:
    """Return an axis of whole numbers as years beside annual values, or as months beside a climatology."""
    whole = axis.numeric and not (axis.coordinates % 1).any() and np.abs(axis.coordinates).max() < 1e7
    if whole and other.step == "year":
        return replace(axis, labels=dates.stamp(axis.coordinates), step="year")
    if whole and other.step == "month" and is_climatology(other) and np.isin(axis.coordinates, range(1, 13)).all():
        return replace(axis, labels=dates.stamp(0, axis.coordinates), step="month")
    return axis


def _check_lengths(ours: Axis, theirs: Axis) -> None:
    """Refuse to pair a mean of six hours or eight days with the value of its first hour or day."""
    if ours.step not in ("instant", "day") or min(ours.size, theirs.size) < 2:
        return
    if all(coverage.stated_bounds(axis) is not None for axis in (ours, theirs)):
        at = _exact(pairing_labels(theirs), pairing_labels(ours))
        if at.min() >= 0 and np.allclose(coverage.durations(ours)[at], coverage.durations(theirs), rtol=0.4):
            return  # these are the observed intervals, which may differ in length among themselves
    for covering, other in ((ours, theirs), (theirs, ours)):
        if coverage.intervals(covering):
            long, short = (float(np.median(coverage.durations(axis))) / 3_600_000 for axis in (covering, other))
            if long > 1.5 * short:
                whose = "Each observed value" if covering is ours else "Each of its values"
                raise InputError(
                    f"{whose} covers {long:.4g} hours, and the other side has a value every {short:.4g}. "
                    f"Set `aggregate: {shortest_period(ours, theirs)}` or longer, or supply both at the same step."
                )


def _by_coordinates(wanted: Floats, held: Floats, *, degrees: bool) -> Ints:
    """Return each station's match: within a hundredth of the closest two's distance, or single precision."""
    from scipy.spatial import KDTree

    ours, theirs = (KDTree(in_space(side[:, 1], side[:, 0], degrees=degrees)) for side in (wanted, held))
    gap = min(tree.query(tree.data, k=2)[0][:, 1].min() for tree in (ours, theirs))
    if not gap:
        raise InputError("Two stations have the same coordinates, and the two sides share no names to tell them apart.")
    rounding = 5e-7 * np.abs(ours.data).max()
    distance, found = theirs.query(ours.data)
    return np.where(distance <= (max(gap / 100, min(rounding, gap / 4)) if np.isfinite(gap) else rounding), found, -1)


def _by_text(ours: Axis, theirs: Axis) -> Ints:
    texts = [[axis.spell(i) for i in range(axis.size)] for axis in (ours, theirs)]
    # Case, and the zeros that a spreadsheet strips, count only where they tell two labels apart.
    loose = [[_DECIMAL_ZEROS.sub(r"\1", fold(text)).lstrip("0") for text in side] for side in texts]
    if all(len(set(side)) == len(side) for side in loose):
        texts = loose
    return _exact(np.array(texts[0]), np.array(texts[1]))


def _exact(wanted: np.ndarray, held: np.ndarray) -> Ints:
    order = np.argsort(held, kind="stable")
    found = order[np.minimum(np.searchsorted(held, wanted, sorter=order), held.size - 1)]
    return np.where(held[found] == wanted, found, -1)


def _nearest(wanted: Floats, held: Floats, *, circular: bool) -> Ints:
    """Return each coordinate's match: within a hundredth of their spacing, or what single precision can hold."""
    gap = min((np.diff(np.sort(side)).min() for side in (wanted, held) if side.size > 1), default=np.inf)
    rounding = 1.2e-7 * max(np.abs(wanted).max(), 360 if circular else 0)
    tolerance = max(gap / 100, min(rounding, gap / 4)) if np.isfinite(gap) else rounding
    order = np.argsort(held)
    ordered = held[order]
    if circular:
        wanted = (wanted - ordered[0] + tolerance) % 360 + ordered[0] - tolerance
    found = np.minimum(np.searchsorted(ordered, wanted - tolerance), held.size - 1)
    return np.where(np.abs(ordered[found] - wanted) <= tolerance, order[found], -1)
