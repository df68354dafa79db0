"""The page of a ranking, from the verdict down to its provenance."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from markupsafe import Markup, escape

from simverdict.data.wording import count as counted
from simverdict.data.wording import listed
from simverdict.ranking.calibration.estimates import Estimate
from simverdict.ranking.calibration.parameter_axes import own_name
from simverdict.ranking.verdict.parameters import interval_words
from simverdict.regression.checks.judge import QUESTIONS
from simverdict.report.context import ReportContext, bracketed
from simverdict.report.explorer import explorer_data, plotting_library
from simverdict.report.figures import saving_figures
from simverdict.report.glossary import Glossary
from simverdict.report.group_table import group_table
from simverdict.report.listing import for_script, list_columns
from simverdict.report.methods import write_methods
from simverdict.report.packing import pack_json
from simverdict.report.page import fill_page
from simverdict.report.references import cited_in
from simverdict.study.ranking import RankingStudy, RunSource

ROWS, ROWS_IF_ALL, ROWS_WITHOUT_SCRIPT = 20, 30, 100  # of the ranking
CODE_WORDS = "|".join([*RankingStudy.model_fields, *RunSource.model_fields, "aic"])
SETTING, QUOTED = re.compile(rf"`((?:{CODE_WORDS})(?:: [^`]+)?)`"), re.compile("`([^`]+)`")
HYPHENATED = re.compile(r"(?<!\S)[^\s-]+-\S+")
LIBRARIES = ("python", "snakemake", "numpy", "scipy", "pandas", "matplotlib", "seaborn", "bokeh")


@dataclass(frozen=True)
class Provenance:
    """When a report was made, by which versions, and from which files."""

    made: str  # in UTC, as ISO 8601 spells it
    versions: dict[str, str]
    checksums: dict[str, str] = field(default_factory=dict)  # of the inputs that are not simulations, by path
    files: int = 0  # that were read
    left_out: dict[str, str] = field(default_factory=dict)  # files that a pattern matched, and why they are no runs


def ranking_page(context: ReportContext, provenance: Provenance, results: Path | None = None, cores: int = 1) -> str:
    """Return the report of a ranking as one HTML page, and save its figures under any `results`."""
    with saving_figures(context, results, cores) as figures:
        content = _content(context, provenance)
    return fill_page("ranking.html", figures=figures, **content)


def _content(context: ReportContext, provenance: Provenance) -> dict[str, Any]:
    """Return all that the page's template needs, apart from the figures."""
    columns, versions, total = list_columns(context), provenance.versions, len(context.names)
    methods = write_methods(context, versions["simverdict"])
    return dict(  # noqa: C408
        context=context,
        plot_data=context.plot_data,
        summary=context.summary,
        headline=_headline(context),
        standings=Counter(context.standing.tolist()),
        set_aside=_set_aside(context),
        left_out=_left_out(context),
        columns=columns,
        rows=sorted({*range(min(total, ROWS_WITHOUT_SCRIPT)), *range(context.ranked, context.scored)[:ROWS]}),
        first_page=total if total <= ROWS_IF_ALL else ROWS,
        listing=pack_json(for_script(context, columns)),
        group_table=group_table(context),
        pack_json=pack_json,
        explorer=explorer_data(context),
        plotting_library=plotting_library,
        glossary=Glossary(context),
        questions=QUESTIONS,
        methods=methods,
        references=cited_in(methods),
        settings=context.settings,
        settings_shown=_settings(context.settings),
        made=f"{provenance.made[:16].replace('T', ' ')} UTC",
        version=bracketed(versions["simverdict"], f"code {versions['code'][:12]}" if "code" in versions else None),
        libraries=", ".join(f"{name} {versions[name]}" for name in LIBRARIES if name in versions),
        checksums=[("/".join(PurePath(path).parts[-2:]), digest) for path, digest in provenance.checksums.items()],
        files=provenance.files,
        files_left_out=[(PurePath(path).name, why) for path, why in provenance.left_out.items()],
        listed=listed,
        by_parameter={
            own_name(name): each for key in ("parameters", "choices") for name, each in context.summary[key].items()
        },
        interval_words=lambda row: interval_words(Estimate(**row)),
        subject=_subject(context),
        message=partial(typeset, code=QUOTED),
        statement=partial(typeset, code=SETTING),
    )


def typeset(text: str, code: re.Pattern[str]) -> Markup:
    """Set what `code` finds between backticks as code, and keep hyphenated names from breaking across lines.

    A statement names runs, so only its settings are code: other backticks may be part of a name.
    """
    pieces = [str(escape(piece)) for piece in code.split(text)]
    pieces[::2] = [HYPHENATED.sub(r'<span class="whole">\g<0></span>', piece) for piece in pieces[::2]]
    pieces[1::2] = [f'<code class="whole">{piece}</code>' for piece in pieces[1::2]]
    return Markup("".join(pieces))


def _subject(context: ReportContext) -> str:
    """What was observed, in a few words."""
    targets, sites = context.plot_data.targets, len(context.summary["sites"])
    what = listed([each.name for each in targets], 3) if targets[0].name else context.variable
    if context.is_combined and sites:
        return f"{what or 'observations'} at {counted(sites, 'site')}"
    source = PurePath(targets[0].source).name if len(targets) == 1 else ""
    return " in ".join(filter(None, [what, source])) or "observations"


def _headline(context: ReportContext) -> dict[str, str]:
    """Split the headline about its sentence on the best run, which is the page's heading."""
    before, leading, after = context.summary["headline"].partition(context.plot_data.leading)
    # A headline that was cut short for a name of very many words may lack that sentence.
    leading = (leading or context.plot_data.leading).removeprefix(context.summary["best"]).removesuffix(".")
    claim, bracket, score = leading.partition("(")
    return {"before": before if after else "", "claim": claim.strip(), "score": bracket + score, "after": after}


def _set_aside(context: ReportContext) -> list[tuple[str, str, list[str]]]:
    """Each status and reason with its runs, the commonest first."""
    groups: dict[tuple[str, str], list[str]] = {}
    rows = context.ranking.iloc[context.scored :]
    for name, status, reason in zip(*(rows[each].tolist() for each in ("simulation", "status", "reason")), strict=True):
        groups.setdefault((status, reason), []).append(name)
    return sorted(((*key, names) for key, names in groups.items()), key=lambda group: -len(group[2]))


def _left_out(context: ReportContext) -> dict[str, list[str]]:
    """Each reason with the sites and periods that it cost."""
    groups: dict[str, list[str]] = {}
    for each in context.summary["left_out"]:
        place = " at ".join(filter(None, (each["target"], each["site"])))
        groups.setdefault(each["reason"], []).append(" in ".join(filter(None, (place, each["period"]))))
    return groups


def _settings(settings: dict[str, Any]) -> dict[str, str]:
    return {name: _as_yaml(value) for name, value in settings.items() if value is not None and name != "kind"}


def _as_yaml(value: Any) -> str:
    if isinstance(value, dict):
        given = {name: each for name, each in value.items() if each is not None and each is not False}
        if list(given) == ["path"]:
            return str(given["path"])
        return "{" + ", ".join(f"{name}: {_as_yaml(each)}" for name, each in given.items()) + "}"
    if isinstance(value, list | tuple):
        return _as_yaml(value[0]) if len(value) == 1 else f"[{', '.join(map(_as_yaml, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
