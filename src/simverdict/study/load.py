"""From a study file to checked settings, or to one clear message."""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from simverdict.errors import StudyError
from simverdict.study.base import Study
from simverdict.study.choice import LikelihoodStudy, PointPatternStudy
from simverdict.study.messages import did_you_mean, validated
from simverdict.study.ranking import RankingStudy

KINDS: dict[str, type[Study]] = {
    "ranking": RankingStudy,
    "point_pattern": PointPatternStudy,
    "likelihood": LikelihoodStudy,
}
MAX_STUDY_BYTES, MAX_ADDED_BY_ALIASES = 5_000_000, 200_000


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text: YAML would make `False` of the gas `NO`, and an octal number of gauge `01013500`."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._sizes: dict[int, int] = {}
        self._added = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Aliases of aliases grow by a factor at each line, so count the values and letters that they stand for."""
        alias = self.peek_event() if self.check_event(yaml.AliasEvent) else None
        node = super().compose_node(parent, index)
        if alias:
            self._added += self._sizes.get(id(node), 0)
            if self._added > MAX_ADDED_BY_ALIASES:
                problem = f"`*{alias.anchor}` and the like repeat over {MAX_ADDED_BY_ALIASES:,} characters, the limit"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=alias.start_mark)
        elif isinstance(node, yaml.ScalarNode):
            self._sizes[id(node)] = 1 + len(node.value)
        elif node:
            parts = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            self._sizes[id(node)] = 1 + sum(self._sizes.get(id(part), 0) for part in parts)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_study(path: Path, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read and check a study file, with `overrides` in place of its own settings."""
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise StudyError(f"{path} is not a study: it needs the lines `observed: FILE` and `simulations: PATTERN`.")
    try:
        return parse_study(content | dict(overrides or {}), path.parent, path)
    except StudyError as error:
        raise StudyError(f"{path}: {error}") from None


def parse_study(content: Mapping[str, Any], folder: Path, file: Path | None = None) -> Study:
    """Check the settings of a study whose paths are relative to `folder`."""
    kind = str(content.get("kind") or "ranking")
    if kind not in KINDS:
        raise StudyError(f"`kind` is `{kind}`, but must be one of {', '.join(KINDS)}.{did_you_mean(kind, KINDS)}")
    return validated(KINDS[kind], content).at(folder, file)


def read_yaml(path: Path) -> Any:
    """Return the content of a YAML file, with every value as text."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_STUDY_BYTES + 1)
        if len(content) > MAX_STUDY_BYTES:
            raise StudyError(f"{path} is over {MAX_STUDY_BYTES:,} bytes, the limit for a YAML file.")
        return yaml.load(content, _TextLoader)
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None
    except yaml.reader.ReaderError:
        raise StudyError(f"{path} is not text in UTF-8 or UTF-16. Save it again with the UTF-8 encoding.") from None
    except yaml.MarkedYAMLError as error:
        raise StudyError(_syntax_message(path, error)) from None
    except RecursionError:
        raise StudyError(f"{path} is nested too deeply.") from None


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
    cause = f"{error.context or ''} {error.problem}".strip()
    if re.search("undefined alias|scanning an alias", cause):
        cause = "a value that starts with `*` must be in quotes, as in '*.csv'"
    elif error.problem_mark and re.search(r"\{\w+\}", error.problem_mark.get_snippet() or ""):
        cause += ". If that is a path with wildcards, put it in quotes, as in '{run}/flow.csv'"
    elif "'\\t'" in cause:
        cause = "YAML allows no tabs; use spaces"
    elif "escape" in cause:
        cause = "a backslash in double quotes is an escape; write paths with `/`"
    return f"{path}{line}: {cause}."
