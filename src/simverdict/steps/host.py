"""A study inside a user's workflow: how rules spell its files, and which of those the user's rules make."""

import atexit
import os
import re
import sys
from contextlib import suppress
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any

from simverdict.cache.build import BuildFolder
from simverdict.cache.digests import sidecars
from simverdict.errors import StudyError
from simverdict.steps.kinds import action_for
from simverdict.study.base import Study
from simverdict.study.discover import printable
from simverdict.study.load import parse_study
from simverdict.study.model import files_of_model
from simverdict.study.ranking import RankingStudy

# Snakemake's DAG grows slow beyond this. The plan's own list of the runs has them all.
MOST_FILES_NAMED = 3000
HOW_TO_LIST = 'List what your rules make in the module\'s config, as in `"inputs": expand("runs/{i}.csv", i=range(12))`'


def as_rules_spell_it(path: Path) -> str:
    """Return a path relative to the working directory if it is inside, since Snakemake matches files by spelling."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


class Host:
    """The workflow around a study. `listed` is the module's `inputs`: files that the host's rules make first."""

    def __init__(self, workflow: Any, study: Study, listed: Any) -> None:
        self._workflow, self._paths = workflow, workflow.modifier.path_modifier
        self._listed = [listed] if isinstance(listed, str | Path) else listed
        if listed is not None and not (
            isinstance(self._listed, list | tuple) and all(isinstance(each, str | Path) for each in self._listed)
        ):
            raise StudyError("`inputs` is a list of the files that your own rules make.")
        self.study = self._under_prefix(study)
        if {"{", "}"} & set(f"{self.study.results_folder}{self.study.cache_folder}"):
            raise StudyError("Snakemake takes braces in the results path for wildcards. Use `simverdict run`.")

    def spelled(self, path: Path | str) -> str:
        """Return a file as the host's rules know it: in the default storage, if any, and without a prefix."""
        from snakemake.io import flag
        from snakemake.path_modifier import PATH_MODIFIER_FLAG

        text = as_rules_spell_it(path) if isinstance(path, Path) else path
        return flag(self._paths.apply_default_storage(text), PATH_MODIFIER_FLAG)

    def made(self) -> list[str]:
        """Return the files that the host's rules make for the study."""
        paths: list[Path | str] = [*map(str, self._listed or ()), *filter(self._maker_of, self._named_files)]
        return list(dict.fromkeys(map(self._as_input, paths)))

    def inputs(self, *, runs: bool) -> list[str]:
        """Return what the host makes for the study, and the study's other files."""
        from snakemake.io import ancient

        files = [*self._named_files, *(self._run_files if runs and not self._simulating else ())][:MOST_FILES_NAMED]
        files += [Path(each) for path in files for each in sidecars(str(path))]
        # Their content decides whether the results are current, and not their dates.
        others = [ancient(self._as_input(path)) for path in files if _can_be_named(path) and not self._maker_of(path)]
        return list(dict.fromkeys([*self.made(), *others]))

    @cached_property
    def makes_named_inputs(self) -> bool:
        """Whether a rule of the host makes the observations, or another file that the study names."""
        return any(map(self._maker_of, self._named_files))

    def refuse_unlisted_runs(self) -> None:
        """Stop if the host's rules make runs and `inputs` is not given, since the plan would not wait for them."""
        if self._listed is not None or not self._rules:
            return
        paths = dict.fromkeys(each for path in self._run_files[:MOST_FILES_NAMED] for each in (path, path.parent))
        makers = [*filter(None, map(self._maker_of, paths)), *filter(self._fits_a_pattern, self._rules)]
        if makers:
            raise StudyError(
                f"Your rule `{makers[0].name}` can make runs of this study, and the ranking would not wait for them. "
                f'{HOW_TO_LIST}, or give `"inputs": []` to rank only what is there.'
            )

    def watch_for_late_runs(self, build: BuildFolder) -> None:
        """Fail the command at its end if the host's jobs wrote runs, without declaring them, after the plan."""
        if self._rules:
            atexit.register(self._fail_if_late, build, _times_changed(self._run_files))

    def _fail_if_late(self, build: BuildFolder, before: dict[Path, int]) -> None:
        if not (build.is_published and any(job.rule in self._rules for job in self._workflow.dag.finished_jobs)):
            return
        planned = build.listed_at
        now = _times_changed(self._list_run_files())
        if late := [path for path, changed in now.items() if changed != before.get(path) and changed > planned]:
            print(
                f"simverdict: The results are out of date, since {as_rules_spell_it(late[0])} was written after the "
                f"runs were listed. Run the command again. {HOW_TO_LIST}, and the ranking will wait for them.",
                file=sys.stderr,
                flush=True,
            )
            os._exit(2)  # a module has no `onsuccess`, and `sys.exit` has no effect here

    def _as_input(self, path: Path | str) -> str:
        """Jobs read it in place, and this lets a storage plugin link to it where it would copy."""
        from snakemake.io import flag
        from snakemake.io.flags.access_patterns import STORE_KEY, AccessPattern

        return flag(self.spelled(path), STORE_KEY, AccessPattern.SEQUENTIAL)

    def _under_prefix(self, study: Study) -> Study:
        """A module's `prefix` moves the results, unless they are under it already."""
        results = as_rules_spell_it(study.results_folder)
        moved = self._paths.replace_prefix(f"{results}/", "output")
        if moved.endswith(f"{results}/") and f"{results}/".startswith(moved.removesuffix(f"{results}/")):
            return study
        return parse_study(
            study.model_dump(exclude_unset=True) | {"results": str(Path(moved).absolute())}, study.folder, study.file
        )

    @cached_property
    def _rules(self) -> list[Any]:
        """The host's own rules that make files. Ask only once the whole Snakefile is read."""
        return [rule for rule in self._workflow.rules if rule.output and "simverdict.steps" not in str(rule.shellcmd)]

    @cached_property
    def _named_files(self) -> list[Path]:
        files = [self.study.file] if self.study.file else []
        with suppress(StudyError):  # a pattern whose files are yet to be made
            files += self.study.named_inputs()
        if study := self._simulating:  # its simulations and their table are made on the way, and so are no inputs
            files = [path for path in files if path not in study.parameter_files.values()] + files_of_model(study)
        return [Path(os.path.normpath(path)) for path in files]

    @property
    def _simulating(self) -> RankingStudy | None:
        return self.study if isinstance(self.study, RankingStudy) and self.study.simulate else None

    @cached_property
    def _run_files(self) -> list[Path]:
        return self._list_run_files()

    def _list_run_files(self) -> list[Path]:
        with suppress(StudyError):
            return [Path(os.path.normpath(path)) for path in action_for(self.study, "run_files")(self.study)]
        return []

    def _maker_of(self, path: Path) -> Any:
        return next((rule for rule in self._rules if rule.is_producer(self.spelled(path))), None)

    def _fits_a_pattern(self, rule: Any) -> bool:
        """Whether the study would take an output of the rule for a run, with a digit for each wildcard."""
        examples = [Path(re.sub(r"\{(?:[^{}]|\{[^{}]*\})*\}", "0", output)).absolute() for output in rule.output]
        return any(
            len(example.parts) == len(glob.parts) and fnmatch(str(example), str(glob))
            for glob in (Path(os.path.normpath(self.study.locate(each))) for each in self.study.run_globs())
            for example in examples
            if example not in self._named_files
        )


def _can_be_named(path: Path) -> bool:
    """Snakemake takes braces for wildcards, and stops at an input that is missing."""
    return path.exists() and not {"{", "}"} & set(str(path)) and printable(str(path)) == str(path)


def _times_changed(paths: list[Path]) -> dict[Path, int]:
    return {path: path.stat().st_ctime_ns for path in paths if path.exists()}
