"""The commands and their options."""

import errno
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NoReturn

import typer

import simverdict
from simverdict.cache.isolation import ChildEnded, isolated
from simverdict.cache.lock import locked
from simverdict.cache.provenance import changed_inputs
from simverdict.cli.display import cause_of_failure, progress_bar, say, shortest, show_result
from simverdict.data import wording
from simverdict.errors import StudyError
from simverdict.examples import EXAMPLES, write_example
from simverdict.steps.clean import clean_everything, size_of
from simverdict.steps.driver import JobFailed, log_of, run_study
from simverdict.steps.kinds import action_for
from simverdict.study.base import Study
from simverdict.study.load import load_study, parse_study

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

StudyFile = Annotated[Path | None, typer.Argument(metavar="[STUDY]", help="The study file.", show_default=False)]
Observed = Annotated[str | None, typer.Option(metavar="FILE", help="The observations, in place of a study file.")]
Simulations = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="The runs. Put the pattern in quotes.")]
Variable = Annotated[str | None, typer.Option(metavar="NAME", help="Column, NetCDF variable or band.")]
Key = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Column that identifies a point; may repeat.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The results folder.")]


@app.callback(invoke_without_command=True)
def _main(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Which simulation is closest to the observations, which cannot be told apart from it, and is it any good?"""
    if version:
        say(f"simverdict {simverdict.__version__}")
        raise typer.Exit


@app.command()
def run(
    words: Annotated[list[str] | None, typer.Argument(metavar="[STUDY] [-- SNAKEMAKE OPTIONS]")] = None,
    observed: Observed = None,
    simulations: Simulations = None,
    variable: Variable = None,
    key: Key = None,
    out: Out = None,
    cores: Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use here; all unless given.")] = None,
    profile: Annotated[str | None, typer.Option(metavar="slurm|DIR", help="Run the jobs on a cluster.")] = None,
    account: Annotated[str | None, typer.Option(metavar="NAME", help="Slurm account.")] = None,
    partition: Annotated[str | None, typer.Option(metavar="NAME", help="Slurm partition.")] = None,
) -> None:
    """Run a study, redoing only what changed, and print its verdict."""
    options = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    files = (words or [])[: len(words or []) - len(options)]
    with _one_message():
        if len(files) > 1 or (files and simulations and Path(files[0]).suffix not in (".yaml", ".yml", ".json")):
            raise StudyError(f"Unexpected argument {files[-1]}. Put a pattern in quotes: --simulations 'runs/*.asc'.")
        study = _study(Path(files[0]) if files else None, observed, simulations, variable, key, out)
        slurm = [f"slurm_{name}={value!r}" for name, value in (("account", account), ("partition", partition)) if value]
        if slurm and not (profile or options):
            raise StudyError("--account and --partition go with `--profile slurm`.")
        try:
            said = run_study(
                study,
                cores=cores or _available_cores(),
                profile=profile,
                options=options,
                resources=slurm,
                watching=lambda build: progress_bar(lambda: action_for(study, "progress")(build)),
            )
        except JobFailed:
            _fail(cause_of_failure(log_of(study)), 1)
        if said is None:
            show_result(study.results_folder)
        else:
            say(said)
            say("No result was written.", error=True)


@app.command()
def check(
    study: StudyFile = None,
    observed: Observed = None,
    simulations: Simulations = None,
    variable: Variable = None,
    key: Key = None,
) -> None:
    """Say how each input would be read and paired. Writes nothing."""
    with _one_message():
        settings = _study(study, observed, simulations, variable, key, None)
        say(*isolated(lambda: action_for(settings, "check")(settings), settings))


@app.command()
def suggest(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its results folder.")],
    count: Annotated[int, typer.Option(metavar="N", help="How many parameter sets.")] = 10,
    extend: Annotated[bool, typer.Option(help="Step beyond the sweep where the best run is on its edge.")] = True,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives other suggestions.")] = 0,
) -> None:
    """Print parameter values to run next, as CSV, from the study's latest results or, before any, from its `space`."""
    with _one_message():
        from simverdict.report.tables import write_csv

        settings = None if study.is_dir() else load_study(study, {})
        results, space = settings.results_folder if settings else study, getattr(settings, "space", None)
        is_first = space and not (results / "summary.json").exists()
        table = simverdict.suggest(None if is_first else results, count, space=space, extend=extend, seed=seed)
        say(*table.attrs["notes"], error=True)
        with TemporaryDirectory() as folder:
            write_csv(path := Path(folder) / "suggestions.csv", table)
            if sys.stdout.isatty():
                say(path.read_text(encoding="utf-8").rstrip("\n"))
            else:
                sys.stdout.buffer.write(path.read_bytes())


@app.command()
def verify(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder, or its study file.")],
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The study's folder, if the results were moved away from it.")
    ] = None,
) -> None:
    """Check that the input files are still those that the results were made from. Exits 1 if any is not."""
    with _one_message():
        is_study = results.suffix in (".yaml", ".yml") and results.is_file()
        total, faults = changed_inputs(load_study(results).results_folder if is_study else results, folder)
        if faults:
            say(f"Of the {wording.count(total, 'input')} of these results, {len(faults):,} did not match:")
            say(*(f"  {path}: {fault}" for path, fault in faults.items()))
            raise typer.Exit(1)
        say(f"Nothing has changed in the {wording.count(total, 'input')} of these results.")


@app.command()
def example(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    name: Annotated[str, typer.Option(help=f"One of {', '.join(EXAMPLES)}.")] = next(iter(EXAMPLES)),
) -> None:
    """Write a demonstration study with its data, ready to run and to edit."""
    with _one_message():
        write_example(folder, name)
        say(f"Wrote the {name} example. Run it with:", f"  simverdict run {shlex.quote(str(folder / 'study.yaml'))}")


@app.command()
def clean(
    study: StudyFile = None,
    observed: Observed = None,
    simulations: Simulations = None,
    variable: Variable = None,
    key: Key = None,
    out: Out = None,
    everything: Annotated[bool, typer.Option("--all", help="Drop the whole cache.")] = False,
) -> None:
    """Drop the cache entries that no live simulation uses. The results stay."""
    with _one_message():
        settings = _study(study, observed, simulations, variable, key, out)
        cache = settings.cache_folder
        before = size_of(cache)
        if before:
            with locked(settings):
                clean_everything(cache) if everything else action_for(settings, "clean")(settings)
                shutil.rmtree(cache / ".snakemake", ignore_errors=True)
        after = size_of(cache)
        say(f"Freed {(before - after) / 1e6:,.2f} MB; {after / 1e6:,.2f} MB remain in {shortest(cache)}.")


def _study(
    file: Path | None,
    observed: str | None,
    simulations: list[str] | None,
    variable: str | None,
    key: list[str] | None,
    out: Path | None,
) -> Study:
    given: dict[str, Any] = {"variable": variable, "key": key, "results": out and str(out.absolute())}
    given = {name: value for name, value in given.items() if value}
    if file and (observed or simulations):
        raise StudyError("Give a study file, or --observed and --simulations, but not both.")
    if file:
        return load_study(file, given)
    if not (observed and simulations):
        raise StudyError(
            "Give a study file, or both --observed and --simulations. `simverdict example DIR` writes one."
        )
    return parse_study({"observed": observed, "simulations": simulations} | given, Path.cwd())


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except StudyError as error:
        _fail(str(error), 2)
    except KeyboardInterrupt:
        _fail("Interrupted. The same command goes on from the finished batches.", 130)
    except MemoryError:
        _fail("There is not enough memory. With more, the same command goes on from the finished batches.", 1)
    except (ChildEnded, ImportError) as error:  # a library may not fit under a cap on memory
        _fail(str(error).strip().rpartition("\n")[2], 1)
    except BrokenPipeError:
        raise
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " Make room, and the same command goes on from the finished batches." if full else ""
        _fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.{advice}", 1)


def _fail(message: str, status: int) -> NoReturn:
    say(f"simverdict: {message}", error=True)
    raise typer.Exit(status)
