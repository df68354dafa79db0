"""Point patterns in a rectangle: their four canonical statistics, and the models made of those."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from simverdict.data.arrays import Floats
from simverdict.errors import StudyError

STATISTICS = ("n", "s", "w", "u")
N, S, W, U = range(4)
MODELS = {"poisson": (N,), "strauss": (N, S), "saturation": (N, U), "triplets": (N, S, W)}
MIN_POINTS, MAX_POINTS = 10, 5_000
MAX_MEAN_NEIGHBOURS = 30
MIN_SHARE_SPANNED = 0.1


@dataclass(frozen=True)
class Geometry:
    """The window of a point pattern, its boundary, and the radius and saturation that define its statistics."""

    window: tuple[float, float, float, float]  # xmin, xmax, ymin, ymax
    periodic: bool
    radius: float
    saturation: float

    @property
    def origin(self) -> Floats:
        """The window's lower left corner, as x and y."""
        return np.array(self.window[::2], dtype=float)

    @property
    def sides(self) -> Floats:
        """The window's width and height."""
        return np.array(self.window[1::2]) - self.origin

    @property
    def area(self) -> float:
        """The window's area, in the squared units of the coordinates."""
        return float(self.sides.prod())

    @property
    def reach(self) -> float:
        """The radius plus the coordinates' rounding error, so that 0.15 - 0.1 is within 0.05 in any units."""
        return self.radius + 8 * float(np.spacing(float(np.abs(self.window).max())))


def canonical_statistics(points: Floats, geometry: Geometry) -> Floats:
    """Count a pattern's points, pairs of neighbours, triples of mutual neighbours, and saturated neighbours.

    The last is Σ min(saturation, neighbours of a point). In order they are n, s, w and u.
    """
    pairs = _tree(points, geometry).query_pairs(geometry.reach, output_type="ndarray")
    ordered = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(points),) * 2).tocsr()
    neighbours = np.bincount(pairs.ravel(), minlength=len(points))
    triples = (ordered @ ordered).multiply(ordered).sum()
    return np.array([len(points), len(pairs), triples, np.minimum(neighbours, geometry.saturation).sum()], dtype=float)


def neighbour_counts(points: Floats, geometry: Geometry) -> Floats:
    """Return how many other points lie within the radius of each point."""
    tree = _tree(points, geometry)
    return tree.query_ball_point(tree.data, geometry.reach, return_length=True) - 1.0


def share_spanned(points: Floats, geometry: Geometry) -> float:
    """The share of the window that the smallest rectangle round the points covers."""
    return float(np.ptp(points, axis=0).prod() / geometry.area)


def check_pattern(points: Floats, geometry: Geometry, models: tuple[str, ...]) -> None:
    """Refuse a pattern that the models cannot have made, or to which one of them has no fit."""
    _check_points(points, geometry)
    neighbours = neighbour_counts(points, geometry)
    if neighbours.mean() > MAX_MEAN_NEIGHBOURS:
        raise StudyError(
            f"With `radius` {geometry.radius:g} a point has {neighbours.mean():.0f} neighbours on average, and the "
            f"limit is {MAX_MEAN_NEIGHBOURS}. Give a smaller `radius`, in the units of the coordinates."
        )
    _check_fits_exist(points, geometry, neighbours, {column for name in models for column in MODELS[name]})


def _check_points(points: Floats, geometry: Geometry) -> None:
    if not MIN_POINTS <= len(points) <= MAX_POINTS:
        fault = "too few" if len(points) < MIN_POINTS else "too many"
        raise StudyError(f"There are {fault} points: {len(points):,}. A pattern needs {MIN_POINTS} to {MAX_POINTS:,}.")
    outside = ((points < geometry.window[::2]) | (points > geometry.window[1::2])).any(axis=1)
    low, high = points.min(axis=0), points.max(axis=0)
    advice = (
        f"The points span x {low[0]:.10g} to {high[0]:.10g} and y {low[1]:.10g} to {high[1]:.10g}. Set `window` to "
        "the surveyed area, as [xmin, xmax, ymin, ymax]."
    )
    if outside.any():
        raise StudyError(
            f"{outside.sum():,} of the {len(points):,} points {'is' if outside.sum() == 1 else 'are'} outside the "
            f"window, the first at {_place(points[outside][0])}. {advice}"
        )
    if share_spanned(points, geometry) < MIN_SHARE_SPANNED:
        raise StudyError(f"Over {1 - MIN_SHARE_SPANNED:.0%} of the window lies beyond the outermost points. {advice}")
    places, counts = np.unique(points, axis=0, return_counts=True)
    if len(places) < len(points):
        raise StudyError(
            f"The point {_place(places[counts.argmax()])} is given {counts.max()} times, and the {len(points):,} "
            f"points have only {len(places):,} places. These models never put two points in one place, and repeats "
            "would pass for clustering. Remove them, or give the coordinates with more digits."
        )


def _check_fits_exist(points: Floats, geometry: Geometry, neighbours: Floats, used: set[int]) -> None:
    """Raise StudyError if a statistic is at the end of its possible range, which sends its parameter to infinity."""
    radius, cap = f"`radius` ({geometry.radius:g})", f"`saturation` ({geometry.saturation:g})"
    if neighbours.max() == 0:
        cause = f"no two points are within {radius} of each other. Give a larger one, in the units of the coordinates"
    elif neighbours.min() == len(points) - 1:
        cause = f"all points are within {radius} of each other. Give a smaller one, in the units of the coordinates"
    elif W in used and canonical_statistics(points, geometry)[W] == 0:
        cause = f"no three points are all within {radius} of each other. Give a larger one, or leave out `triplets`"
    elif U in used and neighbours.min() >= geometry.saturation:
        cause = f"every point has at least {cap} neighbours. Give a larger `saturation` or a smaller `radius`"
    elif {S, U} <= used and neighbours.max() <= geometry.saturation:
        cause = (
            f"no point has more than {cap} neighbours, so u is just twice s. Give a `saturation` below "
            f"{neighbours.max():.0f} or a larger `radius`"
        )
    else:
        return
    raise StudyError(f"The maximum likelihood fit does not exist: {cause}.")


def _tree(points: Floats, geometry: Geometry) -> KDTree:
    shifted = points - geometry.origin
    return KDTree(shifted % geometry.sides, boxsize=geometry.sides) if geometry.periodic else KDTree(shifted)


def _place(point: Floats) -> str:
    return f"({point[0]:.10g}, {point[1]:.10g})"
