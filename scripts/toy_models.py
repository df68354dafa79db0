"""Small models, on which the calibration scripts try suggestions and intervals. Each returns `[step, run]`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.optimize import least_squares
from scipy.signal import lfilter
from scipy.special import exp1
from scipy.stats import qmc

from simverdict.data.arrays import Floats

HYMOD_INPUT = Path(__file__).parents[2] / "shared/data/public/spotpy/hymod_input.csv"
DAYS = 200
_weather = np.random.default_rng(0)
RAIN = _weather.exponential(9, DAYS) * (_weather.random(DAYS) < 0.35)
TEMPERATURE = 5 - 11 * np.cos(np.arange(DAYS) * np.pi / 170) + _weather.normal(0, 3, DAYS)
LONG_RAIN = _weather.exponential(9, 1460) * (_weather.random(1460) < 0.35)


def pumping_test(transmissivity: Floats, storativity: Floats) -> Floats:
    """Theis's drawdown, 30 m from a well."""
    days = np.geomspace(0.002, 2, 40)[:, None]
    return 500 / (4 * np.pi * transmissivity) * exp1(30**2 * storativity / (4 * transmissivity * days))


def epidemic(contact: Floats, incubation: Floats, illness: Floats, seeded: Floats) -> Floats:
    """The share of people who are infectious, in an SEIR model with daily steps."""
    susceptible, exposed, infectious, series = 1 - seeded, 0 * seeded, seeded, []
    for _ in range(DAYS):
        caught = susceptible * -np.expm1(-contact * infectious)
        fell_ill, recovered = exposed * -np.expm1(-1 / incubation), infectious * -np.expm1(-1 / illness)
        susceptible, exposed = susceptible - caught, exposed + caught - fell_ill
        series.append(infectious := infectious + fell_ill - recovered)
    return np.array(series)


def catchment(
    freezing: Floats, melt: Floats, capacity: Floats, shape: Floats,
    evaporation: Floats, percolation: Floats, quick: Floats, slow: Floats,
) -> Floats:  # fmt: skip
    """Daily flow from snow, soil and two stores, after HBV."""
    snow, soil, upper, lower, series = 0 * melt, capacity / 2, 0 * melt, 0 * melt + 20, []
    for rain, temperature in zip(RAIN, TEMPERATURE, strict=True):
        snowfall = rain * (temperature < freezing)
        melted = np.minimum(snow, melt * np.maximum(temperature - freezing, 0))
        water, snow = rain - snowfall + melted, snow + snowfall - melted
        runoff = water * np.minimum(soil / capacity, 1) ** shape
        soil = soil + water - runoff - evaporation * max(temperature, 0) * np.minimum(soil / capacity, 1)
        down = np.minimum(upper + runoff, percolation)
        upper, lower = upper + runoff - down, lower + down
        series.append(quick * upper + slow * lower)
        upper, lower = upper * (1 - quick), lower * (1 - slow)
    return np.array(series)


@cache
def gauge() -> pd.DataFrame:
    """Five years of daily rain and evaporation in mm, and flow in l/s from 1.783 km². The first has no flow."""
    return pd.read_csv(HYMOD_INPUT, sep=";").set_axis(["date", "rain", "evaporation", "flow"], axis=1)


def hymod(cmax: Floats, bexp: Floats, alpha: Floats, slow: Floats, quick: Floats) -> Floats:
    """HYMOD at the gauge, after a year of warming up: a soil of varying depth, three quick stores and a slow one."""
    weather, runs = gauge()[["rain", "evaporation"]].to_numpy().tolist(), []
    for deepest, shape, share, *rates in np.column_stack([cmax, bexp, alpha, slow, quick]).tolist():
        full, stored, excess = deepest / (shape + 1), 0.0, []
        for rain, evaporation in weather:
            depth = deepest * (1 - abs(1 - stored / full) ** (1 / (shape + 1)))
            wetted = full * (1 - (1 - min((depth + rain) / deepest, 1)) ** (shape + 1))
            excess.append(max(rain - (wetted - stored), 0))
            stored = max(wetted * (1 - evaporation / full), 0)
        flows = [(1 - share) * np.array(excess), share * np.array(excess)]
        for at in (0, 1, 1, 1):
            flows[at] = lfilter([rates[at]], [1, rates[at] - 1], flows[at])
        runs.append(sum(flows)[366:] * 1.783e6 / 86400)
    return np.array(runs).T


def stores(drying: Floats, runoff: Floats, share: Floats, quick: Floats, slow: Floats, *_inert: Floats) -> Floats:
    """Four years of daily flow: rain on wet ground runs off through a quick store and a slow one, after IHACRES."""
    runs = []
    for days, part, to_quick, *rates in np.column_stack([drying, runoff, share, quick, slow]).tolist():
        wetness = lfilter([1 / days], [1, 1 / days - 1], LONG_RAIN)
        fast, late = (lfilter([rate], [1, rate - 1], part * LONG_RAIN * np.tanh(wetness / 5)) for rate in rates)
        runs.append(to_quick * fast + (1 - to_quick) * late)
    return np.array(runs).T


def tide(period: Floats, lag: Floats, height: Floats) -> Floats:
    """A wave whose period is unknown, so that the RMSE has a valley wherever a few of its crests line up."""
    return height * np.sin(2 * np.pi * np.linspace(0, 1, DAYS)[:, None] / period - lag)


@dataclass(frozen=True)
class Model:
    simulate: Callable[..., Floats]
    ranges: dict[str, tuple[float, float]]
    logarithmic: tuple[str, ...]

    def values(self, positions: Floats) -> Floats:
        return np.column_stack(
            [
                low * (high / low) ** each if name in self.logarithmic else low + (high - low) * each
                for (name, (low, high)), each in zip(self.ranges.items(), positions.T, strict=True)
            ]
        )

    def at(self, positions: Floats) -> pd.DataFrame:
        return pd.DataFrame(self.values(positions), columns=list(self.ranges))

    def sweep(self, count: int, random: Generator) -> pd.DataFrame:
        return self.at(qmc.LatinHypercube(len(self.ranges), seed=random).random(count))

    @property
    def space(self) -> dict[str, dict]:
        scales = {name: "log" if name in self.logarithmic else "linear" for name in self.ranges}
        return {name: {"min": low, "max": high, "scale": scales[name]} for name, (low, high) in self.ranges.items()}

    def run(self, sets: pd.DataFrame) -> Floats:
        """Return a row of values for each parameter set."""
        return self.simulate(*sets[list(self.ranges)].to_numpy().T).T

    def fit(self, observed: Floats, start: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the least-squares position by the model itself, with its errors and their slopes there."""

        def run(positions: Floats) -> Floats:
            return self.simulate(*self.values(positions).T).T

        def slopes(position: Floats) -> Floats:
            runs = run(np.vstack([position, position + 1e-6 * np.eye(position.size)]))
            return (runs[1:] - runs[0]).T / 1e-6

        found = least_squares(lambda at: run(at[None])[0] - observed, start, slopes, (0, 1), max_nfev=40)
        return found.x, found.fun, found.jac

    def observe(self, random: Generator) -> tuple[Floats, Floats]:
        """Return a position inside the ranges, and its run with errors of a tenth of its SD; for HYMOD, the gauge."""
        position = random.uniform(0.1, 0.9, (1, len(self.ranges)))
        if self.simulate is hymod:
            return position[0], gauge()["flow"].to_numpy()[366:]
        truth = self.run(self.at(position))[0]
        return position[0], truth + random.normal(0, 0.1 * truth.std(), truth.shape)

    def scorer(self, random: Generator) -> Callable[[pd.DataFrame], Floats]:
        """Return the RMSE of parameter sets against new observations."""
        observed = self.observe(random)[1]
        return lambda sets: np.sqrt(np.mean((self.run(sets) - observed) ** 2, axis=1))


MODELS = {
    "pumping": Model(
        pumping_test, {"transmissivity": (10, 3000), "storativity": (1e-5, 1e-2)}, ("transmissivity", "storativity")
    ),
    "epidemic": Model(
        epidemic,
        {"contact": (0.25, 0.9), "incubation": (2, 8), "illness": (4, 12), "seeded": (1e-5, 1e-2)},
        ("seeded",),
    ),
    "catchment": Model(
        catchment,
        {"freezing": (-2, 2), "melt": (1, 6), "capacity": (50, 500), "shape": (1, 5)}
        | {"evaporation": (0.1, 0.4), "percolation": (0.2, 4), "quick": (0.05, 0.6), "slow": (0.002, 0.1)},
        ("capacity", "slow"),
    ),
    "hymod": Model(
        hymod,
        {"cmax": (1, 500), "bexp": (0.1, 2), "alpha": (0.1, 0.99), "slow": (0.001, 0.1), "quick": (0.1, 0.99)},
        (),
    ),
    "stores": Model(
        stores,
        {"drying": (3, 40), "runoff": (0.3, 0.9), "share": (0.2, 0.8), "quick": (0.2, 0.7), "slow": (0.01, 0.08)}
        | {"inert": (0, 1)},
        ("drying", "slow"),
    ),
    "tide": Model(tide, {"period": (0.08, 1), "lag": (0, 6.28), "height": (0.5, 2)}, ("period",)),
}
