"""The setting `simulate`: how to run the model, and how often."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, field_validator, model_validator

from simverdict.data.options import Options, Text, Texts
from simverdict.data.wording import listed, quote
from simverdict.errors import StudyError
from simverdict.study.messages import UNSET, did_you_mean
from simverdict.study.placeholders import names_in
from simverdict.study.space import Limits
from simverdict.study.wildcards import Pattern

PARAMETERS, MODEL = "parameters.csv", "model.json"  # in the folder of the simulations
LOG, OUTCOME = "simverdict.log", "simverdict.json"  # in each simulation's folder
RUN_NAME = r"run_[0-9]{4,9}"
OWN_NAMES = ("study", "run", "seed")  # which a command can use besides the parameters
MOST_MEMBERS = 1000
AMOUNTS = ("threads", "mem_mb", "runtime")


def _as_seeds(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if not re.fullmatch("[0-9]{1,9}", str(value)) or not 1 <= int(value) <= MOST_MEMBERS:
        raise ValueError(f"Give the number of seeds, from 1 to {MOST_MEMBERS:,}, or a list of them.")
    return list(range(1, int(value) + 1))


class Simulate(Options):
    """How simverdict runs a model."""

    command: Text = Field(
        min_length=1,
        description="Run by bash in the run's own folder, with each `{parameter}`, `{study}`, `{run}` and `{seed}` "
        "filled in.",
    )
    output: Text | dict[str, Any] | None = Field(
        None, description="A path or a source, within the run's folder. A target may have an `output` of its own."
    )
    runs: int = Field(ge=1, le=100_000, description="How many parameter sets to try in all. Raise it to go on.")
    at_once: int = Field(10, ge=1, le=1000, description="How many parameter sets make a round.")
    stop_early: bool = Field(True, description="Whether to stop once further runs cannot be told from the best.")
    templates: Texts | None = Field(None, description="Files to copy into each run's folder, filled in likewise.")
    members: Annotated[list[NonNegativeInt], BeforeValidator(_as_seeds)] = Field(
        [1], min_length=1, max_length=MOST_MEMBERS, description="How many seeds to run for each set, or a list of them."
    )
    resources: dict[str, int | Text] = Field(
        {},
        description="Snakemake's resources for one simulation, such as `threads` (1), `mem_mb` (2000) and `runtime` "
        "(60 minutes, or a little over `timeout`).",
    )
    timeout: float | None = Field(None, gt=0, le=1e8, description="Seconds after which a simulation has failed.")
    folder: Text = Field("simulations", min_length=1, description="Where the runs' folders are made.")

    @model_validator(mode="before")
    @classmethod
    def _empty_is_the_default(cls, given: Any) -> Any:
        return {key: at for key, at in given.items() if at not in UNSET} if isinstance(given, dict) else given

    @field_validator("members")
    @classmethod
    def _seeds_differ(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("It holds the same seed twice.")
        return seeds

    @field_validator("templates")
    @classmethod
    def _names_differ(cls, paths: list[str] | None) -> list[str] | None:
        names = [LOG, OUTCOME, *(PurePath(path).name for path in paths or ())]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"A run's folder would have two files named {repeated}. Rename one.")
        return paths

    @field_validator("resources")
    @classmethod
    def _amounts_are_numbers(cls, resources: dict[str, int | str]) -> dict[str, int | str]:
        found = {name: int(at) if re.fullmatch("[0-9]{1,12}", str(at)) else at for name, at in resources.items()}
        for name, amount in found.items():
            if not name.isidentifier() or name in ("mem", "mem_mib", "attempt"):
                raise ValueError(f"{quote(name)} is not allowed. Give names such as `mem_mb`, `runtime` and `threads`.")
            if name in AMOUNTS and (isinstance(amount, str) or amount < 1):
                unit = {"mem_mb": " of MB", "runtime": " of minutes"}.get(name, "")
                raise ValueError(f"`{name}` is {quote(str(amount))}, but should be a whole number{unit}, above 0.")
        return found

    @property
    def has_members(self) -> bool:
        """Whether each set is run with several seeds, each in a folder inside the run's."""
        return len(self.members) > 1

    @property
    def parameters(self) -> str:
        """The path of the table of all runs' parameters."""
        return str(PurePath(self.folder, PARAMETERS))

    def source_of(self, output: Any) -> dict[str, Any]:
        """Return an `output` as a source of `simulations`, which finds it in every run's folder."""
        source = {"path": str(output)} if isinstance(output, str | Path) else output
        if not (isinstance(source, Mapping) and isinstance(path := source.get("path"), str) and path):
            raise StudyError("`simulate` needs an `output`: the file that the command writes, such as `flow.csv`.")
        if path[0] in "/~$" or ".." in PurePath(path).parts:
            raise StudyError(f"`output` is {quote(path)}, but must be inside the run's folder, as `flow.csv` is.")
        allowed = {"run", "site"} if self.has_members else {"run", "site", "member"}
        if others := [name for name in Pattern(path).wildcards if name not in allowed]:
            raise StudyError(f"`output` cannot hold `{{{others[0]}}}`. Write `*` for a part of a name that varies.")
        if many := [key for key in ("columns", "by", "rows") if source.get(key)]:
            raise StudyError(f"`output` is of one run, so it takes no `{many[0]}`. Choose its values with `variable`.")
        member = f"seed_{{member,{'|'.join(map(str, self.members))}}}/" if self.has_members else ""
        return {**source, "path": f"{self.folder}/{{run}}/{member}{path}"}

    def check_names(self, space: Mapping[str, Limits]) -> None:
        """Stop if a parameter's name cannot stand in braces, or the command has a name there that is no parameter."""
        if any(sign in self.folder for sign in "{}*?["):
            raise StudyError("`simulate.folder` is one folder, so it takes no wildcard or bracket.")
        for name in space:
            if name in OWN_NAMES:
                raise StudyError(f"`space`: in a command, `{{{name}}}` has its own meaning. Rename the parameter.")
            if names_in(f"{{{name}}}") != [name]:
                raise StudyError(
                    f"`space`: {quote(name)} cannot stand in a command. Begin it with a letter, and use only letters, "
                    "digits, `_`, `.` and `-`."
                )
        known = [*space, *OWN_NAMES]
        if unknown := [name for name in names_in(self.command) if name not in known]:
            advice = did_you_mean(unknown[0], known) or f" The names are {listed(known, 12)}."
            raise StudyError(
                f"`simulate.command` has `{{{unknown[0]}}}`, which is not in `space`.{advice} If the braces are for "
                f"the shell, write `{{ {unknown[0]} }}`."
            )
