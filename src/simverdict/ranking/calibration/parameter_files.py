"""A parameter file for each run, in YAML, JSON, TOML or as a Fortran namelist."""

import io
import json
import tomllib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from simverdict.errors import StudyError, unreadable
from simverdict.study.load import read_yaml

MAX_BYTES, MAX_PARAMETERS = 1_000_000, 2000
NO_VALUE = (None, "", "~", "null")


def read_parameter_files(files: Mapping[str, Path]) -> pd.DataFrame:
    """Return a table with a row for each run, from its file. A column of nothing but numbers is numeric."""
    rows = {run: _values_in(path) for run, path in files.items()}
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    if len(names) > MAX_PARAMETERS:
        raise StudyError(
            f"`parameters`: the files hold {len(names):,} parameters, and the limit is {MAX_PARAMETERS:,}."
        )
    columns = {}
    for name in names:
        texts = pd.Series([row.get(name) for row in rows.values()], list(rows), dtype=object)
        columns[name] = texts
        with suppress(ValueError):
            columns[name] = pd.to_numeric(texts).astype(float)
    return pd.DataFrame(columns, index=list(rows))


def _values_in(path: Path) -> dict[str, str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise StudyError(f"`parameters`: {path} is over {MAX_BYTES:,} bytes, the limit for a run's parameters.")
        content = _parsed(path) or {}
        if not isinstance(content, Mapping):
            raise StudyError(f"`parameters`: {path} must hold names and their values, such as `roughness: 0.03`.")
        return dict(_flattened(content, ""))
    except StudyError:
        raise
    except OSError as error:
        raise unreadable("parameters", path, error) from None
    except (ValueError, RecursionError) as error:
        raise StudyError(f"`parameters`: {path} cannot be read: {str(error).rstrip('.')}.") from None


def _parsed(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return read_yaml(path)
    if suffix == ".json":
        return json.loads(path.read_bytes())
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return tomllib.loads(text) if suffix == ".toml" else _namelist(text)


def _namelist(text: str) -> Any:
    import f90nml

    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            groups = f90nml.reads(text)
    except (AssertionError, IndexError, KeyError, StopIteration, TypeError):
        raise ValueError("it is not a whole Fortran namelist") from None
    if not groups and text.strip():
        raise ValueError("it has no `&group` of a Fortran namelist, and does not end in .yaml, .json or .toml")
    # A group that is repeated is a list of groups.
    return {name: groups[name] for name in dict.fromkeys(map(str, groups))}


def _flattened(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Yield each value as text, under its keys joined by dots. The items of a list are numbered from 1."""
    if isinstance(value, Mapping):
        merged = value.get("<<", [])  # YAML's way to take defaults from elsewhere
        for defaults in reversed(merged) if isinstance(merged, list) else [merged]:
            yield from _flattened(defaults, name)
        for key, item in value.items():
            if key != "<<":
                yield from _flattened(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _flattened(item, f"{name}.{number}")
    elif value not in NO_VALUE:
        yield name, str(value).lower() if isinstance(value, bool) else str(value)
