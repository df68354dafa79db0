"""What every kind of study has: a home folder, a place for its results, and a seed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr

from simverdict.data.options import Options, Text
from simverdict.storage import CACHE_NAMES, real
from simverdict.study.variables import expanded, variables_in


class Seeded(Options):
    """Settings with a seed for random draws."""

    seed: int = Field(1, ge=0, description="Seed of every random draw. The same data and seed give the same result.")


class Study(Seeded):
    """The settings that every kind of study has, and the folder that its paths start from."""

    kind: str
    results: Text = Field("results", min_length=1, description="Folder for the results. `--out` overrides it.")
    cache: Text | None = Field(
        None,
        min_length=1,
        description="Where to make the folder `simverdict-cache`. Unless given, the cache is `.cache` in the results.",
    )
    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = PrivateAttr(None)
    _variables: Mapping[str, str] | None = PrivateAttr(None)

    def at(self, folder: Path, file: Path | None = None, variables: Mapping[str, str] | None = None) -> Self:
        """Return the same study, with its paths relative to `folder`, and `variables` in place of the environment."""
        moved = self.model_copy()
        moved._folder, moved._file = folder.absolute(), file and real(file.parent) / file.name
        moved._variables = variables
        return moved

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that the settings name. A job is given these, since its node may have others."""
        # A command's variables, such as `$TMPDIR`, are those of the node that runs it.
        settings = self.model_dump_json(exclude_unset=True, exclude={"simulate": {"command"}})
        return variables_in(settings, self._environment)

    @property
    def _environment(self) -> Mapping[str, str]:
        return os.environ if self._variables is None else self._variables

    def expand(self, path: str) -> str:
        """Return a path or pattern of the study file with each `$NAME` filled in."""
        return expanded(path, self._folder, self._environment) if "$" in path else path

    @property
    def folder(self) -> Path:
        """The folder that relative paths start from."""
        return self._folder

    @property
    def file(self) -> Path | None:
        """The study file, if the settings came from one."""
        return self._file

    def locate(self, path: str) -> Path:
        """Where a path of the study file points."""
        # `Path.expanduser` raises on `~name.csv`.
        return self._folder / os.path.expanduser(self.expand(path))  # noqa: PTH111

    def label(self, path: object) -> str:
        """A path as results spell it: relative to the study's folder where it is inside, so that can be moved."""
        return str(path).removeprefix(f"{self._folder}{os.sep}")

    @property
    def results_folder(self) -> Path:
        """The absolute path of the results, without links."""
        return real(self.locate(self.results))

    @property
    def cache_folder(self) -> Path:
        """The absolute path of the cache, without links."""
        return real(self.locate(self.cache) / CACHE_NAMES[1] if self.cache else self.results_folder / CACHE_NAMES[0])

    def named_inputs(self) -> list[Path]:
        """The input files that are not simulations, and so never match a pattern for them."""
        return []

    def run_globs(self) -> list[str]:
        """Return the patterns that find the runs, with `*` for each wildcard."""
        return []

    def settings(self) -> dict[str, Any]:
        """Every setting that can change a result."""
        return self.model_dump(mode="json", exclude={"results", "cache", "batch_size", "function_timeout"})
