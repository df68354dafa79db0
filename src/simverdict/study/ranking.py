"""The settings of a study that ranks simulations."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from simverdict.data.options import Options, Text, Texts, as_list
from simverdict.data.user_code import file_of
from simverdict.errors import IdleSetting, StudyError
from simverdict.prepare.settings import Preparation
from simverdict.readers.source import TABLE_KEYS, Fill, Source, TableSource, table_path
from simverdict.study.analysis import Analysis, of_each_target
from simverdict.study.base import Study
from simverdict.study.discover import find_files, printable
from simverdict.study.messages import validated
from simverdict.study.simulate import Simulate
from simverdict.study.wildcards import Pattern

# The sources, which have keys of their own, and what bears only on the steps after the evaluation.
NOT_OF_EVALUATION = {
    *("observed", "simulations", "references", "variable", "key", "results", "cache", "batch_size", "parameters"),
    *(
        "confidence",
        "margin",
        "space",
        "blend",
        "min_coverage",
        "prior",
        "validity",
        "seed",
        "weight",
        "rank_on",
        "leads",
        "site_coordinates",
        "replicates",
        "function_timeout",
    ),
}
FROM_SIMULATE = ("simulations", "parameters", "replicates")

Result = TypeVar("Result")
AnySource = TypeVar("AnySource", bound=Source)


class Interval(Options):
    """The two columns that hold a run's interval, and its level."""

    lower: Text
    upper: Text
    level: float = Field(0.95, gt=0, lt=1)

    @model_validator(mode="after")
    def _ends_differ(self) -> Self:
        if self.lower == self.upper:
            raise ValueError(f"`lower` and `upper` are both `{self.lower}`. Name the two ends of the interval.")
        return self


class ErrorBars(Options):
    """The column that holds the observations' SD, or its inverse."""

    variable: Text
    inverse: bool = False


def _as_error_bars(value: Any) -> Any:
    """A number, a percentage, or else the name of a column."""
    if isinstance(value, dict | ErrorBars) or value is None:
        return ErrorBars.model_validate(value) if isinstance(value, dict) else value
    if isinstance(value, bool):
        raise ValueError("It must be a number, or the name of a column or variable.")
    relative = isinstance(value, str) and value.endswith("%")
    try:
        number = float(value[:-1] if relative else value)
    except (TypeError, ValueError):
        return ErrorBars(variable=value)
    if not 0 < number < math.inf:
        raise ValueError(f"It is {value}, but an SD must be above zero.")
    return f"{number:.15g}%" if relative else number


class ObservedSource(Source):
    """A source of observations."""

    uncertainty: Annotated[float | str | ErrorBars | None, BeforeValidator(_as_error_bars)] = Field(
        None,
        description="Of `observed`: [one SD](members.md#error-bars), as a number, `5%`, a column or variable, or "
        "`{variable: weight, inverse: true}`.",
    )


class RunSource(Source):
    """A source of simulations."""

    with_file_name: bool = Field(
        False, description="With `columns` or `by`: name runs `file/column`, where several files repeat the names."
    )

    done: Text | None = Field(
        None,
        min_length=1,
        description="A file that must exist beside a run's files, such as `DONE` or `{run}.ok`. Until it does, the run "
        "is [not read](reruns.md).",
    )
    member: Text | None = Field(
        None, description="The column or dimension whose values are a run's [members](members.md)."
    )
    interval: Interval | None = Field(
        None, description="A run's [interval](members.md#intervals): `{lower: COLUMN, upper: COLUMN, level: 0.95}`."
    )

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.interval and (self.columns or self.rows or self.site_columns):
            raise ValueError(
                "`interval` names two columns, so it does not go with `columns`, `rows` or `site_columns`."
            )
        if self.member and self.rows:
            raise ValueError(
                "`member` does not go with `rows`. List the rows' seeds in the study's `parameters` table."
            )
        return self

    @property
    def holds_many(self) -> bool:
        """Whether one file holds many runs."""
        return bool(self.columns or self.by or self.rows)


def _as_source(value: Any) -> Any:
    return {"path": str(value)} if isinstance(value, str | Path) else value


RunSources = Annotated[
    list[Annotated[RunSource, BeforeValidator(_as_source)]], BeforeValidator(as_list), Field(min_length=1)
]
Observed = Annotated[ObservedSource, BeforeValidator(_as_source)]


class _Settings(Study, Analysis):
    kind: Literal["ranking"] = Field("ranking", description="Or `point_pattern`, `likelihood`.")
    references: RunSources | None = Field(
        None, description="Like `simulations`: scored and shown, but not ranked (a starting surface, an old model)."
    )
    variable: Text | None = Field(None, description="`variable` for every source that has none of its own.")
    key: Texts | None = Field(None, description="`key` for every source that has none of its own.")
    fill: Fill = Field(None, description="`fill` for the observations and every run that has none of its own.")
    parameters: Annotated[TableSource | Text | None, TABLE_KEYS] = Field(
        None,
        description="A table with a row per simulation, its first column the name. Or a pattern with `{run}`: "
        "[a file for each run](reruns.md).",
    )
    batch_size: Literal["auto"] | PositiveInt = Field("auto", description="Simulation files per job.")
    function_timeout: float = Field(
        60,
        gt=0,
        le=1e6,
        description="Seconds after which a call of your own function counts as endless, plus 1 for each 10,000 values.",
    )

    @cached_property
    def parameter_files(self) -> dict[str, Path]:
        """The files of `parameters`, by the name of their run; or one table, under the empty name."""
        if (
            not isinstance(self.parameters, str)
            or "{run" not in self.parameters
            or self.locate(self.parameters).is_file()
        ):
            return {"": self.locate(table_path(self.parameters))} if self.parameters else {}
        return self._files_by("run", "parameters", Pattern(self.expand(self.parameters)), ())

    def _files_by(self, wildcard: str, setting: str, pattern: Pattern, excluded: Iterable[Path]) -> dict[str, Path]:
        if pattern.wildcards != [wildcard]:
            raise StudyError(f"`{setting}` takes no wildcard but `{{{wildcard}}}`, and `{pattern.text}` has another.")
        files: dict[str, Path] = {}
        for match in find_files(self, pattern.glob, excluded=excluded):
            if values := pattern.values_in(match.path):
                if (name := printable(values[wildcard])) in files:
                    raise StudyError(f"`{setting}`: {files[name]} and {match.path} are of the same {wildcard}.")
                files[name] = Path(match.path)
        if not files:
            raise StudyError(f"`{setting}`: no file matches `{pattern.text}`, looking from {self.folder}.")
        return files


class TargetSettings(_Settings):
    """One target, as a study of its own."""

    observed: Observed
    simulations: RunSources

    @model_validator(mode="after")
    def _settings_go_together(self) -> Self:
        if self.observed.columns or self.observed.by or self.observed.rows:
            raise ValueError(
                "`observed` is one sample, so it takes no `columns`, `by` or `rows`. Choose it with `variable` or "
                "`where`, or set `site_columns` if each column is a site."
            )
        banded = any(source.interval for source in self.sources)
        if banded and (
            changing := next((key for key in ("aggregate", "anomaly", "derive") if getattr(self, key)), None)
        ):
            raise ValueError(
                f"`interval` does not go with `{changing}`: the ends of an interval cannot be prepared as values are."
            )
        if banded and self.compare == "distribution":
            raise ValueError("`interval` is scored point by point, so it does not go with `compare: distribution`.")
        if self.rank_by == "interval_score" and not all(source.interval for source in self.simulations):
            raise ValueError("`rank_by: interval_score` needs an `interval` in each source of `simulations`.")
        return self

    @model_validator(mode="after")
    def _thresholds_go_together(self) -> Self:
        in_sources = any(source.threshold for source in (self.observed, *self.sources))
        if self.threshold and in_sources:
            raise ValueError("`threshold` is both at the top, for both sides, and in a source. Keep one of them.")
        if self.classes is True and (self.threshold or in_sources):
            raise ValueError("`threshold` makes events of amounts, so it does not go with `classes: true`.")
        if any(source.threshold and source.threshold.above_quantile for source in self.sources):
            raise ValueError("`above_quantile` is of the observations, so it belongs at the top or in `observed`.")
        if self.weights_source and self.weights_source.threshold:
            raise ValueError("`weights` takes no `threshold`.")
        return self

    @property
    def sources(self) -> list[RunSource]:
        """The sources of the simulations, and then those of the references."""
        return [*self.simulations, *(self.references or ())]

    def completed(self, source: AnySource) -> AnySource:
        """The source with the study's `variable` and `key` where it has none, and an absolute path."""
        # In a wide table the columns say which values to read.
        variable = source.variable or (None if source.columns or source.site_columns or source.rows else self.variable)
        return source.model_copy(
            update={
                **self._located(source),
                "variable": variable,
                "key": source.key or self.key,
                "fill": self.fill if source.fill is None else source.fill,
            }
        )

    def _located(self, source: Source) -> dict[str, str | None]:
        return {"path": str(self.locate(source.path)), "reader": source.reader and str(self.locate(source.reader))}

    def pattern(self, source: Source, sites: list[str] | None = None) -> Pattern:
        """Return a source's path as a pattern. The name of a file that exists is literal, whatever braces it holds."""
        path, literal = self.expand(source.path), self.locate(source.path).is_file()
        return Pattern(path.replace("{", "{{").replace("}", "}}") if literal else path, sites or (), self.replicates)

    @cached_property
    def observed_files(self) -> dict[str, Path]:
        """The files of the observations, by site; or one file, under the empty name."""
        pattern = self.pattern(self.observed)
        if not pattern.wildcards:
            return {"": self.locate(pattern.glob)}
        return self._files_by("site", "observed", pattern, self._other_inputs())

    @property
    def has_runs_by_site(self) -> bool:
        """Whether any source's path says which site a file is of."""
        return any("site" in self.pattern(source).wildcards for source in self.sources)

    @property
    def preparation(self) -> Preparation:
        """The settings that decide how both sides are prepared, with absolute paths."""
        files: dict[str, Any] = {"mask": self.mask and str(self.locate(self.mask))}
        if weights := self.weights_source:
            files["weights"] = weights.model_copy(update=self._located(weights))
        if self.own_derivations:
            files["derive"] = [
                {str(self.locate(name)) if ":" in name else name: given} for name, given in self.derivations
            ]
        return super().preparation.model_copy(update=files)

    @property
    def own_measures(self) -> list[str]:
        """The user's measures, each as `FILE.py:NAME` with an absolute path."""
        return [str(self.locate(spec)) for spec in self.measures or ()]

    @property
    def code_files(self) -> list[Path]:
        """The files that hold the user's own functions."""
        return sorted(self._code_by_setting())

    def _code_by_setting(self) -> dict[Path, str]:
        readers = [each.reader for each in (self.observed, self.weights_source, *self.sources) if each and each.reader]
        specs = {"reader": readers, "derive": self.own_derivations, "measures": self.measures or ()}
        return {file_of(str(self.locate(spec))): setting for setting, each in specs.items() for spec in each}

    def evaluation_settings(self) -> dict[str, Any]:
        """What decides a run's scores, with the files left to their digests. A setting counts unless it is listed."""
        weights = self.weights_source.model_dump(mode="json", exclude={"path"}) if self.weights_source else self.weights
        files: dict[str, Any] = {"mask": bool(self.mask), "weights": weights, "combine": self.combine == "pooled"}
        if self.regrid and isinstance(self.site_coordinates, TableSource):  # the runs are sampled where it says
            files["site_coordinates"] = self.site_coordinates.model_dump(mode="json", exclude={"path"})
        files["thresholds"] = [source.threshold.model_dump() for source in self.sources if source.threshold]
        return self.model_dump(mode="json", exclude=NOT_OF_EVALUATION) | files | {"by_site": self.has_runs_by_site}

    def inputs_by_setting(self) -> dict[Path, str]:
        """The files that are not simulations, and the setting that names each."""
        return self._other_inputs() | dict.fromkeys(self.observed_files.values(), "observed")

    def _other_inputs(self) -> dict[Path, str]:
        paths: dict[str, Any] = {
            "site_coordinates": self.site_coordinates,
            "periods": self.periods,
        }
        paths |= {"mask": self.mask, "weights": self.weights_source and self.weights_source.path}
        named = {
            self.locate(table_path(each)): key for key, each in paths.items() if isinstance(each, str | TableSource)
        }
        named |= dict.fromkeys(self.parameter_files.values(), "parameters")
        return named | self._code_by_setting()


class RankingStudy(_Settings):
    """The settings of a study that ranks simulations against one or more targets."""

    observed: Observed | None = Field(None, description="A path or a source. Every target needs it.")
    simulations: RunSources | None = Field(
        None, description="A pattern, a source, or a list of either. Every target needs it."
    )
    targets: dict[Text, Any] | None = Field(
        None,
        min_length=1,
        description="[Several quantities](scorecard.md#targets) to match: names to settings. The keys at the top are "
        "their defaults.",
    )
    simulate: Simulate | None = Field(
        None, description="[How to run your model](simulate.md) over `space`, in place of `simulations`."
    )

    @model_validator(mode="after")
    def _targets_are_whole(self) -> Self:
        if self.simulate:
            if not self.space:
                raise ValueError("`simulate` needs a `space`, which gives each parameter its limits.")
            if given := [key for key in FROM_SIMULATE if key in self.model_fields_set]:
                raise ValueError(f"`{given[0]}` follows from `simulate`, so leave it out.")
            self.simulate.check_names(self.space)
            # Not as set fields, so that the study is written down for its jobs as it was given.
            vars(self).update(parameters=self.simulate.parameters, replicates="off")
        self._checked_targets()
        return self

    def _checked_targets(self) -> dict[str, TargetSettings]:
        shared = {name: getattr(self, name) for name in self.model_fields_set - {"targets", "simulate"}}
        targets: dict[str, Any] = {
            name: {} if own in ("", None) else own for name, own in (self.targets or {"": {}}).items()
        }
        if self.simulate:
            shared |= {"parameters": self.parameters, "replicates": self.replicates}
            targets = {name: _with_output(self.simulate, own) for name, own in targets.items()}
        return of_each_target(TargetSettings, shared, targets)

    @property
    def simulating(self) -> Simulate:
        """The setting `simulate`, of a study that is known to have it."""
        assert self.simulate
        return self.simulate

    @property
    def simulations_folder(self) -> Path:
        """The folder in which `simulate` makes its runs."""
        return self.locate(self.simulating.folder)

    @property
    def outputs(self) -> list[str]:
        """The path of each target's `output`, within a simulation's folder."""
        start = self.simulating.source_of("*")["path"].removesuffix("*")
        return [each.simulations[0].path.removeprefix(start) for each in self.by_target.values()]

    @cached_property
    def by_target(self) -> dict[str, TargetSettings]:
        """Each target's own settings, by its name, which is empty in a study without `targets`."""
        return {name: each.at(self.folder, None, self._variables) for name, each in self._checked_targets().items()}

    def for_each_target(self, action: Callable[[str, TargetSettings], Result]) -> list[Result]:
        """Call `action` with each target's name and settings, and name the target in any error."""
        results = []
        for name, each in self.by_target.items():
            try:
                results.append(action(name, each))
            except StudyError as error:
                message = f"The target `{name}`: {error}" if name else str(error)
                if name and isinstance(error, IdleSetting) and error.setting in self.model_fields_set:
                    message += f" If it is meant for other targets, give this one `{error.setting}: off`."
                raise StudyError(message) from None
        return results

    def named_inputs(self) -> list[Path]:
        """Return every target's input files that are not simulations."""
        return [path for each in self.by_target.values() for path in each.inputs_by_setting()]

    def run_globs(self) -> list[str]:
        """Return the patterns that find the runs and references, with `*` for each wildcard."""
        return [each.pattern(source).glob for each in self.by_target.values() for source in each.sources]


def _with_output(simulate: Simulate, target: Any) -> Any:
    """Return a target's own settings with its `output`, or else that of `simulate`, as its `simulations`."""
    if not isinstance(target, dict):
        return target
    if "simulations" in target:
        raise StudyError("With `simulate`, a target names its file as `output`, and takes no `simulations`.")
    source = simulate.source_of(target.get("output") or simulate.output)
    try:
        validated(RunSource, source)
    except StudyError as error:
        raise StudyError(f"`output`: {error}") from None
    return {key: value for key, value in target.items() if key != "output"} | {"simulations": source}
