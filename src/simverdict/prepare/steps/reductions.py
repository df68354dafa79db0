"""The steps of reductions, such as a mean over time. They come last, so that `period` and `mask` choose their input.

The work is in `reducing`, which needs xarray. As that is slow to import, a study without `derive` never loads it.
"""

from simverdict.prepare.steps.step import FieldStep, Side, Step


def observed_form(side: Side) -> FieldStep | None:
    """Take of each side the reductions that the observations came with, as when they are a climatology."""
    if not side.preparation.derive:
        return None
    from simverdict.prepare.steps import reducing

    return reducing.like_the_observed(side)


def own_form(side: Side) -> Step | None:
    """Find the reductions that are still to come, and set aside the settings that a run's form has spent."""
    if not side.preparation.derive:
        return None
    from simverdict.prepare.steps import reducing

    return reducing.still_to_come(side)


def span(side: Side) -> Step | None:
    """Hold a run that is an area mean already to the observed times, if a mean over time is to follow."""
    if not (side.reducing and side.reducing.has):
        return None
    from simverdict.prepare.steps import reducing

    return reducing.over_observed_times(side)


def reduce(side: Side) -> FieldStep | None:
    """Take the reductions of `derive`: over the observed points where a run is on them, and else over its own."""
    if not side.reducing:
        return None
    from simverdict.prepare.steps import reducing

    return reducing.of_run(side) if side.target else reducing.of_observed(side)
