"""What the verdict says of a blend of the leading runs."""

from simverdict.data.numbers import number
from simverdict.ranking.scorecard.blend import Blend


def on_blend(blend: Blend | None) -> str | None:
    """Say how the blend fares on held-out data, beside the best run and the plain mean of the same runs."""
    if blend is None or len(blend.weights) < 2:
        return None
    scores = blend.held_out_score, blend.best_held_out_score, blend.mean_held_out_score
    digits = next((at for at in (3, 4, 5) if len({number(each, at) for each in scores}) == 3), 3)
    blended, best, mean = (number(each, digits) for each in scores)
    outcome = "beats" if blend.beats_best else "is not shown to beat"
    return (
        f"A blend of the best {len(blend.weights):,} runs {outcome} the best run. On held-out data its "
        f"{blend.measure} is {blended}, against {best} for the best run and {mean} for their plain mean."
    )
