"""Compiled sums over the parts of a sample that lie between cuts. An empty array of weights means equal ones."""

from simverdict.data.arrays import Floats
from simverdict.data.compiled import compiled, compiled_in_any_order


@compiled
def _row_in(stack: Floats, row: int) -> int:
    return row if len(stack) > 1 else 0


@compiled_in_any_order
def _weigh(values: Floats, weights: Floats, cuts: Floats, found: Floats) -> None:
    least, low, middle, high, greatest = cuts[0], cuts[1], cuts[2], cuts[3], cuts[4]
    a = b = c = d = e = 0.0
    for at in range(values.size):
        value, weight = values[at], weights[at] if weights.size else 1.0
        half = weight / 2
        a += weight if value < least else 0.0
        b += weight if value < low else half if value == low else 0.0
        c += weight if value < middle else half if value == middle else 0.0
        d += weight if value < high else half if value == high else 0.0
        e += weight if value > greatest else 0.0
    for place, total in enumerate((a, b, c, d, e)):
        found[place] = total


@compiled
def weigh_regions(values: Floats, weights: Floats, cuts: Floats, found: Floats) -> None:
    """Fill `found[run]` with the weight below each of four `cuts[run]`, and above a fifth.

    A value that equals one of the inner three counts half. One row of values, or of cuts, may serve all runs.
    """
    for row in range(len(found)):
        _weigh(values[_row_in(values, row)], weights, cuts[_row_in(cuts, row)], found[row])


@compiled
def weigh_draws(
    fit: tuple[Floats, ...], noise: Floats, weights: Floats, cuts: Floats, draws: Floats, found: Floats
) -> None:
    """Do as `weigh_regions` for draws from each run's `fit`: its observations, its residuals and their SD.

    The SD is one for each run, or for each of its points. `draws` is room for one run's, as many as the `noise`.
    """
    for row in range(len(found)):
        observed, residuals, sds = fit[0][_row_in(fit[0], row)], fit[1][row], fit[2][row]
        for repeat in range(len(noise)):
            own, standard, first = draws[repeat * observed.size :], noise[repeat], sds[0]
            for at in range(observed.size):
                own[at] = (sds[at] if sds.size > 1 else first) * standard[at] + (observed[at] - residuals[at])
        _weigh(draws, weights, cuts[_row_in(cuts, row)], found[row])


@compiled_in_any_order
def sum_thirds(positions: Floats, errors: Floats, weights: Floats, cuts: Floats, found: Floats) -> None:
    """Fill `found[run]` with the weight, |error| and error² up to the first of `cuts[:, run]`, between, and beyond."""
    for row in range(len(found)):
        position, error, first, last = positions[row], errors[row], cuts[0, row], cuts[1, row]
        a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = 0.0
        for at in range(position.size):
            size, weight = abs(error[at]), weights[at] if weights.size else 1.0
            a, c = weight if position[at] <= first else 0.0, weight if position[at] > last else 0.0
            b = weight if (position[at] > first) & (position[at] <= last) else 0.0
            a0, a1, a2 = a0 + a, a1 + a * size, a2 + a * size * size
            b0, b1, b2 = b0 + b, b1 + b * size, b2 + b * size * size
            c0, c1, c2 = c0 + c, c1 + c * size, c2 + c * size * size
        for place, total in enumerate((a0, a1, a2, b0, b1, b2, c0, c1, c2)):
            found[row, place] = total
