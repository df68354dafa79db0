"""Turning both sides into events or classes. It comes after all other steps, which work on numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.data.categories import Categories, Meanings, Threshold
from simverdict.data.field import Field
from simverdict.data.numbers import briefly
from simverdict.data.wording import fold, listed, listing, number_text, quote
from simverdict.errors import IdleSetting, InputError
from simverdict.prepare import sites as by_site
from simverdict.prepare.axes import NothingLeft
from simverdict.prepare.observed import PreparedObservations
from simverdict.prepare.settings import Preparation

MOST_CLASSES = 256
NEIGHBOURHOOD = 5
WHOLE_NUMBERS = "Classes have whole numbers as their codes, but it holds {}. If it holds amounts, set a `threshold`."
MOST_UNLISTED = 2  # codes beside the `flag_values`; with more, the values are amounts that have a few flags
LEAST_CODE = 99  # beside only zeros and ones, a value this large is no amount


def kind_of(field: Field, preparation: Preparation, of_runs: Sequence[Threshold] = ()) -> str | None:
    """Return whether observations as read are `events`, `classes` or neither; or stop where that is in doubt.

    `of_runs` are the thresholds that the runs' sources have.
    """
    if preparation.threshold or field.threshold or of_runs:
        return "events"
    if preparation.classes != "auto":
        return "classes" if preparation.classes else None
    if _are_all_flags(field.values, field.meanings):
        return "classes"
    if field.meanings and (unlisted := _unlisted_codes(field)):
        raise InputError(
            f"Its `flag_values` make it classes, but do not say what {listed(unlisted)} means. If that is nodata, add "
            f"`missing: [{', '.join(unlisted)}]` to its source. Otherwise set `classes` to `true` or `false`."
        )
    if field.has_colour_table:
        raise InputError(
            "It has a colour table, so its values may be the codes of classes. Set `classes: true` if they are, or "
            "`classes: false` if they are amounts."
        )
    return None


def _are_all_flags(values: Floats, meanings: Meanings) -> bool:
    """Tell codes from amounts that merely have a few flags beside them, as sea ice has for land."""
    return bool(meanings) and bool((np.isin(values, [code for code, _ in meanings]) | np.isnan(values)).all())


def _unlisted_codes(field: Field) -> list[str]:
    """Return the values that are no flags, if they are so few that they must be codes too."""
    others = np.setdiff1d(field.values[~np.isnan(field.values)], [code for code, _ in field.meanings])
    return [] if others.size > MOST_UNLISTED or (others % 1).any() else list(map(number_text, others))


def refuse_unsuited(kind: str | None, field: Field, preparation: Preparation) -> None:
    """Stop at a setting of preparation that does not go with what the observations are."""
    if preparation.neighbourhood and kind != "events":
        raise IdleSetting("`neighbourhood` can have no effect: it is for events. Set a `threshold`.", "neighbourhood")
    if kind and not preparation.pairs(field.coords):
        raise InputError(
            f"{kind.capitalize()} are compared point by point, but these data would be compared as distributions. "
            "Name the `key` that pairs them, or set `compare: paired` to pair by row."
        )
    if kind and field.circular:
        raise InputError(f"It holds angles, which cannot be taken as {kind}.")
    if kind != "classes":
        return
    averaging = [name for name in ("regrid", "interpolate") if getattr(preparation, name) not in (None, "nearest")]
    for name in averaging:
        raise InputError(f"It holds classes, whose codes cannot be averaged. Set `{name}: nearest`.")
    for name in (name for name in ("aggregate", "anomaly", "derive") if getattr(preparation, name)):
        raise InputError(f"It holds classes, and `{name}` needs amounts. Drop it, or set `classes: false`.")


def observed_as(
    kind: str, observed: PreparedObservations, preparation: Preparation, of_runs: Sequence[Threshold] = ()
) -> PreparedObservations:
    """Return prepared observations as `events` or `classes`, with what it takes to do the same to a run."""
    if kind == "classes":
        values, categories = _observed_classes(observed)
    else:
        values, categories = _observed_events(observed, preparation, of_runs)
    return replace(observed, values=values, units=None, categories=categories)


def run_as(observed: PreparedObservations, preparation: Preparation, read: Field, values: Floats) -> Floats:
    """Return a lined-up run's values as what the observations are. `read` holds the facts that its source states."""
    categories = observed.categories
    if categories is None:
        if preparation.classes == "auto" and _are_all_flags(values, read.meanings):
            raise InputError(
                "Its `flag_values` make it classes, but the observations state none. Set `classes: true` to compare "
                "codes, or `classes: false` to compare amounts."
            )
        return values
    if categories.kind == "classes":
        return _in_observed_codes(values, read.meanings, categories.meanings, observed.values)
    if not (read.threshold and observed.as_read.threshold):
        _refuse_other_codes(read.meanings, observed.as_read.meanings)
    if rule := categories.shared or read.threshold:
        _refuse_undeclared_code(values)
        return _events(values, rule, categories.limits if categories.shared else rule.value)
    return _yes_or_no(values)


def units_to_agree(categories: Categories, read: Field, lined_up: str | None) -> str | None:
    """Return the units in which a run meets a threshold that the others meet too, so that they must be the same."""
    if categories.shared:
        return lined_up
    return read.threshold.units if read.threshold and categories.one_for_runs else None


def _refuse_other_codes(theirs: Meanings, ours: Meanings) -> None:
    codes = {fold(name): code for code, name in ours if name}
    for code, name in theirs:
        if (code, fold(name)) not in {(each, fold(meaning)) for each, meaning in ours} and fold(name) in codes:
            raise InputError(
                f"Its code for {quote(name)} is {number_text(code)}, but the observed one is "
                f"{number_text(codes[fold(name)])}. Give each source its own `threshold`, or compare them as classes."
            )


def _refuse_undeclared_code(values: Floats) -> None:
    """Refuse yes and no with one far larger value, such as 255 for cloud, which a threshold would take for yes."""
    is_code = np.abs(values) >= LEAST_CODE
    if not is_code.any() or np.ptp(codes := values[is_code]) or not (values == 1).any():
        return
    if (is_code | (values == 0) | (values == 1) | np.isnan(values)).all():
        code = number_text(codes[0])
        raise InputError(f"It holds only 0, 1 and {code}, so {code} is a code. Add `missing: [{code}]` to its source.")


def _observed_events(
    observed: PreparedObservations, preparation: Preparation, of_runs: Sequence[Threshold]
) -> tuple[Floats, Categories]:
    shared = preparation.threshold.rule(observed.units) if preparation.threshold else None
    rule = shared or observed.as_read.threshold
    limits: Floats | float = 0.0
    if rule is None:
        values = _yes_or_no(observed.values)
    else:
        _refuse_undeclared_code(observed.values)
        limits = _quantiles(observed, rule.value) if rule.kind == "above_quantile" else rule.value
        values = _events(observed.values, rule, limits)
    ours = f"value {_in_words(rule, limits)}" if rule else "1"
    if not rule and (meaning := dict(observed.as_read.meanings).get(1)):
        ours += f" ({meaning})"
    theirs = " or ".join(dict.fromkeys(_in_words(each, each.value) for each in of_runs))
    definition = f"a {ours}" if shared else f"an observed {ours}, or a simulated {f'value {theirs}' if theirs else 1}"
    if values.min() == values.max():
        ends = " to ".join(number_text(end(observed.values)) for end in (np.min, np.max))
        raise NothingLeft(
            f"{'All' if values[0] else 'None'} of its values, which run from {ends}, {'are' if values[0] else 'is an'} "
            f"event{'s' if values[0] else ''}, that is, {definition}. Check `threshold`. If it holds yes or no "
            "already, put `threshold` in the source of `simulations`."
        )
    width = _neighbourhood(observed, preparation)
    return values, Categories("events", definition, shared, limits, width, one_for_runs=len(set(of_runs)) == 1)


def _in_words(rule: Threshold, limits: Floats | float) -> str:
    units = f" {rule.units}" if rule.units and rule.units != "1" else ""
    if rule.kind != "above_quantile":
        return f"{rule.kind} {briefly(rule.value)}{units}"
    if np.ndim(limits):
        return f"above the {briefly(rule.value)} quantile of its site's observations"
    return f"above the {briefly(rule.value)} quantile of the observations"


def _quantiles(observed: PreparedObservations, level: float) -> Floats | float:
    """Return the quantile of the observations or, where they have sites, that of each point's own site."""
    if not by_site.has_sites(observed.coords, declared=True):
        return float(np.quantile(observed.values, level))
    limits = np.empty(observed.values.size)
    for name in by_site.names_of(observed):
        points = by_site.points_of(observed, name)
        limits[points] = np.quantile(observed.values[points], level)
    return limits


def _events(values: Floats, rule: Threshold, limits: Floats | float) -> Floats:
    """Return 1 where a value is beyond its limit, 0 where it is not, and NaN where there is none."""
    beyond = values < limits if rule.kind == "below" else values > limits
    # A stored 0.1 is not above 0.1, though single precision or a change of units has left it a little larger.
    with np.errstate(over="ignore"):
        at_limit = (values == np.asarray(limits, np.float32)) | (np.abs(values - limits) <= 1e-12 * np.abs(limits))
    return np.where(np.isnan(values), np.nan, beyond & ~at_limit)


def _yes_or_no(values: Floats) -> Floats:
    whole = np.rint(values)
    if (other := (np.abs(values - whole) > 1e-9) | (whole < 0) | (whole > 1)).any():
        raise InputError(
            f"The other side has a `threshold`, so this one must be yes or no, as 1 or 0, but it has the value "
            f"{number_text(values[other.argmax()])}. Give its source a `threshold` too. If the value came of "
            "averaging, use `nearest` or `statistic: max`."
        )
    return whole


def _neighbourhood(observed: PreparedObservations, preparation: Preparation) -> int | None:
    layout, width = observed.layout, preparation.neighbourhood or NEIGHBOURHOOD
    if layout.axes[-2:] == ("row", "column") and min(layout.shape[-2:]) >= width:
        return width
    if preparation.neighbourhood:
        raise IdleSetting(
            f"`neighbourhood` can have no effect: it needs a grid at least {width:,} cells wide each way, and the "
            f"observations hold {observed.coords.describe()}.",
            "neighbourhood",
        )
    return None


def _observed_classes(observed: PreparedObservations) -> tuple[Floats, Categories]:
    meanings = observed.as_read.meanings
    values = _in_observed_codes(observed.values, meanings, meanings, observed.values)  # merges codes of one meaning
    if (total := np.unique(values).size) > MOST_CLASSES:
        raise InputError(f"It holds {total:,} different codes, and at most {MOST_CLASSES} classes can be compared.")
    return values, Categories("classes", meanings=meanings)


def _in_observed_codes(values: Floats, theirs: Meanings, ours: Meanings, observed: Floats) -> Floats:
    """Return codes as the observed ones of the same meaning, or as they are unless both sides state meanings."""
    if (fractional := values % 1 > 0).any():
        raise InputError(WHOLE_NUMBERS.format(number_text(values[fractional.argmax()])))
    names, our_codes = {code: name for code, name in theirs if name}, {fold(name): code for code, name in ours[::-1]}
    if not names or not any(our_codes):
        if not np.isin(values, observed).any() and np.fmin.reduce(values) < np.fmax.reduce(values):
            own, seen = (listing(list(map(number_text, np.unique(at[~np.isnan(at)]))), 4) for at in (values, observed))
            raise InputError(
                f"None of its codes ({own}) is an observed one ({seen}). Give both sides the same codes, or "
                "`flag_values` with `flag_meanings`."
            )
        return values
    codes, which = np.unique(values, return_inverse=True)
    extra = [names[code] for code in codes.tolist() if code in names and fold(names[code]) not in our_codes]
    known = set(map(fold, names.values()))
    lacked = [name for code, name in ours if fold(name) not in known and (observed == code).any()]
    if extra and lacked:
        raise InputError(
            f"It has {listing(extra, 4)}, which the observations lack, and lacks their {listing(lacked, 4)}. "
            "Classes are matched by their `flag_meanings`, so give the same class the same name on both sides."
        )
    unnamed = [code for code in codes.tolist() if code not in names and code in dict(ours)]
    if unnamed:
        raise InputError(f"Its `flag_values` do not say what {listed(list(map(number_text, unnamed)))} means.")
    unobserved = max(observed.max(), *dict(ours)) + 1
    translated = [our_codes.get(fold(names[code]), unobserved) if code in names else code for code in codes.tolist()]
    return np.array(translated)[which]
