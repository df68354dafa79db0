"""What the verdict says of the parameters."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from calibrate_suggest import inert_sweep, ranking_of

from simverdict.ranking.calibration.parameter_axes import Axis, is_bookkeeping
from simverdict.ranking.calibration.sweeps import sweeps_of
from simverdict.ranking.verdict.parameters import sweep_advice, sweep_sentences


def read(sets, scores, tied=1):
    table = ranking_of(sets, np.asarray(scores, float))
    table["tied"] = table["rank"] <= tied
    sweeps = sweeps_of(table, list(sets), table["simulation"][0])
    return {sweep.name: sweep for sweep in sweeps}, sweep_sentences(sweeps)


def grid(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def uniform(count, names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(1, 2, (count, len(names))), columns=list(names))


def test_a_grid_is_summed_up_in_two_sentences():
    sets = grid(k=[1e-5, 1e-4, 1e-3, 1e-2], d=[1.5, 2, 2.5, 3, 3.5], idle=[1, 2, 3], fixed=[7])
    sweeps, sentences = read(sets, np.log10(sets.k) / 2 + (sets.d - 2.6) ** 2, tied=6)
    assert sentences == [
        "The best run has k = 1e−5, d = 2.5 and idle = 1 (tied runs span all values tried).",
        "The score depends on k and d, but hardly on idle; lower k than was tried may fit better.",
    ]
    assert sweep_advice(list(sweeps.values())) == ["The best run is on the edge of the sweep, so extend it to lower k."]
    assert (sweeps["idle"].edge, sweeps["idle"].extend, sweeps["fixed"].matters) == ("lower", None, None)


@pytest.mark.parametrize(
    ("levels", "extend"),
    [
        (np.arange(8) / 10, None),
        (np.arange(1, 9), None),  # the next whole number is zero
        (np.linspace(0.003, 1, 200), None),
        (np.arange(2, 10), "lower"),
        (np.geomspace(1e-9, 1, 8), "lower"),
        (np.arange(8) - 3.5, "lower"),
    ],
)
def test_a_sweep_is_not_extended_at_zero(levels, extend):
    for sign, side in ((1, extend), (-1, extend and "upper")):
        sweep = read(pd.DataFrame({"k": sign * levels}), levels)[0]["k"]
        assert (sweep.matters, sweep.extend) == (True, side)


def test_seeds_are_neither_named_nor_counted_as_more_evidence():
    sets = grid(k=[1.5, 2.5, 3.5], Seed=range(1, 21))
    sweeps, sentences = read(sets, sets.k + sets.Seed / 100)
    assert sentences == [
        "The best run has k = 1.5 (the lowest tried).",
        "The runs are too few to show whether k matters.",
    ]
    assert sweeps["Seed"].extend is None
    assert all(map(is_bookkeeping, ["random_seed", "Realization", "member id"]))
    assert not any(map(is_bookkeeping, ["seed_mass", "seeded"]))


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_nothing_is_claimed_from_a_few_runs(count):
    sets = uniform(count, "a")
    assert read(sets, sets.a)[0]["a"].matters is None


def test_parameters_that_move_together_get_no_credit():
    sets = uniform(60, "a").eval("b = a ** 3")
    assert read(sets, sets.a)[1][1] == "The sweep varies a and b together, so it cannot show which of them matters."


def test_an_effect_that_lies_only_in_an_interaction_is_found():
    sets = uniform(100, "abc")
    sweeps, _ = read(sets, (sets.a - 1.5) * (sets.b - 1.5))
    assert [bool(sweep.matters) for sweep in sweeps.values()] == [True, True, False]


def test_a_parameter_that_decides_among_the_good_runs_is_not_called_slight():
    for levels, matters in ((20, True), (3, None)):
        sets = grid(a=np.arange(16) + 0.5, b=np.arange(levels) + 0.5)
        assert read(sets, 100 * sets.a + sets.b)[0]["b"].matters is matters


def test_influence_is_the_share_of_variance():
    sets = uniform(20_000, "abc")
    sweeps, _ = read(sets, sets.a + sets.b)
    assert [sweep.influence for sweep in sweeps.values()] == pytest.approx([0.5, 0.5, 0], abs=0.04)


@pytest.mark.parametrize("design", ["random", "noisy grid", "correlated", "curved"])
def test_an_inert_parameter_is_seldom_said_to_matter(design):
    found = [read(*inert_sweep(design, 125, np.random.default_rng(seed)))[0] for seed in range(25)]
    assert sum(bool(sweeps["inert"].matters) for sweeps in found) <= 1
    assert sum(bool(sweeps["transmissivity"].matters) for sweeps in found) >= 23


def test_text_is_a_parameter_unless_it_only_names_the_set():
    sets = grid(k=np.arange(8) + 0.5, scheme=["upwind", "central", "limited"], seed=[1, 2])
    sets["folder"] = sets.scheme + sets.k.astype(str)
    sweeps, sentences = read(sets, abs(sets.k - 3.4) + 5 * (sets.scheme == "upwind"), tied=4)
    assert "folder" not in sweeps
    assert (sweeps["scheme"].matters, sweeps["scheme"].tied) == (True, ("central", "limited"))
    assert "scheme = central (tied runs: central and limited)" in sentences[0]


def test_awkward_tables_are_read():
    sets = uniform(40, "ab").assign(empty=np.nan, file=[f"{at}.nc" for at in range(40)], on=[True, False] * 20)
    sets.loc[::3, "b"], sets.loc[1, "b"] = np.nan, np.inf
    sweeps, sentences = read(sets, sets.a.where(sets.a < 1.9))
    assert sweeps["a"].matters and not sweeps["b"].matters and "empty" not in sweeps
    assert "file" not in "".join(sentences)
    assert read(sets[["a"]], np.ones(40))[1][1] == "The score hardly depends on a."
    assert read(uniform(400, list(map(str, range(170)))), np.arange(400))[0]["0"].untested == "too many parameters"


@pytest.mark.parametrize(
    ("values", "logarithmic"),
    [
        ([1, 2, 4, 8], True),
        ([0, 1e-4, 1e-3, 1e-2], True),
        ([-100, -10, -1], True),
        ([*np.geomspace(1e-3, 1, 20), *np.linspace(0.5, 0.6, 30)], True),
        ([1, 2, 3, 4, 5], False),
        ([0, 0.25, 0.5, 0.75, 1], False),
        ([-1, 1, 10, 100], False),
    ],
)
def test_the_scale_of_a_sweep_is_recognised(values, logarithmic):
    axis = Axis.of("k", pd.Series(values))
    assert axis.logarithmic == logarithmic
    assert axis.from_unit(axis.to_unit(axis.levels)) == pytest.approx(axis.levels)
