from itertools import count
from pathlib import Path

from simverdict.cache.build import LONG_TABLES, BuildFolder
from simverdict.cache.digests import evaluating_code
from simverdict.cache.resources import (
    ATTEMPTS,
    BATCH_ATTEMPTS,
    for_batch,
    for_ranking,
    for_round,
    for_simulation,
    for_target,
)
from simverdict.model_choice.steps.plan import CHAINS, rounds
from simverdict.steps.launch import Launch
from simverdict.steps.ranking import PLOT_DATA, batches_in, simulations_in
from simverdict.storage import RESULT_NAMES

LAUNCH = Launch(config, workflow, globals().get("DEFAULT_STUDY"))
# Each making of the results has a folder of its own in the cache.
BUILD = "builds/{build}"
STORE = f"batches/{evaluating_code()}"


wildcard_constraints:
    build="[0-9a-f]{32}",


def cached(path):
    """A file of the cache. Every job uses it in place, whatever the workflow's prefix or storage."""
    return local(f"{LAUNCH.cache}{path}")


PLAN = cached(f"{BUILD}/plan.json")
ROUND = cached(f"{BUILD}/round{{number}}.json")
FIGURES = report(directory(cached(f"{BUILD}/results/figures")), patterns=["{name}.svg"], category="Figures")


def built(*names):
    return [cached(f"{BUILD}/results/{name}") for name in names]


def log_of(name):
    return cached(f"{BUILD}/logs/{name}.log")


def folder_of(wildcards):
    return BuildFolder(Path(f"{LAUNCH.cache}builds/{wildcards.build}"))


def step(function, arguments="{input.plan:q}"):
    """The command that runs `MODULE:FUNCTION` of simverdict, with its messages in the rule's log too."""
    return f"{LAUNCH.command(function)} {arguments} 2>&1 | tee {{log:q}} >&2"


def when_scheduling(inputs):
    """A cluster job reads the Snakefile again, and need not work out what it has already waited for."""
    return inputs if workflow.is_main_process else []


def retries_for(attempts):
    """A cluster job reads the Snakefile again, and would use up the attempts itself, without any more memory."""
    return attempts - 1 if workflow.is_main_process else 0


def doubling(amount):
    return lambda wildcards, attempt: amount * 2 ** (attempt - 1)


def planned_by(reviews, wildcards, number):
    """The file that lists a round's jobs: the plan for the first, and then the review of the round before."""
    job = (reviews if number else checkpoints.plan).get(build=wildcards.build, number=number)
    return local(str(job.output[0]))
