"""Random changes, kills and passing faults over a small study with sites, targets, members and code of its own.

After each step the study's results must be, byte for byte, those of a fresh run.

    python scripts/fault_sequence.py [STEPS [SEED]]
"""

import errno
import fcntl
import itertools
import json
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from typing import Any
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from studies import TRUTH, run_workflow, snapshot

from simverdict import StudyError
from simverdict.cache import digests
from simverdict.cache.isolation import FORK
from simverdict.cache.lock import locked
from simverdict.readers.formats import InputFile
from simverdict.steps.clean import clean
from simverdict.storage import LOCK
from simverdict.study.load import load_study

SITES, MEMBERS, DAYS = ("north", "south"), ("1", "2", "3"), 30
WRITES = 30  # about as many files as a run writes
SETTINGS = {
    "confidence": [0.95, 0.8],
    "min_coverage": [0.5, 0.7, 1],
    "rank_by": ["auto", "mae"],
    "combine": ["auto", "median", "pooled"],
    "targets": [{"flow": {"variable": "flow"}, "level": {"variable": "level", "weight": weight}} for weight in (1, 3)]
    + [{"flow": {"variable": "flow"}}],
    "derive": [None, "my.py:shifted"],
    "measures": [None, "my.py:worst"],
}
# Both functions depend on a module in a subfolder, and on a file that they read.
OWN_CODE = """
import os
from pathlib import Path

from helpers.scale import SCALE

HERE = Path(__file__).parent


def shifted(data):
    return data * SCALE + float((HERE / "offset.txt").read_text())


def worst(observed, run, weights):
    # Not in the process that gathers, which here is the script's own.
    if os.environ.get("CRASH_UNLESS_IN", str(os.getpid())) != str(os.getpid()):
        os._exit(3)
    return abs(observed - run).max() * SCALE
"""


class Sequence:
    """A study in `folder`. Some of its runs have a file for each member and site, and others share a table."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.random, self.study = folder, Random(seed), folder / "study.yaml"
        self.names = (f"run{number}" for number in itertools.count())
        self.settings = {name: values[0] for name, values in SETTINGS.items()}
        self.table: dict[str, list[str]] = {}
        self.seen = Counter[str]()
        for site in SITES:
            self.write(folder / "observed" / f"{site}.csv", self.series(0.1))
        self.write(folder / "my.py", OWN_CODE)
        for change in (
            self.add_run,
            self.add_run,
            self.change_table,
            self.edit_module,
            self.edit_data,
            self.write_study,
        ):
            change()

    def series(self, error: float, days: int = DAYS) -> str:
        noise = [self.random.gauss(0, error) for _ in range(days)]
        rows = zip(TRUTH.index, TRUTH, noise, reversed(noise), strict=False)
        return "date,flow,level\n" + "".join(f"{at:%F},{x + a:06.3f},{50 - x + b:06.3f}\n" for at, x, a, b in rows)

    def write(self, path: Path, text: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def write_study(self) -> None:
        sources = [
            {"path": "runs/{run}/{member}/{site}.csv", "done": "DONE"},
            {"path": "table.csv", "by": "model", "member": "seed", "key": ["site", "date"]},
        ]
        paths = {"observed": "observed/{site}.csv", "simulations": sources, "parameters": "runs/{run}/params.yaml"}
        settings = {name: value for name, value in self.settings.items() if value}
        self.study.write_text(json.dumps(paths | settings | {"batch_size": self.random.choice(["auto", 2, 4])}))

    def any_file(self) -> Path:
        return self.random.choice(sorted(self.folder.glob("runs/*/*/*.csv")) or [self.folder / "table.csv"])

    def runs(self) -> list[Path]:
        return sorted(self.folder.glob("runs/*"))

    # Changes

    def add_run(self) -> None:
        if len(self.runs()) > 2:
            shutil.rmtree(self.random.choice(self.runs()))
        name, error = next(self.names), self.random.uniform(0.5, 2)
        for member, site in itertools.product(MEMBERS[:2], SITES):
            self.write(self.folder / "runs" / name / member / f"{site}.csv", self.series(error))
            (self.folder / "runs" / name / member / "DONE").touch()
        self.write(self.folder / "runs" / name / "params.yaml", f"model:\n  error: {error:.2f}\n")

    def copy_run(self) -> None:
        shutil.copytree(self.random.choice(self.runs()), self.folder / "runs" / next(self.names))
        if len(self.runs()) > 3:
            shutil.rmtree(self.random.choice(self.runs()))

    def rename_run(self) -> None:
        self.random.choice(self.runs()).rename(self.folder / "runs" / next(self.names))

    def write_member(self) -> None:
        member, days = self.random.choice(self.runs()) / self.random.choice(MEMBERS), self.random.choice([DAYS, 24])
        for site in SITES:
            self.write(member / f"{site}.csv", self.series(1, days))
        if self.random.random() < 0.7:
            (member / "DONE").touch()

    def finish_or_lose_output(self) -> None:
        """Every member of a run gets its `done` file, or the run is left with only its parameters."""
        finishes = self.random.random() < 0.8
        for member in self.random.choice(self.runs()).glob("*/"):
            (member / "DONE").touch() if finishes else shutil.rmtree(member)

    def edit_module(self) -> None:
        self.write(self.folder / "helpers" / "scale.py", f"SCALE = {self.random.randint(1, 3)}\n")

    def edit_data(self) -> None:
        self.write(self.folder / "offset.txt", str(self.random.randint(1, 3)))

    def rewrite_with_same_size_and_date(self) -> None:
        before = (path := self.any_file()).stat()
        path.write_text(self.series(1, path.read_text().count("\n") - 1))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def swap_files(self) -> None:
        first, second = self.any_file(), self.any_file()
        if first != second:
            held = first.rename(self.folder / "held")
            second.rename(first)
            held.rename(second)

    def spoil_or_delete_file(self) -> None:
        path = self.any_file()
        path.write_text("date,flow,level\n") if self.random.random() < 0.5 else path.unlink(missing_ok=True)

    def change_table(self) -> None:
        name = self.random.choice(["a", "b", "c"])
        self.table[name] = [
            f"{name},{member},{site},{row}\n"
            for member, site in itertools.product(MEMBERS[:2], SITES)
            for row in self.series(1).splitlines()[1:]
        ]
        if len(self.table) > 2:
            del self.table[self.random.choice(list(self.table))]
        rows = itertools.chain(["model,seed,site,date,flow,level\n"], *self.table.values())
        self.write(self.folder / "table.csv", "".join(rows))

    def change_observations(self) -> None:
        self.write(self.folder / "observed" / f"{self.random.choice(SITES)}.csv", self.series(0.1))

    def change_setting(self) -> None:
        name = self.random.choice(list(SETTINGS))
        self.settings[name] = self.random.choice(SETTINGS[name])
        self.write_study()

    def change(self) -> str:
        changes = [self.add_run, self.copy_run, self.rename_run, self.write_member, self.swap_files, self.change_table]
        changes += [self.rewrite_with_same_size_and_date, self.spoil_or_delete_file, self.change_observations]
        changes += [self.finish_or_lose_output, self.edit_module, self.edit_data]
        (change := self.random.choice([*changes, self.change_setting, self.change_setting]))()
        return change.__name__

    # Faults. Each says whether it struck.

    def kill(self) -> bool:
        """`kill -9` of a whole run, just before one of its files would be renamed into place."""

        def run() -> None:
            os.setsid()
            with self.at_some_write(moment, lambda: os.killpg(0, signal.SIGKILL)):
                self.outcome()

        moment = self.random.randrange(WRITES)
        (child := FORK.Process(target=run)).start()
        child.join()
        for lock in self.folder.rglob(LOCK):  # its own children may take a moment longer to end
            with lock.open() as file:
                fcntl.flock(file, fcntl.LOCK_EX)
        return child.exitcode == -signal.SIGKILL

    def fill_disk(self) -> bool:
        with self.at_some_write(self.random.randrange(WRITES), raising(OSError(errno.ENOSPC, "No space left"))):
            try:
                self.outcome()
            except OSError:
                return True
        return False

    def fail_reader(self) -> bool:
        faults = [raising(BlockingIOError(errno.EAGAIN, "Locked")), raising(MemoryError()), lambda: os._exit(3)]
        fault, parts, parent, struck = self.random.choice(faults), InputFile.parts, os.getpid(), FORK.RawValue("b")
        changed = max(self.folder.glob("runs/*/*/*.csv"), key=os.path.getctime, default=None)
        victim = self.random.choice([changed, changed, self.folder / "table.csv"])

        def opening(file: InputFile, *how: Any) -> Any:
            if file.path == victim and os.getpid() != parent:
                struck.value = 1
                fault()
            return parts(file, *how)

        with mock.patch.object(InputFile, "parts", opening):
            self.outcome()
        return bool(struck.value)

    def exhaust_memory(self) -> bool:
        """On a cluster, one file kills its reader or its whole job, unless that has asked for enough memory.

        With enough, the results must be a fresh run's at once. Otherwise the verdict must open with the loss.
        """
        victim = max(self.folder.glob("runs/*/*/*.csv"), key=os.path.getctime, default=self.folder / "table.csv")
        needed, whole_job = self.random.choice([1000, 5000, 10**6]), self.random.random() < 0.5
        parts, struck = InputFile.parts, FORK.RawValue("b")

        def opening(file: InputFile, *how: Any) -> Any:
            if file.path == victim and int(os.environ.get("SIMVERDICT_MEM_MB", needed)) < needed:
                struck.value = 1
                os.killpg(0, signal.SIGKILL) if whole_job else signal.raise_signal(signal.SIGKILL)
            return parts(file, *how)

        with mock.patch.object(InputFile, "parts", opening):
            found = self.outcome(cluster=True)
        if needed < 10**6:
            self.require_fresh(found, ["exhaust_memory"])
        elif struck.value and "refusal" not in found:
            assert json.loads(found["summary.json"])["verdict"].startswith("The ranking lacks")
        return bool(struck.value)

    def crash_measure(self) -> bool:
        with mock.patch.dict(os.environ, CRASH_UNLESS_IN=str(os.getpid())):
            refusal = self.outcome().get("refusal", "")
        assert "crashed" not in refusal or "The run was" in refusal, refusal
        return "crashed" in refusal

    def change_while_running(self) -> bool:
        changes = [self.write_member, self.change_table, self.rename_run, self.edit_module, self.edit_data]
        change = mock.Mock(side_effect=self.random.choice(changes))
        self.outcome(**{self.random.choice(["after_planning", "after_evaluating"]): change})
        return change.called

    def damage_a_written_file(self) -> bool:
        written = sorted(path for path in (self.folder / "results").rglob("[!.]*") if path.is_file())
        for path in self.random.sample(written, min(5, len(written))):
            self.random.choice([path.unlink, lambda path=path: os.truncate(path, path.stat().st_size // 2)])()
        return bool(written)

    def clean(self) -> bool:
        with suppress(StudyError), locked(study := load_study(self.study)):
            clean(study)
            return True
        return False

    @contextmanager
    def at_some_write(self, moment: int, fault: Callable[[], None]) -> Iterator[None]:
        """From that write on, in whichever process makes it."""
        count, replace = FORK.RawValue("i"), Path.replace

        def replacing(scratch: Path, target: Path) -> Path:
            count.value += 1
            if count.value > moment:
                fault()
            return replace(scratch, target)

        with mock.patch.object(Path, "replace", replacing):
            yield

    def outcome(self, **options: Any) -> dict[str, Any]:
        try:
            found: dict[str, Any] = snapshot(run_workflow(self.study, **options))
        except StudyError as error:
            return {"refusal": str(error)}
        record = json.loads(found.pop("run.json"))
        self.seen["runs reused"] += record["reused"]
        return found | {name: record[name] for name in ("settings", "inputs", "left_out")}

    def step(self) -> list[str]:
        done = [self.change() for _ in range(self.random.choice([1, 1, 2]))]
        faults = [self.kill, self.kill, self.fail_reader, self.fail_reader, self.fill_disk, self.change_while_running]
        faults += [self.exhaust_memory, self.exhaust_memory, self.crash_measure]
        fault = self.random.choice([*faults, self.damage_a_written_file, self.clean, None, None])
        with mock.patch.object(digests, "SETTLING_NANOSECONDS", self.random.choice([20_000_000, 2_000_000_000])):
            if fault and fault():
                done.append(fault.__name__)
            again = self.outcome()
        self.require_fresh(again, done)
        self.seen.update([*done, "refused" if "refusal" in again else "ranked"])
        return done

    def require_fresh(self, found: dict[str, Any], done: list[str]) -> None:
        fresh = self.outcome(results="fresh")
        shutil.rmtree(self.folder / "fresh", ignore_errors=True)
        differ = [name for name in found | fresh if found.get(name) != fresh.get(name)]
        assert not differ, f"After {done}, {differ} differ from a fresh run's. {found.get('refusal', '')}"


def raising(error: Exception) -> Callable[[], None]:
    return mock.Mock(side_effect=error)


def main(steps: int = 300, seed: int = 1) -> None:
    sequence = Sequence(Path(tempfile.mkdtemp()).resolve(), seed)
    print(f"The study is in {sequence.folder}, and stays there if a step fails.")
    for number in range(steps):
        print(number + 1, *sequence.step(), flush=True)
    print(
        "Each step equals a fresh run.",
        *(f"{count:6} {name}" for name, count in sorted(sequence.seen.items())),
        sep="\n",
    )
    shutil.rmtree(sequence.folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
