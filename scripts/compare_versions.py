"""Run the same studies with a git revision and with the working tree, and list what differs.

    python scripts/compare_versions.py SCRATCH REVISION [STUDY ...]

The revision's results stay in SCRATCH for later calls; the working tree's are made afresh. The status is 1 if a value
changed or is gone, or if a study fails. New columns and keys, and changes of wording, are listed and do not count.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from revisions import ROOT, export, git

PUBLIC = (ROOT.parent / "shared" / "data" / "public").resolve()
TOLERANCE = 1e-9
# A value that should be 0 holds rounding noise, in proportion to its column's typical size. Alone, that size is 1.
NOISE = 1e-12
SHOWN = 8  # lines for each file
KEYS = ("simulation", "member", "target", "site", "period", "method", "term", "check", "a", "b")
PROSE = ("verdict", "statements", "reason", "advice")

EXAMPLES = ("erosion", "basins", "epidemic", "distributions")  # `make example` runs the first
LEAF_RIVER = (
    "path: $/leaf_river/discharge_data.txt, names: [ABC, GR4J, HYMOD, TOPMO, AWBM, NAM, HBV, SAC-SMA, observed]"
)
GROUNDWATER = """
    observed: {path: '$/groundwater/data/{site}/heads_full.csv', duplicates: first}
    simulations:
      path: '$/groundwater/submissions/{run}/submission_form_{site}.csv'
      variable: Simulated Head
      duplicates: first
      interval: {lower: 95% Lower Bound, upper: 95% Upper Bound, level: 0.95}
    periods: $/groundwater/periods.csv
"""
# `$` stands for the folder of public data.
PUBLIC_STUDIES = {
    "hugo": """
    observed: $/hugo/hugo_site.asc
    simulations: $/hugo/runs/*.asc
    transform: none
    parameters: $/hugo/parameters.csv
    references: $/hugo/initial_condition.asc
    """,
    "hugo_seeds": """
    observed: $/hugo/hugo_site.asc
    simulations: $/hugo/seeds/K{K}_D{D}/seed_{member}.asc
    compare: distribution
    """,
    "leaf_river": f"""
    observed: {{{LEAF_RIVER}, variable: observed}}
    simulations: {{{LEAF_RIVER}, columns: '*'}}
    compare: paired
    """,
    "cmip6": """
    observed: {path: $/cmip6/obs_annual.csv, where: {Source: GISTEMP}}
    simulations: $/cmip6/models/*.csv
    aggregate: year
    anomaly: [1961, 1990]
    transform: none
    """,
    "groundwater": GROUNDWATER,
    "groundwater_validation": GROUNDWATER + "    rank_on: validation\n",
    "freyberg": """
    observed:
      path: $/freyberg/freyberg6_run_ies.obs_data.csv
      variable: obsval
      key: obsnme
      uncertainty: {variable: weight, inverse: true}
    simulations: {path: $/freyberg/freyberg6.0.obs.csv, rows: '*'}
    """,
}
STUDIES = (*EXAMPLES, *PUBLIC_STUDIES)


@dataclass
class Differences:
    """What differs between two versions of one result file."""

    values: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    compared: int = 0


def simverdict(tree: Path, *arguments: str | Path) -> None:
    words = [sys.executable, "-m", "simverdict", *arguments]
    subprocess.run(
        words, env=os.environ | {"PYTHONPATH": str(tree / "src")}, capture_output=True, text=True, check=True
    )


def write_study(name: str, folder: Path, tree: Path) -> Path:
    """The study's file. An example's data are written once, by the revision, so both versions read the same."""
    study = folder / "study.yaml"
    if name in PUBLIC_STUDIES:
        folder.mkdir(parents=True, exist_ok=True)
        study.write_text(PUBLIC_STUDIES[name].replace("$", str(PUBLIC)), encoding="utf-8")
    elif not study.exists():
        shutil.rmtree(folder, ignore_errors=True)
        simverdict(tree, "example", folder, "--name", name)
    return study


def changed_words(old: str, new: str) -> str:
    """Only the words that differ, with two words on either side."""
    before, after = old.split(), new.split()
    changes = [
        f"'{' '.join(before[group[0][1] : group[-1][2]])}' -> '{' '.join(after[group[0][3] : group[-1][4]])}'"
        for group in SequenceMatcher(None, before, after, autojunk=False).get_grouped_opcodes(2)
    ]
    return "; ".join(changes)


def read_table(path: Path) -> pd.DataFrame:
    """A result table, with each row labelled by the columns that identify it."""
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=dict.fromkeys(KEYS, str))
    keys = table[[key for key in KEYS if key in table]].astype(object).fillna("").astype(str)
    labels = pd.Series(["/".join(filter(None, row)) for row in keys.to_numpy()], dtype=str)
    return table.set_axis(labels + labels.groupby(labels).cumcount().map(lambda n: f" #{n}" if n else "").astype(str))


def compare_column(old: pd.Series, new: pd.Series, found: Differences) -> None:
    found.compared += int(old.notna().sum())
    if all(pd.api.types.is_numeric_dtype(each) for each in (old, new)):
        before, after = (each.to_numpy(float, na_value=np.nan) for each in (old, new))
        sizes = np.abs(before[np.isfinite(before)])
        typical = max(1.0, np.median(sizes)) if sizes.size else 1.0
        same = np.isclose(after, before, rtol=TOLERANCE, atol=NOISE * typical, equal_nan=True)
    else:
        old, new = (each.astype(object).where(each.notna(), "").astype(str) for each in (old, new))
        same = (old == new).to_numpy()
    if same.all():
        return
    row = old.index[~same][0]
    where = f"{old.name}, in {(~same).sum()} of {same.size} rows, first {row}"
    # In comparisons.csv, `verdict` is a result and not a sentence.
    if old.name in PROSE and old.name != "verdict":
        found.words.append(f"{where}: {changed_words(str(old[row]), str(new[row]))}")
    else:
        found.values.append(f"{where}: {old[row]} -> {new[row]}")


def compare_tables(old_path: Path, new_path: Path) -> Differences:
    old, new, found = read_table(old_path), read_table(new_path), Differences()
    rows = old.index.intersection(new.index, sort=False)
    for what, labels in (("gone", old.index.difference(rows)), ("new", new.index.difference(rows))):
        if len(labels):
            found.values.append(f"{len(labels)} rows are {what}, first {labels[0]}")
    if not rows.equals(new.index[new.index.isin(rows)]):
        found.values.append("the rows are in another order")
    found.added += [column for column in new if column not in old]
    for column in old:
        if column in new:
            compare_column(old.loc[rows, column], new.loc[rows, column], found)
        else:
            found.values.append(f"column {column} is gone")
    return found


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value of a JSON document, with its path."""
    if value and isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{path}/{key}")
    else:
        yield path, value


def compare_summaries(old_path: Path, new_path: Path) -> Differences:
    old, new = (json.loads(path.read_text(encoding="utf-8")) for path in (old_path, new_path))
    found = Differences()
    if words := changed_words(old["verdict"], new["verdict"]):
        found.words.append(f"verdict: {words}")
    old, new = (dict(leaves({key: each[key] for key in each if key not in PROSE})) for each in (old, new))
    found.added += [path for path in new if path not in old]
    found.compared = len(old)
    for path, before in old.items():
        after = new.get(path, "(gone)")
        if isinstance(before, float) and isinstance(after, int | float):
            same = np.isclose(after, before, rtol=TOLERANCE, atol=NOISE, equal_nan=True)
        else:
            same = before == after
        if not same:
            is_prose = re.search(f"/({'|'.join(PROSE)})$", path)
            (found.words if is_prose else found.values).append(f"{path}: {before} -> {after}")
    return found


def compare_results(old: Path, new: Path) -> dict[str, Differences]:
    found = {}
    for path in [*sorted(old.glob("*.csv")), *sorted(old.glob("*.parquet")), old / "summary.json"]:
        compare = compare_summaries if path.suffix == ".json" else compare_tables
        other = new / path.name
        found[path.name] = compare(path, other) if other.exists() else Differences(["the file is gone"])
    return found


def show(name: str, found: dict[str, Differences], limit: int | None) -> bool:
    """Print a study's differences, and return whether all its values are the same."""
    same = not any(each.values for each in found.values())
    count = sum(each.compared for each in found.values())
    print(f"{name}: {'the same' if same else 'DIFFERENT'} ({count:,} values in {len(found)} files)")
    for file, each in found.items():
        for line in each.values[:limit]:
            print(f"  value  {file}: {line}")
        if limit and len(each.values) > limit:
            print(f"  value  {file}: and {len(each.values) - limit} more, which --all lists")
    for file, each in found.items():
        for line in each.words:
            print(f"  words  {file}: {line}")
        if each.added:
            print(f"  new    {file}: {', '.join(each.added)}")
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("revision")
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; all unless given")
    parser.add_argument("--all", action="store_true", help=f"list over {SHOWN} differences for a file")
    options = parser.parse_intermixed_args()
    if unknown := set(options.studies) - set(STUDIES):
        parser.error(f"there is no study {', '.join(sorted(unknown))}; choose from {', '.join(STUDIES)}")

    commit = git("rev-parse", "--verify", f"{options.revision}^{{commit}}").decode().strip()
    kept = options.scratch.resolve() / commit[:12]
    kept.mkdir(parents=True, exist_ok=True)
    export(commit, kept / "tree")
    passed = True
    for name in options.studies or STUDIES:
        # A folder for each checkout, so that several can share the revision's results.
        old, new = kept / "results" / name, kept / f"results_of_{ROOT.name}" / name
        shutil.rmtree(new, ignore_errors=True)
        try:
            study = write_study(name, kept / "studies" / name, kept / "tree")
            if not (old / "run.json").exists():
                simverdict(kept / "tree", "run", study, "--out", old, "--cores", "1")
            simverdict(ROOT, "run", study, "--out", new, "--cores", "1")
        except subprocess.CalledProcessError as error:
            print(f"{name}: FAILED: {' '.join(map(str, error.cmd[2:]))}\n{(error.stdout + error.stderr)[-2000:]}")
            passed = False
        else:
            passed &= show(name, compare_results(old, new), None if options.all else SHOWN)
        sys.stdout.flush()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
