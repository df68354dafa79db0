"""From the fits of a point pattern to its verdict, in rounds of chains."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from simverdict.data.arrays import Floats
from simverdict.errors import StudyError
from simverdict.model_choice.inference import COMBINED, Question
from simverdict.model_choice.patterns import STATISTICS, Geometry, canonical_statistics
from simverdict.model_choice.review import Disagreement, Need, Review, review
from simverdict.model_choice.tasks import DRAWS, Sample, Task, fit_tasks, model_columns

MAX_ROUNDS = 8
MAX_CHAIN_DRAWS, MAX_DRAWS = 200_000, 2_000_000
# Measured on a server core: the seconds that a step takes, and that each neighbour of a point adds.
STEP_SECONDS, NEIGHBOUR_SECONDS = 80e-9, 35e-9
CHAINS_IN_A_FIT = 1.5  # its short trial chains count as half of one
NEGLIGIBLE_DEVIANCE = 1.0
FAULTS = {
    "length": "are too few to tell their own error",
    "reach": "do not reach its fit",
    "overlap": "do not overlap with the supermodel's",
}
SLOW_MIXING = (
    "The chains mix too slowly, as they do for patterns that are very clustered or very regular. Try another `radius` "
    "or `saturation`."
)


@dataclass(frozen=True)
class PatternQuestion:
    """A choice between two models for a point pattern, which plans the rounds of chains that decide it."""

    points: Floats
    geometry: Geometry
    models: tuple[str, ...]
    confidence: float
    seed: int

    def first_round(self) -> list[Task]:
        """Return the tasks of the first round, which fit each model and the supermodel."""
        return fit_tasks(self.points, self.geometry, self.models, self.seed)

    def cpu_seconds(self) -> tuple[float, float]:
        """Estimate the CPU seconds of all sampling: if the fits are close together, and if they are far apart."""
        fits, (points, pairs, *_) = self.first_round(), canonical_statistics(self.points, self.geometry)
        chain = DRAWS * fits[0].spacing * (STEP_SECONDS + NEIGHBOUR_SECONDS * 2 * pairs / points)
        # A wrong model's deviance grows with the points, and the chains that bridge it with the root of that.
        return chain * CHAINS_IN_A_FIT * len(fits), chain * (CHAINS_IN_A_FIT * len(fits) + points**0.5 / 2)

    def next_round(self, rounds: list[list[Sample]]) -> tuple[Review, list[Task]]:
        """Review the samples so far, and return the review and the next tasks. With none, it is the verdict."""
        chains = [sample.chain for samples in rounds for sample in samples]
        try:
            reviewed = review(chains, self._question(rounds[0]))
        except Disagreement as error:
            raise StudyError(f"{error} {SLOW_MIXING}") from None
        tasks = [self._task(need, len(rounds), index) for index, need in enumerate(reviewed.needs)]
        drawn = sum(len(chain.draws) for chain in chains)
        total = drawn + sum(task.draws for task in tasks)
        hopeless = any(need.want != "precision" and need.draws > MAX_CHAIN_DRAWS for need in reviewed.needs)
        if tasks and len(rounds) < MAX_ROUNDS and total <= MAX_DRAWS and not hopeless:
            return reviewed, tasks
        if not reviewed.tests:
            need = reviewed.needs[0]
            raise StudyError(
                f"No verdict on the {need.model} model: {drawn:,} draws {FAULTS[need.want]}, and to mend that "
                f"would pass the limit of {MAX_ROUNDS} rounds, {MAX_CHAIN_DRAWS:,} draws in a chain or {MAX_DRAWS:,} "
                f"in all. {SLOW_MIXING}"
            )
        _check_edges(reviewed)
        return reviewed, []

    def answer(self, carry_out: Callable[[Task], Sample]) -> tuple[Review, list[list[Sample]]]:
        """Go through every round with the samples that `carry_out` gives, and return the last review and them all."""
        rounds, tasks = [], self.first_round()
        while tasks:
            rounds.append([carry_out(task) for task in tasks])
            reviewed, tasks = self.next_round(rounds)
        return reviewed, rounds

    def _question(self, fitted: list[Sample]) -> Question:
        found = {sample.model.columns: sample.model for sample in fitted if sample.model}
        models = {name: found[columns] for name, columns in model_columns(self.models).items()}
        return Question(STATISTICS, canonical_statistics(self.points, self.geometry), models, self.confidence)

    def _task(self, need: Need, round_number: int, index: int) -> Task:
        name = f"{'bridge' if need.want == 'overlap' else 'extra'} {round_number}.{index + 1}"
        task = Task(name, self.points, self.geometry, (self.seed, round_number, index), theta=need.theta)
        return replace(task, draws=min(max(DRAWS, need.draws), MAX_CHAIN_DRAWS))


def _check_edges(reviewed: Review) -> None:
    """Raise StudyError if a fit stopped at a model's edge, and the likelihood beyond could change the verdict."""
    rejects, fits = reviewed.question.rejects, reviewed.fits
    for name, test in reviewed.tests.items():
        for model, change in ((name, -fits[name].shortfall), (COMBINED, fits[COMBINED].shortfall)):
            if abs(change) > NEGLIGIBLE_DEVIANCE and rejects(test.p_at(test.deviance + change)) != rejects(test.p):
                raise StudyError(
                    f"The maximum likelihood fit of the {model} model does not exist: its likelihood keeps rising "
                    "towards θw = 0 with θs > 0, where chains explode, by enough to change the verdict. The pattern "
                    "is more tightly clustered than this model can be. Try another `radius` or `saturation`."
                )
