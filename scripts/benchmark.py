"""simverdict against an earlier revision, the loop that a scientist would write, and merely reading the files.

    python scripts/benchmark.py SCRATCH [PART ...] [--against REVISION] [--quick] [--cpu] [--cores 2]

The parts are small, csv, geotiff, sites, rerun, scale, memory, members, rows, files and gathering. Every time is that
of a whole command, the report included, on the same cores and with the files in the page cache. The sides of a ratio
take turns. SCRATCH needs 40 GB, and its data are reused by the next call.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmark_data import write_grids, write_members, write_rows, write_series, write_sites
from revisions import ROOT, export

from simverdict.steps import ONE_THREAD

LOOP, XARRAY = (ROOT / "scripts" / f"benchmark_{name}.py" for name in ("loop", "xarray"))
PARTS = ("small", "csv", "geotiff", "sites", "rerun", "scale", "memory", "members", "rows", "files", "gathering")


class Cost(NamedTuple):
    """The time that a command took, and the peak memory of its largest process."""

    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


@dataclass(frozen=True)
class Bench:
    """The benchmarks, a method for each part. Each yields its lines of results."""

    scratch: Path
    cores: int = 2
    against: Path | None = None  # the tree of another revision
    quick: bool = False
    cpu: bool = False
    repeats: int = 3

    def measure(self, *arguments: object, cwd: Path | None = None, tree: Path = ROOT) -> Cost:
        """Run Python with these arguments and the package of this tree, and return what it cost."""
        paths = os.pathsep.join(filter(None, (str(tree / "src"), os.environ.get("PYTHONPATH"))))
        start, environment = time.perf_counter(), os.environ | ONE_THREAD | {"PYTHONPATH": paths}
        with (self.scratch / "output.log").open("w") as log:
            command = [sys.executable, *map(str, arguments)]
            process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit((self.scratch / "output.log").read_text())
        seconds = usage.ru_utime + usage.ru_stime if self.cpu else time.perf_counter() - start
        return Cost(seconds, usage.ru_maxrss / 1024)

    def simverdict(self, folder: Path, tree: Path = ROOT, *, fresh: bool = True) -> Cost:
        """Run the study in a folder with the command, and return what it cost."""
        if fresh:
            shutil.rmtree(folder / "results", ignore_errors=True)
        return self.measure("-m", "simverdict", "run", folder / "study.yaml", "--cores", self.cores, tree=tree)

    def _compare(self, title: str, folder: Path, *, once: bool = False, **others: Callable[[], Cost]) -> str:
        """Time a study, the other revision and the `others` in turn, and describe their medians."""
        self.measure(LOOP, "bytes", folder, self.cores)
        sides = {tree.name: partial(self.simverdict, folder, tree) for tree in self._trees[1:]} | others
        turns = [
            [self.simverdict(folder), *(side() for side in sides.values())] for _ in range(1 if once else self.repeats)
        ]
        ours, *theirs = (sorted(costs)[len(costs) // 2] for costs in zip(*turns, strict=True))
        return _describe(title, ours, dict(zip(sides, theirs, strict=True)))

    @property
    def _trees(self) -> list[Path]:
        return [ROOT, self.against] if self.against else [ROOT]

    def _count(self, full: int) -> int:
        return full // 10 if self.quick else full

    def _by_hand(self, title: str, folder: Path) -> Iterator[str]:
        yield self._compare(title, folder, reading=partial(self.measure, LOOP, "read", folder, self.cores))
        if not self.quick:
            yield f"  loop: {self.measure(LOOP, 'analyse', folder, self.cores)}"

    def small(self) -> Iterator[str]:
        """Time a study so small that it shows the fixed cost."""
        yield self._compare("20 CSV files", write_series(self.scratch / "twenty", 20))

    def csv(self) -> Iterator[str]:
        """Time many short series."""
        count = self._count(10_000)
        yield from self._by_hand(f"{count:,} CSV files of 3,000 rows", write_series(self.scratch / "csv", count))

    def geotiff(self) -> Iterator[str]:
        """Time large grids."""
        count = self._count(200)
        yield from self._by_hand(f"{count} GeoTIFFs of 1000 × 1000", write_grids(self.scratch / "geotiff", count, 1000))

    def sites(self) -> Iterator[str]:
        """Time runs with many sites, against xarray's five scores on one core."""
        count = self._count(40)
        folder = write_sites(self.scratch / "sites", count)
        title = f"{count} runs of 500 sites × 3,650 days"
        yield self._compare(title, folder, xarray=partial(self.measure, XARRAY, folder))
        if not self.quick:
            yield self._compare("400 such runs", write_sites(self.scratch / "more_sites", 400), once=True)

    def rerun(self) -> Iterator[str]:
        """Time a finished study with nothing new, and with ten new files."""
        count, empty = self._count(10_000), self.scratch / "empty"
        empty.mkdir(exist_ok=True)
        (empty / "Snakefile").write_text("rule all:\n    input: []\n")
        idle = self._least(partial(self.measure, "-m", "snakemake", "--cores", self.cores, cwd=empty))
        costs = []
        for tree in self._trees:
            self.simverdict(folder := write_series(self.scratch / "csv", count), tree)
            command = self._least(partial(self.simverdict, folder, tree, fresh=False))
            plain = ["-m", "snakemake", "-s", tree / "Snakefile", "--configfile", "study.yaml", "--cores", self.cores]
            snakemake = self._least(partial(self.measure, *plain, cwd=folder, tree=tree))
            costs.append([command, snakemake, self.simverdict(write_series(folder, count + 10), tree, fresh=False)])
        titles = "Nothing new", "Nothing new, through snakemake", "Ten new files"
        for title, (ours, *theirs) in zip(titles, zip(*costs, strict=True), strict=True):
            others = {tree.name: cost for tree, cost in zip(self._trees[1:], theirs, strict=True)}
            yield _describe(title, ours, others | {"an empty workflow": idle})

    def _least(self, measure: Callable[[], Cost]) -> Cost:
        return min(measure() for _ in range(self.repeats))

    def scale(self) -> Iterator[str]:
        """Time ten times as many series as `csv` has."""
        count = self._count(100_000)
        yield self._compare(f"{count:,} CSV files", write_series(self.scratch / "many", count), once=True)

    def memory(self) -> Iterator[str]:
        """Time very large grids, whose memory should not grow with their number."""
        side = 1500 if self.quick else 5000
        for count in (2, 8):
            folder = write_grids(self.scratch / f"large_{side}", count, side)
            yield self._compare(f"{count} GeoTIFFs of {side} × {side}", folder, once=True)

    def members(self) -> Iterator[str]:
        """Time runs that have many members."""
        count, members, side = (4, 20, 300) if self.quick else (20, 50, 1000)
        folder = write_members(self.scratch / f"members_{side}", count, members, side)
        yield self._compare(f"{count} runs of {members} members, {side} × {side}", folder, once=True)

    def rows(self) -> Iterator[str]:
        """Time very many runs in one file, and ten times as many."""
        for count in (self._count(100_000), self._count(1_000_000)):
            yield f"{count:,} rows of 300 values: {self.simverdict(write_rows(self.scratch / 'rows', count))}"

    def files(self) -> Iterator[str]:
        """Time very many short files, and ten times as many."""
        for count in (self._count(100_000), self._count(1_000_000)):
            folder = write_series(self.scratch / "short", count, 300)
            yield f"{count:,} CSV files of 300 values: {self.simverdict(folder)}"

    def gathering(self) -> Iterator[str]:
        """Time very many runs with many sites, whose scores do not fit in memory."""
        folder = write_sites(self.scratch / "short_sites", count := self._count(4000), 300)
        yield f"{count:,} runs of 500 sites × 300 days: {self.simverdict(folder)}"


def _describe(title: str, ours: Cost, others: dict[str, Cost]) -> str:
    lines = [f"{title}: {ours}"]
    for name, cost in others.items():
        ratio = ours.seconds / cost.seconds
        lines.append(f"  {name}: {cost}; simverdict takes {ratio:.2f} times as long ({1 / ratio:.2f} times as fast)")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--against", metavar="REVISION", help="also time this git revision")
    parser.add_argument("--quick", action="store_true", help="a tenth of the size, once each, and no loop")
    parser.add_argument("--cpu", action="store_true", help="CPU time of all processes, for a busy machine")
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    (scratch := options.scratch.absolute()).mkdir(parents=True, exist_ok=True)
    other = scratch / options.against.replace("/", "_") if options.against else None
    if other:
        shutil.rmtree(other, ignore_errors=True)  # a branch may have moved
        export(options.against, other)
    for each in filter(None, (ROOT, other)):  # as installing does
        compileall.compile_dir(each / "src", quiet=1)
    bench = Bench(scratch, options.cores, other, options.quick, options.cpu, 1 if options.quick else 3)
    for part in options.parts:
        for line in getattr(bench, part)():
            print(line, flush=True)
