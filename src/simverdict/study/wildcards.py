"""Patterns with wildcards, as in `seeds/K{K}/seed_{member}.asc`. A wildcard stands for text within one name."""

import fnmatch
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePath

from simverdict.errors import StudyError
from simverdict.study.replicates import column_of_members

ROLES = ("run", "site", "member", "issued")  # any other wildcard is a parameter
TOKEN = re.compile(r"\{\{|\}\}|\{\s*([^\W\d]\w*)\s*(?:,\s*((?:[^{}]|\{\d*,?\d*\})+))?\}|\[.+?\]|.", re.DOTALL)
GLOB = re.compile(r"[*?]|\[.+\]")


class Pattern:
    """A path with wildcards: the glob that finds its files, and the names and values in each."""

    def __init__(self, text: str, sites: Sequence[str] = (), replicates: str = "off") -> None:
        """Known `sites` settle where one wildcard ends and the next begins, as in `{run}_{site}.csv`."""
        self.text, self._sites = text, sites
        self._parts = [list(TOKEN.finditer(part)) for part in PurePath(text).parts]
        tokens = [token for part in self._parts for token in part]
        if any(token[0] in "{}" for token in tokens):
            raise StudyError(
                f"`{text}` has a brace that makes no wildcard. Write one as in `{{run}}`, and double a literal brace."
            )
        self.wildcards = list(dict.fromkeys(token[1] for token in tokens if token[1]))
        self.member = "member" if "member" in self.wildcards else column_of_members(self.wildcards, replicates)
        self.parameters = [name for name in self.wildcards if name not in (*ROLES, self.member)]

    @property
    def glob(self) -> str:
        """The pattern with `*` for each wildcard."""
        parts = ("".join("?*" if token[1] else _single(token[0]) for token in part) for part in self._parts)
        return str(PurePath(*parts))

    def values_in(self, path: str) -> dict[str, str] | None:
        """What each wildcard stands for in a path that `glob` matches; None if they cannot all hold."""
        found = next(filter(None, (expression.search(path) for expression in self._expressions)), None)
        return found and {name: found[name] for name in self.wildcards}

    @cached_property
    def _expressions(self) -> list[re.Pattern[str]]:
        known = "|".join(map(re.escape, sorted(self._sites, key=len, reverse=True)))
        try:
            return [re.compile(self._expression(sites)) for sites in dict.fromkeys((known, ""))]
        except re.error as error:
            raise StudyError(f"`{self.text}`: a wildcard's constraint is no regular expression ({error}).") from None

    def _expression(self, sites: str) -> str:
        first = next(at for at, part in enumerate(self._parts) if any(each[1] or GLOB.match(each[0]) for each in part))
        pieces, seen, lazy = [], set(), "?" if sites and "site" in self.wildcards else ""
        for part in self._parts[first:]:
            if "".join(token[0] for token in part) == "**":
                pieces.append("(?:/[^/]+)*")
                continue
            pieces.append("/")
            for token in part:
                if name := token[1]:
                    allowed = token[2] or (name == "site" and sites) or f"[^/]+{lazy}"
                    pieces.append(f"(?P={name})" if name in seen else f"(?P<{name}>{allowed})")
                    seen.add(name)
                else:
                    one = fnmatch.translate(_single(token[0])).removesuffix("\\Z").removesuffix("\\z")
                    pieces.append({"*": f"[^/]*{lazy}", "?": "[^/]"}.get(token[0], one))
        return "".join(pieces) + r"\Z"

    def name_of(self, values: dict[str, str], by_glob: str) -> str:
        """The run's name. `by_glob` is the parts of its path that `glob` has wildcards in."""
        if "run" in values:
            return values["run"]
        if self.parameters:
            return ", ".join(f"{name}={values[name]}" for name in self.parameters)
        for value in values.values():
            before, _, after = by_glob.rpartition(value) if value in by_glob else (by_glob, "", "")
            by_glob = f"{before.rstrip('_-. ')}{after}".replace("//", "/").strip("/_-. ")
        return by_glob or next((part for part in PurePath(self.text).parts[::-1][1:] if "{" not in part), "simulation")

    @property
    def names_the_run(self) -> bool:
        """Whether wildcards name the run, so that files which differ only by a `*` are its parts."""
        return "run" in self.wildcards or "issued" in self.wildcards or bool(self.parameters)


def _single(text: str) -> str:
    return text[0] if text in ("{{", "}}") else text
