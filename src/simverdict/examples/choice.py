"""Two demonstrations of choosing between models by simulation, on made-up data."""

from pathlib import Path

import numpy as np

from simverdict.data.arrays import Floats

SATURATION_THETA = np.array([4.212, 0, 0, 0.3626])

POINT_PATTERN_STUDY = """\
# A demonstration on made-up data: a clustered pattern drawn from the saturation process with θn = 4.212 and
# θu = 0.3626. The test is not told that, and has to choose between that process and the triplets process.
kind: point_pattern
observed: points.csv            # a row per point, with columns x and y
window: [0, 1, 0, 1]            # the surveyed area: xmin, xmax, ymin, ymax
boundary: free                  # or periodic, if the opposite sides of the window are joined
radius: 0.05                    # points this close are neighbours
saturation: 4.5                 # the most neighbours of one point that count in the saturation process
models: [saturation, triplets]  # any two of these, poisson and strauss
"""

LIKELIHOOD_STUDY = """\
# A demonstration on made-up data. Each of 24 × 24 plots, on a torus, is +1 where a plant grows and -1 where it does
# not. Do plots affect those that they share a side with, or those that they share a corner with? (The data were
# drawn with sides.) Either way the likelihood has a constant that is a sum of 2^576 terms, so it needs simulation.
#
# cover is the sum of the plots; sides and corners are sums of products over such pairs of plots. The probability of
# a field is proportional to exp(θ1 × cover + θ2 × sides + θ3 × corners). A Gibbs sampler wrote the draws.
kind: likelihood
observed: observed.csv    # one row: the three statistics of the data
simulations: draws/*.csv  # a file per value of θ: a row per draw, in the order drawn
parameters: theta.csv     # a row per file: its name, then θ, in columns named after the statistics
models:
  sides: [cover, sides]
  corners: [cover, corners]

# Delete all but one file of draws, and simverdict says where to simulate next.
"""

STATISTICS = "cover,sides,corners"
PLOTS, BURN_IN, SWEEPS = 24, 200, 2_000
SIDES, CORNERS = ((0, 1), (1, 0)), ((1, 1), (1, -1))
TRUE_THETA = (-0.05, 0.25, 0.0)
# A line from one model's fit to the other's.
DESIGN = np.linspace((-0.05, 0.25, 0.0), (-0.1, 0.0, 0.15), 6).round(3)


def write_point_pattern(folder: Path) -> None:
    """Write the point pattern example into a folder: points drawn from a saturation process, and a study file."""
    from simverdict.model_choice.patterns import Geometry
    from simverdict.model_choice.sampler import Sampler

    rng = np.random.default_rng(1)
    sampler = Sampler(rng.random((370, 2)), Geometry((0, 1, 0, 1), False, 0.05, 4.5), rng)
    sampler.draw(SATURATION_THETA, 1, 1_000_000)
    _write_table(folder / "points.csv", "x,y", sampler.points, "%.6f")
    (folder / "study.yaml").write_text(POINT_PATTERN_STUDY, encoding="utf-8")


def write_likelihood(folder: Path) -> None:
    """Write the likelihood example into a folder: its observed statistics, draws, parameters and study file."""
    observed, *files = _draw_fields(np.array([TRUE_THETA, *DESIGN]), np.random.default_rng(1))
    names = [f"run_{number + 1}" for number in range(len(files))]
    (folder / "draws").mkdir()
    _write_table(folder / "observed.csv", STATISTICS, observed[-1:], "%d")
    for name, draws in zip(names, files, strict=True):
        _write_table(folder / "draws" / f"{name}.csv", STATISTICS, draws, "%d")
    _write_table(folder / "theta.csv", f"name,{STATISTICS}", np.column_stack([names, DESIGN]), "%s")
    (folder / "study.yaml").write_text(LIKELIHOOD_STUDY, encoding="utf-8")


def _draw_fields(thetas: Floats, rng: np.random.Generator) -> Floats:
    """Run a Gibbs sampler for each θ, and return its statistics by `[θ, sweep, statistic]`.

    Plots two apart do not touch, so a quarter of them change at once.
    """
    fields = rng.choice(np.array([-1, 1], dtype=np.int8), (len(thetas), PLOTS, PLOTS))
    cover, sides, corners = thetas.T[:, :, None, None]
    draws = []
    for _ in range(BURN_IN + SWEEPS):
        for quarter in (np.s_[:, row::2, column::2] for row in (0, 1) for column in (0, 1)):
            pull = cover + sides * _around(fields, SIDES)[quarter] + corners * _around(fields, CORNERS)[quarter]
            fields[quarter] = np.where(rng.logistic(size=pull.shape) < 2 * pull, 1, -1)
        terms = fields, fields * _around(fields, SIDES) / 2, fields * _around(fields, CORNERS) / 2
        draws.append([term.sum(axis=(1, 2)) for term in terms])
    return np.transpose(draws[BURN_IN:], (2, 0, 1))


def _around(fields: np.ndarray, shifts: tuple[tuple[int, int], ...]) -> np.ndarray:
    return np.sum([np.roll(fields, (way * down, way * right), (1, 2)) for down, right in shifts for way in (1, -1)], 0)


def _write_table(path: Path, header: str, rows: np.ndarray, form: str) -> None:
    np.savetxt(path, rows, fmt=form, delimiter=",", header=header, comments="")
