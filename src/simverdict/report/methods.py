"""The methods paragraph: what was done in this study, and nothing that was not."""

from collections import Counter

import numpy as np

from simverdict.data.dates import ADJECTIVE
from simverdict.data.numbers import briefly, count, number
from simverdict.data.wording import count as counted
from simverdict.data.wording import listed
from simverdict.prepare.calendar_period import CalendarPeriod
from simverdict.ranking.scorecard.ranking import DEFAULT_MARGIN, MARGIN_OF_MEAN
from simverdict.ranking.scoring.method import SCALE_NAMES
from simverdict.ranking.verdict.closeness import baseline_in_words
from simverdict.regression.checks.judge import CHECKS, STATUSES
from simverdict.report.context import ReportContext, bracketed, capitalised, telling_name
from simverdict.report.plot_data.targets import TargetData
from simverdict.report.references import SOURCES

REGRIDDING = {
    "nearest": "from the cell that holds each",
    "linear": "by linear interpolation",
    "average": "by averaging",
}
INTERPOLATION = {"linear": "linearly", "nearest": "from the nearest value"}
STATISTICS = {"mean": "means", "sum": "sums", "min": "minima", "max": "maxima"}
PERIODS = {"hour": "hourly", "season": "seasonal", "water_year": "water-year"}
MONTHS = ("January", "February", "March", "April", "May", "June", "July")
MONTHS_BY_NUMBER = dict(enumerate((*MONTHS, "August", "September", "October", "November", "December"), 1))


def write_methods(context: ReportContext, version: str) -> str:
    """Write the methods paragraph of a study, for its author to adapt."""
    sentences = [
        _opening(context, version),
        *_by_target(context),
        _periods(context),
        _leads(context),
        _points(context),
        _ranking(context),
        _members(context),
        *_ties(context),
        _equivalence(context) if context.has_numbers else _chance(context),
        _transforms_by_site(context) if context.is_combined else _transform(context),
        *_fits(context),
        _checks(context),
        _rivals(context.plot_data.rivals),
        *_calibration(context),
    ]
    return " ".join(filter(None, sentences)).replace(") (", "; ")


def _calibration(context: ReportContext) -> list[str]:
    summary, sentences = context.summary, []
    if any(row["status"] != "too_few_runs" for row in summary.get("estimates", ())):
        sentences.append(
            "We estimated the parameters by least squares on a Gaussian-process emulator of the leading simulations' "
            f"errors. Their {context.level} intervals allow for dependent errors, and for the emulator's own."
        )
    if "blend" in summary:
        sentences.append(
            f"We blended the best {len(summary['blend']['weights'])} simulations by least squares, with non-negative "
            "weights that sum to one, and judged the blend by cross-validation over five contiguous folds."
        )
    return sentences


def _cited(name: str) -> str:
    return f" ({SOURCES[name]})" if name in SOURCES else ""


def _opening(context: ReportContext, version: str) -> str:
    references = context.scored - context.ranked
    named = listed(context.names[context.ranked : context.scored]) if references else ""
    also = f" We also scored {counted(references, 'reference')} ({named}), which we did not rank, "
    also += "but compared with the best simulation by the test of ties."
    return (
        f"Using simverdict {version}, we compared {counted(context.ranked, 'simulation')} with "
        f"{'; and with '.join(map(_observations, context.plot_data.targets))}.{also if references else ''}"
    )


def _observations(target: TargetData) -> str:
    name, units = telling_name(target.name or target.variable, target.units), target.units
    what = bracketed(
        f"observations{f' of {name}' if name else ''}",
        f"in {units}" if units not in (None, "1") else None,
        target.source and f"from {target.source}",
    )
    where = f" at {counted(target.sites, 'site')}" if target.sites else ""
    when = f" between {target.span[0]} and {target.span[1]}" if target.span else ""
    how = {"paired": "point by point", "distribution": "as distributions"}.get(target.compare, f"as {target.compare}")
    return f"{count(target.points)} {what}{where}{when}, {how}"


def _by_target(context: ReportContext) -> list[str]:
    """Return sentences on how the targets were prepared, saying once what was done to all."""
    steps = {each.name: _preparation(each) for each in context.plot_data.targets}
    common = [step for step in next(iter(steps.values())) if all(step in own for own in steps.values())]
    sentences = [f"{step[0].upper()}{step[1:]}." for step in common]
    return sentences + [f"For {name}, {step}." for name, own in steps.items() for step in own if step not in common]


def _preparation(target: TargetData) -> list[str]:
    settings, steps = target.settings, []
    if settings["align"] == "position":
        steps.append("grids were matched by row and column, whatever their coordinates")
    if method := settings["regrid"]:
        steps.append(f"any simulation on another grid or mesh was taken to the observed places {REGRIDDING[method]}")
    if method := settings["interpolate"]:
        steps.append(
            f"simulations were interpolated {INTERPOLATION[method]} to the observed points, never beyond their ends"
        )
    if target.derivations:
        steps.append(f"we derived {', and then '.join(target.derivations)} from observations and simulations alike")
    statistics = STATISTICS[target.statistic]
    if settings["aggregate"] == "observed":
        steps.append("simulations were taken over the interval that each observation covers")
    elif settings["aggregate"]:
        period = CalendarPeriod.named(settings["aggregate"], settings["months"])
        start = f" from {MONTHS_BY_NUMBER[period.first_month]}" if period.first_month != 1 else ""
        taken = f"{PERIODS.get(period.name) or ADJECTIVE[period.step]} {statistics}{start}"
        steps.append(f"values were taken as {taken}, a partly covered {period.noun} counting as missing")
    if span := settings["anomaly"]:
        mean = "mean of each calendar month" if target.anomalies_by_month else "mean"
        steps.append(f"each series had its own {mean} from {span[0]} to {span[1]} subtracted")
    if span := settings["period"]:
        steps.append(f"the comparison was limited to the period from {span[0]} to {span[1]}")
    if months := settings["months"]:
        steps.append(f"only values in {listed([MONTHS_BY_NUMBER[month] for month in months], 12)} were compared")
    for side, fill in target.fills.items():
        steps.append(f"missing values of the {side} were taken as {listed(list(map(briefly, fill)))}")
    if target.event:
        steps.append(f"an event was {target.event}")
    if width := target.neighbourhood:
        steps.append(f"the fractions skill score was taken over squares of {width} by {width} cells inside the grid")
    if target.masked:
        steps.append(f"a mask excluded {counted(target.masked, 'observed value')}")
    if target.has_error_bars:
        steps.append("the observations' stated uncertainty was taken as one standard deviation")
    if target.weights:
        steps.append(f"points were weighted by {target.weights}")
    if settings["combine"] == "pooled":
        steps.append("any sites were pooled into one sample")
    return steps


def _periods(context: ReportContext) -> str:
    if not context.plot_data.periods:
        return ""

    def spans(period: str) -> str:
        own = {each.name: each.periods[period] for each in context.plot_data.targets if period in each.periods}
        apart = len(set(own.values())) > 1
        return "; ".join(dict.fromkeys(f"{span} for {name}" if apart else span for name, span in own.items()))

    names = [context.summary["rank_on"], *(each.name for each in context.plot_data.periods)]
    ranks, *others = (bracketed(name, spans(name)) for name in names)
    return f"The ranking rests on the period named {ranks}, and we scored {listed(others)} apart."


def _leads(context: ReportContext) -> str:
    if (leads := context.plot_data.leads) is None:
        return ""
    text = "Forecasts were compared with the observations at their valid times"
    if leads.leads.size == 1:
        return f"{text}, at a lead of {leads.span}."
    return (
        f"{text}, at each of {leads.leads.size} leads ({leads.span}), over which the counts of observations are "
        "summed. Leads counted equally, and shared their blocks of valid times, to allow for the overlap of forecasts."
    )


def _points(context: ReportContext) -> str:
    account, status = context.summary["account"], context.ranking["status"]
    text = "All simulations were scored against the same observations" if context.ranked > 1 else ""
    if lost := account["lacked by most runs"] + account["not shared"]:
        text = f"{text}, leaving out" if text else "We left out"
        text += f" {count(lost)} that one or more {'of them' if context.ranked > 1 else 'simulations'} lacked"
    reasons = {
        "incomplete": f"for lacking {'sites, targets or ' * context.is_combined}points that the others had",
        "failed": "as unusable",
        "missing": "for having no output",
    }
    aside = [f"{count(total)} {why}" for kind, why in reasons.items() if (total := (status == kind).sum())]
    further = f"Of the further runs supplied, we set aside {listed(aside)}." if aside else ""
    sites = sum(each["period"] in ("", context.summary["rank_on"]) for each in context.summary["left_out"])
    unscored = f"We left out {counted(sites, 'further record')} that could not be scored." if sites else ""
    return " ".join(filter(None, [text and f"{text}.", further, unscored]))


def _combined_ranking(context: ReportContext) -> str:
    targets, measure = context.plot_data.targets, context.plot_data.measure
    counts = ["sites counting equally"] if context.summary["sites"] else []
    if len(targets) > 1:
        weights = [f"{briefly(each.settings['weight'])} for {each.name}" for each in targets]
        equal = len({each.settings["weight"] for each in targets}) == 1
        counts.append("targets counting equally" if equal else f"weights of {listed(weights, len(weights))}")
    scales = "".join(
        f" Scores{each.name and f' of {each.name}'} were taken on the {SCALE_NAMES[each.settings['transform']]} scale."
        for each in targets
        if each.score_is_transformed and each.settings["transform"] in SCALE_NAMES
    )
    subject = "simulations were ranked" if context.ranked > 1 else "the simulation was scored"
    weighting = f", with {listed(counts)}" if counts else ""
    return (
        f"Each record was scored by itself, and {subject} by {measure.title}{_cited(measure.name)}{weighting}.{scales}"
    )


def _ranking(context: ReportContext) -> str:
    if context.is_combined:
        return _combined_ranking(context)
    method = context.site.method
    scale = f", on the {context.scale}" if method.score_is_transformed else ""
    if method.transform.name != "none" and not method.score_is_transformed:
        scale = ", on untransformed values"
    subject = "Simulations were ranked" if context.ranked > 1 else "The simulation was scored"
    own = f", a measure of our own of which {method.rank_by.best}er is better" if method.rank_by.own else ""
    return f"{subject} by {method.rank_by.title}{_cited(method.rank_by.name)}{own}{scale}."


def _members(context: ReportContext) -> str:
    if context.most_members == 1:
        return ""
    counts = context.column("members")[: context.ranked]
    sizes = " to ".join(dict.fromkeys(count(int(end(counts))) for end in (np.nanmin, np.nanmax)))
    hows = {
        "paired": "measures but the CRPS were averaged over members, and fits and checks were of their mean",
        "distribution": "each simulation's members were pooled into one distribution",
        "events": "measures but the Brier score were averaged over members",
        "classes": "measures were averaged over members",
    }
    found = [
        capitalised(f"{_only_for(context, own)}{how}.")
        for kind, how in hows.items()
        if (own := [each for each in context.plot_data.targets if each.compare == kind])
    ]
    ties = "The test of ties allowed for the variation between members."
    return " ".join([f"Simulations had {sizes} members.", *found, ties])


def _only_for(context: ReportContext, targets: list[TargetData]) -> str:
    """The start of a sentence that may not hold for every target."""
    return (
        "" if len(targets) == len(context.plot_data.targets) else f"for {listed([each.name for each in targets], 9)}, "
    )


def _ties(context: ReportContext) -> list[str]:
    if context.ranked == 1:
        return []
    seed = context.target.settings["seed"]
    own = "" if context.summary["compare"] == "paired" else " and for a simulated distribution's own sampling error"
    sentences = [
        "Each simulation's gap to the best was tested against a standard error from the influence of blocks of "
        f"neighbouring points, allowing for the estimated correlation between blocks{own}.",
        f"The critical value, simulated with seed {seed}, allows for having selected the best, so "
        f"that a truly best simulation stays among the tied ones with a nominal probability of {context.level}.",
    ]
    if len(context.summary["sites"]) > 1:
        sentences.insert(
            1,
            "Blocks were shared between sites, to allow for correlation between them; the test is for these sites.",
        )
    measure = context.plot_data.measure
    if measure.name in ("csi", "f1", "ets", "fss") and not measure.own:
        sentences.append("Standard errors were enlarged the more, the fewer blocks held the observed events.")
    if measure.proportional:
        sentences.append(
            "A simulation did not count as tied if its errors were many times those of the best, or if a lower "
            f"{context.level} confidence bound on its error exceeded the upper bound for the best."
        )
    if measure.power and not measure.rescales:
        sentences.append("Nor did one that was still behind with the errors of its worst blocks capped.")
    sentences.append(
        "Where the best simulation's score was much less certain than that of another tied one, the rest were also "
        "tested against that one, at a fifth of the risk."
    )
    if not context.summary["enough_data"]:
        sentences.append("The data held too few independent blocks for this test to separate close simulations.")
    return sentences


def _equivalence(context: ReportContext) -> str:
    margin = " ".join(filter(None, ["±" + number(context.site.margin), context.units]))
    if context.is_combined and any(each.settings["margin"] for each in context.plot_data.targets):
        margin = "the margin for its target"
    elif context.is_combined:
        floor = ", but at least the uncertainty" * any(each.has_error_bars for each in context.plot_data.targets)
        margin = (
            f"each record's margin ({DEFAULT_MARGIN} observed SD or, if less, {MARGIN_OF_MEAN:.0%} of a mean that has "
            f"a true zero{floor})"
        )
    text = (
        f"Equivalence with the observations was assessed by two one-sided tests (Schuirmann 1987) at the "
        f"{briefly(100 - 100 * context.summary['confidence'])}% level, of a mean within {margin} and of the ratio of "
        "standard deviations within 0.8 to 1.25."
    )
    if context.ranked > 1 and context.summary["held_out_score"] is not None:
        text += " The best simulation also had to pass on five contiguous folds, each held out from picking a leader."
    if baseline := context.summary["baseline"]:
        hardest = "whichever of the observed mean, local means and seasonal cycle was hardest to beat in each record"
        if context.plot_data.leads and "persistence" in context.plot_data.leads.against:
            hardest = hardest.replace("of the", "of persistence (the last observation at the start), the")
        against = hardest if context.is_combined else baseline_in_words(baseline)
        text += f" Skill was judged by squared error against {against}, and tested one-sided on the same blocks"
        text += ", with the risk shared among the tied simulations." if context.ranked > 1 else "."
    return text


def _chance(context: ReportContext) -> str:
    text = (
        "Agreement beyond chance was tested by Cohen's kappa (Cohen 1960), with a standard error from the same blocks "
        "and the risk shared among the tied simulations."
    )
    if context.summary["baseline"] == "chance":
        return text
    return f"{text} Brier skill was judged against the observed frequency: overall, by place or by month, if harder."


def _transforms_by_site(context: ReportContext) -> str:
    totals = sum((Counter(each.transforms) for each in context.plot_data.targets), Counter[str]())
    scales = [
        f"on the {SCALE_NAMES[name]} scale for {count(total)}" for name, total in totals.items() if name != "none"
    ]
    return f"Of the {count(totals.total())} records, fits and checks were made {listed(scales)}." if scales else ""


def _transform(context: ReportContext) -> str:
    transform = context.site.method.transform
    if transform.name == "none":
        return ""
    power = f" (λ = {briefly(transform.power)}; {SOURCES[transform.name]})" if transform.name in SOURCES else ""
    why = ", as the observations were skewed" if context.target.settings["transform"] == "auto" else ""
    tangent = f"; below the smallest positive observation ({number(transform.floor)}) the transform continued linearly"
    return (
        f"{'Fits and checks' if context.paired else 'Checks'} were made on the {context.scale}{power}{why}"
        f"{'' if transform.name == 'yeojohnson' else tangent}."
    )


def _fits(context: ReportContext) -> list[str]:
    by_prior: dict[str, list[TargetData]] = {}
    for target in (each for each in context.plot_data.targets if each.compare == "paired"):
        priors = [
            f"the {term} (mean {briefly(prior[0])}, SD {briefly(prior[1])})"
            for term, prior in (target.settings["prior"] or {}).items()
            if prior
        ]
        by_prior.setdefault(f"a normal prior on {' and on '.join(priors)}" if priors else "a flat prior", []).append(
            target
        )
    sentences = [
        f"{_only_for(context, targets)}the observations were regressed on {'each' if context.ranked > 1 else 'the'} "
        "simulation by least squares, by maximum likelihood with profile intervals, by Bayesian inference with "
        f"{prior}, and with standard errors that are robust to dependence and unequal variance."
        for prior, targets in by_prior.items()
    ]
    if weighted := [each for each in context.plot_data.targets if each.settings["variance"]]:
        sentences.append(
            f"{_only_for(context, weighted)}the fits were weighted by an error variance that was itself fitted to the "
            "simulated values."
        )
    return list(map(capitalised, sentences))


def _checks(context: ReportContext) -> str:
    made = dict(zip(CHECKS, (context.plot_data.statuses != STATUSES.index("unchecked")).any(axis=0), strict=True))
    described = {
        "representativeness": "coverage of the observed range",
        "features": "bounds and tails",
        "linearity": "linearity (RESET; Ramsey 1969)",
        "independence": "correlation between neighbours",
        "equal_variance": "equal variance (Breusch and Pagan 1979)",
        "normality": "normality",
        "influence": "influential points (Cook 1977)",
    }
    checks = [text for name, text in described.items() if made[name]]
    if not checks:
        return ""
    return f"We checked {listed(checks, len(checks))}; no check altered a rank or removed a point."


def _rivals(comparisons: int) -> str:
    if not comparisons:
        return ""
    rivals = f"each of {comparisons} near rivals" if comparisons > 1 else "a near rival"
    unadjusted = ", without adjustment for multiple comparisons" * (comparisons > 1)
    return (
        f"The best simulation was tested against {rivals} by encompassing tests (Davidson and MacKinnon 1993) "
        f"with robust errors, in a regression on both{unadjusted}."
    )
