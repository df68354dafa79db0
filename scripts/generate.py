"""Write the files that follow from the settings, commands and docstrings. A test fails when they are out of date."""

import json
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from reference_pages import command_page, python_page

from simverdict import examples
from simverdict.study.load import KINDS
from simverdict.study.ranking import ObservedSource, RunSource
from simverdict.study.simulate import Simulate

ROOT = Path(__file__).parents[1]
FIRST = (
    "observed",
    "simulations",
    "targets",
    "references",
    "parameters",
    "variable",
    "key",
    "compare",
    "transform",
    "rank_by",
)
LAST = ("kind", "results", "cache", "seed", "batch_size")

INTRODUCTION = """\
# Settings

<!-- Written by `make generate` from src/simverdict/study/. -->

A study is a YAML file, and two lines are enough:

```yaml
observed: dem.asc
simulations: runs/*.asc
```

Paths are relative to the study file. An unknown or repeated key is an error. Values are read as text before they are
checked, so `NO` and `01013500` stay what they are. An empty value leaves a setting at its default, and `off` is
allowed where that is the default.
The file is UTF-8 or UTF-16, of at most 5 MB. A value that starts with `*` needs quotes.
"""

SOURCES = """\
## Sources

`observed` is a path or a source. `simulations` and `references` are a glob, a source, or a list of either.
[Inputs](inputs.md) has examples.
"""

NAMES = """\
## Names of runs

A run's name is the parts of its path that hold a `*`, less the file's extension.

| Pattern | File | Name |
|---|---|---|
| `runs/run_*.asc` | `runs/run_01.asc` | `run_01` |
| `teams/*/out.csv` | `teams/team_a/out.csv` | `team_a` |
| `sweep/**/*.nc` | `sweep/wet/seed_3.nc` | `wet/seed_3` |

Or say what each part of the path means, with wildcards as in Snakemake:

| Pattern | File | Meaning |
|---|---|---|
| `teams/{run}/out_{site}.csv` | `teams/a/out_Nile.csv` | The run `a`, at the [site](scorecard.md#sites) `Nile` |
| `sweep/K{K}_D{D}.asc` | `sweep/K1e-05_D0.001.asc` | The run `K=1e-05, D=0.001`, with those two parameters |
| `{run}/tas_*.nc` | `a/tas_1850.nc`, `a/tas_1950.nc` | Two parts of the run `a`: times, or tiles |

Any wildcard but `{run}`, `{site}` and `{member}` is a parameter.
A wildcard stays within one folder's or file's name. It may have a constraint, as in `{K,[0-9.]+}`. Double a brace that
is really in a name. In YAML, a pattern with wildcards needs quotes if it starts with one, or stands inside `{...}` or
`[...]`.

With `columns` or `by` the name is the column's name or the value. Names never change when other files land, and two
runs with one name are an error. A pattern never matches hidden files, a raster's sidecar files, the observed file or
column, the mask, weights or parameter table, or a results folder. A file that is also among the `references` is only a
reference. One pattern may match up to 1,000,000 files.
"""


def generated_files() -> dict[Path, str]:
    study = (Path(examples.__file__).parent / "erosion.yaml").read_text(encoding="utf-8")
    files = {
        ROOT / "docs" / "reference" / "settings.md": _settings_page().replace("](", "](../"),  # links start from docs/
        ROOT / "docs" / "reference" / "command.md": command_page(),
        ROOT / "docs" / "reference" / "python.md": python_page(),
        ROOT / "config" / "config.yaml": study + "\nresults: ../results\n",
    }
    for kind, model in KINDS.items():
        files[ROOT / "workflow" / "schemas" / f"{kind}.schema.json"] = json.dumps(_schema(model), indent=2) + "\n"
    return files


def _settings_page() -> str:
    others = [f"## `kind: {kind}`\n\nSee [Model choice](model-choice.md).\n" for kind in KINDS if kind != "ranking"]
    tables = [_table(model) for kind, model in KINDS.items() if kind != "ranking"]
    sections = [
        INTRODUCTION,
        "## A ranking\n",
        _table(KINDS["ranking"]),
        SOURCES,
        _table(RunSource) + _row(ObservedSource, "uncertainty") + "\n",
        NAMES,
        "## `simulate`\n\nSee [Calibrating a model](simulate.md).\n",
        _table(Simulate),
    ]
    return "\n".join(sections + [part for pair in zip(others, tables, strict=True) for part in pair])


def _table(model: type[BaseModel]) -> str:
    fields = model.model_fields
    names = sorted(fields, key=lambda name: FIRST.index(name) if name in FIRST else len(FIRST) + (name in LAST))
    if model in (RunSource, Simulate):
        names = list(fields)
    rows = [_row(model, name) for name in names]
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows]) + "\n"


def _row(model: type[BaseModel], name: str) -> str:
    return f"| `{name}` | {_default(model.model_fields[name])} | {_meaning(model, name)} |"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "off" if default is None else "`" + json.dumps(default).replace('"', "") + "`"


def _meaning(model: type[BaseModel], name: str) -> str:
    """The description, after the choices unless it names them all itself."""
    schema = model.model_json_schema()["properties"][name]
    choices = [choice for option in schema.get("anyOf", [schema]) for choice in option.get("enum", [])]
    description = model.model_fields[name].description or ""
    if all(f"`{choice}`" in description for choice in choices):
        return description
    return ", ".join(f"`{choice}`" for choice in choices) + ". " + description


def _schema(model: type[BaseModel]) -> dict:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
