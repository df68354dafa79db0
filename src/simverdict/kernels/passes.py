"""Compiled passes over the points of a stack of runs: sums by block, the fitted line, and sums of its residuals.

Arrays are `[run, point]`, or have one row that serves all runs. An empty array of weights means that they are equal.
Only sums are taken in any order. Differences are taken as written, since an offset would otherwise cost digits.
"""

import math
from typing import NamedTuple

import numpy as np

from simverdict.data.arrays import Floats, StoredRows
from simverdict.data.compiled import compiled, compiled_in_any_order
from simverdict.data.stretches import CHUNK, Stretches

SUMMED_AT_ONCE = 16_384  # before the total is added to, which keeps its rounding small
Line = tuple[float, float, float]  # of one run: its `scale`, `shift` and `inverse_total`
Points = tuple[Floats, Floats, Floats, Floats]  # of one run: the predictor, residuals, importance and precision


class Fitted(NamedTuple):
    """Least-squares lines as the passes read them. A point's position is predictor × `scale` − `shift`."""

    predictor: Floats
    residuals: Floats
    importance: Floats
    precision: Floats
    scale: Floats
    shift: Floats
    inverse_total: Floats
    full_leverage: float


def scratch() -> Floats:
    """Return room for four terms at each point of a chunk."""
    return np.empty(4 * CHUNK)


@compiled
def _row_in(stack: Floats, row: int) -> int:
    return row if len(stack) > 1 else 0


@compiled
def _weight(weights: Floats, at: int) -> float:
    return weights[at] if weights.size else 1.0


@compiled
def _inverse(value: float) -> float:
    return 1 / value if value > 0 else 0.0


@compiled
def _scaled(value: float, scale: float, shift: float) -> float:
    return value * scale - shift


@compiled
def _less(value: float, origin: float) -> float:
    return value - origin


@compiled
def _put(terms: Floats, at: int, four: tuple[float, float, float, float]) -> None:
    terms[at], terms[CHUNK + at], terms[2 * CHUNK + at], terms[3 * CHUNK + at] = four


@compiled
def _add_four(sums: Floats, row: int, block: int, factor: float, four: tuple[float, float, float, float]) -> None:
    sums[0, row, block] += factor * four[0]
    sums[1, row, block] += factor * four[1]
    sums[2, row, block] += factor * four[2]
    sums[3, row, block] += factor * four[3]


@compiled_in_any_order
def _add_terms(terms: Floats, start: int, number: int, stretches: Stretches, sums: Floats, row: int) -> int:
    """Add four terms of the chunk at `start` to `sums[term, row, block]`, from one stretch on, and return the next."""
    ends, weights = stretches.ends, stretches.weights[start : start + CHUNK]
    for term in range(4):
        own = terms[term * CHUNK :]
        for at in range(weights.size):
            own[at] *= weights[at]
    first, chunk = np.uint64(0), np.uint64(CHUNK)
    while number < ends.size and ends[np.uint64(number)] <= start + CHUNK:
        stretch = np.uint64(number)
        stop, a, b, c, d = np.uint64(ends[stretch] - start), 0.0, 0.0, 0.0, 0.0
        for point in range(first, stop):
            a, b = a + terms[point], b + terms[point + chunk]
            c, d = c + terms[point + chunk + chunk], d + terms[point + chunk + chunk + chunk]
        _add_four(sums, row, stretches.blocks[stretch], _weight(stretches.factors, number), (a, b, c, d))
        first, number = stop, number + 1
    return number


@compiled_in_any_order
def add_by_block(values: Floats, stretches: Stretches, sums: Floats) -> None:
    """Add each row's values to `sums[row, block]`."""
    weights = stretches.weights
    for row in range(len(values)):
        own, first = values[row], np.uint64(0)
        for stretch in range(stretches.ends.size):
            stop, total = np.uint64(stretches.ends[stretch]), 0.0
            for at in range(first, stop):
                total += own[at] * (weights[at] if weights.size else 1.0)
            sums[row, stretches.blocks[stretch]] += _weight(stretches.factors, stretch) * total
            first = stop


@compiled_in_any_order
def _total(values: Floats) -> float:
    total = 0.0
    for at in range(values.size):
        total += values[at]
    return total


@compiled
def centre_each(sums: Floats, share: Floats, found: Floats) -> None:
    """Fill `found[row, block]` with each sum less its block's share of the row's total."""
    for row in range(len(sums)):
        total = _total(sums[row])
        for block in range(share.size):
            found[row, block] = sums[row, block] - total * share[block]


@compiled_in_any_order
def add_moments(
    runs: StoredRows, observed: StoredRows, x0: Floats, y0: Floats, stretches: Stretches, sums: Floats
) -> None:
    """Add e, e², |e|, xy, x, x², y and y² to `sums[term, run, block]`, for errors e and deviations x and y."""
    weights = stretches.weights
    for row in range(runs.starts.size):
        own, first = _row_in(observed.starts, row), np.uint64(0)
        xs, ys = runs.memory[runs.starts[row] :], observed.memory[observed.starts[own] :]
        run_origin, observed_origin = x0[row], y0[own]
        for stretch in range(stretches.ends.size):
            stop = np.uint64(stretches.ends[stretch])
            e1 = e2 = size = xy = x1 = x2 = y1 = y2 = 0.0
            for at in range(first, stop):
                run, weight = np.float64(xs[at]), weights[at] if weights.size else 1.0
                e, x, y = _less(run, ys[at]), _less(run, run_origin), _less(ys[at], observed_origin)
                e1, e2, size, xy = e1 + weight * e, e2 + weight * e * e, size + weight * abs(e), xy + weight * x * y
                x1, x2, y1, y2 = x1 + weight * x, x2 + weight * x * x, y1 + weight * y, y2 + weight * y * y
            first, block, factor = stop, stretches.blocks[stretch], _weight(stretches.factors, stretch)
            _add_four(sums, row, block, factor, (e1, e2, size, xy))
            _add_four(sums[4:], row, block, factor, (x1, x2, y1, y2))


@compiled_in_any_order
def _products(points: Points, response: Floats, scale: float, shift: float, level: float) -> tuple[float, ...]:
    """Return the weighted sums of x, y, x² and xy, for the scaled predictor x and the response less a level, y."""
    predictor, _, importance, precision = points
    xs = ys = squares = product = 0.0
    for at in range(predictor.size):
        weight = _weight(importance, at) * _weight(precision, at)
        x, y = _scaled(predictor[at], scale, shift), _less(response[at], level)
        xs, ys, squares, product = xs + weight * x, ys + weight * y, squares + weight * x * x, product + weight * x * y
    return xs, ys, squares, product


@compiled
def _all_products(
    fitted: Fitted, response: Floats, row: int, scale: float, shift: float, level: float
) -> tuple[float, ...]:
    xs = ys = squares = product = 0.0
    for start in range(0, response.size, SUMMED_AT_ONCE):
        stop = start + SUMMED_AT_ONCE
        own = _products(_points(fitted, row, start, stop), response[start:stop], scale, shift, level)
        xs, ys, squares, product = xs + own[0], ys + own[1], squares + own[2], product + own[3]
    return xs, ys, squares, product


@compiled
def _leave_residuals(predictor: Floats, response: Floats, line: tuple[float, ...], residuals: Floats) -> None:
    scale, shift, level, rise = line
    for at in range(predictor.size):
        residuals[at] = (response[at] - level) - _scaled(predictor[at], scale, shift) * rise


@compiled_in_any_order
def _squares(points: Points, scale: float, shift: float) -> tuple[float, float]:
    """Return the sums of the residuals' weighted squares, and of the squares of the points' shares in the slope."""
    (predictor, residuals, importance, precision), left, fourth = points, 0.0, 0.0
    for at in range(predictor.size):
        weight, position = _weight(importance, at) * _weight(precision, at), _scaled(predictor[at], scale, shift)
        left, fourth = left + weight * residuals[at] ** 2, fourth + (weight * position * position) ** 2
    return left, fourth


@compiled
def fit_each(fitted: Fitted, responses: Floats, reaches: Floats, residuals: Floats, found: Floats) -> None:
    """Fit each run's line, and fill `found[run]`: centre, spread, level, rise and the two sums of `_squares`.

    The `scale` of `fitted` is as yet 1 / reach, or 0 for a constant predictor.
    """
    for row in range(len(residuals)):
        response, reach, (scale, _, share) = responses[_row_in(responses, row)], reaches[row], _line(fitted, row)
        xs, ys, _, _ = _all_products(fitted, response, row, 1 / reach, 0.0, 0.0)
        centre, level = xs * share * reach, ys * share
        xs, ys, squares, product = _all_products(fitted, response, row, scale, centre * scale, level)
        centre, level = centre + xs * share * reach, level + ys * share  # what rounding took from the means
        spread, rise = math.sqrt(squares * share) * reach, product * _inverse(math.sqrt(squares / share))
        line, left, fourth = (_inverse(spread), centre * _inverse(spread), level, rise), 0.0, 0.0
        for start in range(0, response.size, SUMMED_AT_ONCE):
            stop = start + SUMMED_AT_ONCE
            points = _points(fitted, row, start, stop)
            _leave_residuals(points[0], response[start:stop], line, residuals[row, start:stop])
            own = _squares(points, line[0], line[1])
            left, fourth = left + own[0], fourth + own[1]
        for place, value in enumerate((centre, spread, level, rise, left, fourth)):
            found[row, place] = value


@compiled
def _points(fitted: Fitted, row: int, start: int, stop: int) -> Points:
    importance, precision = fitted.importance[start:stop], fitted.precision[_row_in(fitted.precision, row), start:stop]
    return fitted.predictor[row, start:stop], fitted.residuals[row, start:stop], importance, precision


@compiled
def _chunk(fitted: Fitted, row: int, stretches: Stretches, start: int) -> Points:
    return _points(fitted, row, stretches.first + start, stretches.first + min(start + CHUNK, stretches.ends[-1]))


@compiled
def _line(fitted: Fitted, row: int) -> Line:
    return fitted.scale[row], fitted.shift[row], fitted.inverse_total[row]


@compiled
def _point(points: Points, line: Line, at: int) -> tuple[float, float, float, float, float, float]:
    """Return a point's position, residual, evened residual, importance, precision and leverage."""
    position, residual = _scaled(points[0][at], line[0], line[1]), points[1][at]
    importance, precision = _weight(points[2], at), _weight(points[3], at)
    evened = residual * math.sqrt(precision) if points[3].size else residual
    return position, residual, evened, importance, precision, (position**2 + 1) * line[2] * (importance * precision)


@compiled
def add_pulls(fitted: Fitted, levered: Floats, stretches: Stretches, terms: Floats, sums: Floats) -> None:
    """Add each point's pull on the level, on the rise and on the variance to `sums[term, run, block]`.

    Where a run is `levered`, a residual is taken as if its point had been left out (HC3).
    """
    for row in range(len(levered)):
        number, line, counts, full = 0, _line(fitted, row), levered[row], fitted.full_leverage
        for start in range(0, stretches.ends[-1], CHUNK):
            points = _chunk(fitted, row, stretches, start)
            for at in range(points[0].size):
                position, residual, _, _, precision, leverage = _point(points, line, at)
                pull = residual * precision
                if counts:
                    pull /= 1 - min(leverage, full)
                _put(terms, at, (pull, pull * position, residual * precision * residual, 0.0))
            number = _add_terms(terms, start, number, stretches, sums, row)


@compiled
def _put_influences(points: Points, line: Line, inverse_sigma: float, full: float, terms: Floats) -> None:
    """Store each point's Cook's distance times the number of coefficients, and its leverage."""
    for at in range(points[0].size):
        _, _, evened, importance, _, leverage = _point(points, line, at)
        distance = leverage / (1 - leverage) ** 2 * (importance * (evened * inverse_sigma) ** 2)
        terms[at], terms[CHUNK + at] = distance if leverage < full else np.inf, leverage


@compiled
def _highest(values: Floats, bound: float) -> int:
    """Return the place of the first of the highest values, or −1 if none is above the bound."""
    above, place = 0, -1
    for at in range(values.size):  # many at a time, unlike the search
        above += values[at] > bound
    for at in range(values.size if above else 0):
        if values[at] > bound:
            place, bound = at, values[at]
    return place


@compiled_in_any_order
def _add_powers(points: Points, line: Line, inverse_sigma: float, sums: Floats) -> None:
    z1 = z2 = z3 = z4 = x3 = x4 = x5 = x6 = x2r = x3r = xz2 = x2 = x1 = 0.0
    for at in range(points[0].size):
        x, residual, evened, importance, precision, _ = _point(points, line, at)
        z, xx, weight = _scaled(evened, inverse_sigma, 0.0), x * x, importance * precision
        zz, one, two, three = z * z, importance * x, weight * xx, weight * xx * x
        z1, z2, z3, z4 = z1 + importance * z, z2 + importance * zz, z3 + importance * zz * z, z4 + importance * zz * zz
        x3, x4, x5, x6 = x3 + three, x4 + two * xx, x5 + three * xx, x6 + three * xx * x
        x2r, x3r, xz2, x2, x1 = x2r + two * residual, x3r + three * residual, xz2 + one * zz, x2 + one * x, x1 + one
    for place, total in enumerate((z1, z2, z3, z4, x3, x4, x5, x6, x2r, x3r, xz2, x2, x1)):
        sums[place] += total


@compiled
def add_residual_powers(fitted: Fitted, inverse_sigma: Floats, terms: Floats, sums: Floats, worst: Floats) -> None:
    """Add up powers of the evened residual over σ, z, and of the position, x, and find the most influential point.

    `sums[run]` gains z to z⁴, x³ to x⁶, x² and x³ times the residual, xz², x² and x. `worst[run]` becomes the greatest
    Cook's distance times the number of coefficients, its point, that point's leverage, and the greatest leverage.
    """
    for row in range(len(sums)):
        line, cook, most = _line(fitted, row), -1.0, -1.0
        for start in range(0, fitted.predictor.shape[1], CHUNK):
            points = _points(fitted, row, start, start + CHUNK)
            _add_powers(points, line, inverse_sigma[row], sums[row])
            _put_influences(points, line, inverse_sigma[row], fitted.full_leverage, terms)
            distances, leverages = terms[: points[0].size], terms[CHUNK : CHUNK + points[0].size]
            at, farthest = _highest(distances, cook), _highest(leverages, most)
            if at >= 0:
                cook = worst[row, 0] = distances[at]
                worst[row, 1], worst[row, 2] = start + at, leverages[at]
            if farthest >= 0:
                most = worst[row, 3] = leverages[farthest]


@compiled
def _coefficients(cubics: Floats, which: int, row: int) -> tuple[float, float, float, float]:
    return cubics[which, 0, row], cubics[which, 1, row], cubics[which, 2, row], cubics[which, 3, row]


@compiled
def _cubic(coefficients: tuple[float, float, float, float], x: float) -> float:
    return ((coefficients[0] * x + coefficients[1]) * x + coefficients[2]) * x + coefficients[3]


@compiled_in_any_order
def _sum_of_squares(values: Floats, scale: float) -> float:
    total = 0.0
    for at in range(values.size):
        total += _scaled(values[at], scale, 0.0) ** 2
    return total


@compiled
def add_trends(
    fitted: Fitted, cubics: Floats, limits: Floats, stretches: Stretches, terms: Floats, sums: Floats, squares: Floats
) -> None:
    """Add to `sums[term, run, block]` the pull on the bend, the clipped position, √|residual| and their product.

    `cubics[which, power, run]` are the bend and the two polynomials that add to a point's leverage. `limits[:, run]`
    are the least and greatest position, whether the run is levered, and the scale of the pulls in their `squares`.
    """
    for row in range(len(squares)):
        bend, square, cube = _coefficients(cubics, 0, row), _coefficients(cubics, 1, row), _coefficients(cubics, 2, row)
        low, high, levered, scale = limits[0, row], limits[1, row], limits[2, row], limits[3, row]
        number, line, full = 0, _line(fitted, row), fitted.full_leverage
        for start in range(0, stretches.ends[-1], CHUNK):
            points = _chunk(fitted, row, stretches, start)
            for at in range(points[0].size):
                x, residual, evened, importance, precision, leverage = _point(points, line, at)
                curve = _cubic(bend, x)
                pull = residual - curve
                if levered:
                    added = (_cubic(square, x) ** 2 + _cubic(cube, x) ** 2) * importance * precision
                    pull /= 1 - min(leverage + added, full)
                place, size = min(max(x, low), high), math.sqrt(abs(evened))
                _put(terms, at, (pull * (curve * precision), place, size, place * size))
            squares[row] += _sum_of_squares(terms[: points[0].size], scale)
            number = _add_terms(terms, start, number, stretches, sums, row)
