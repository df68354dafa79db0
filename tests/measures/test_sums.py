"""Sums add: however a run is cut into slabs, its scores, rank and ties are the same."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import simverdict
from simverdict.uncertainty import blocks

DATES = pd.date_range("2001-01-01", periods=400, name="date")


def study(rng, form):
    observed = pd.DataFrame(rng.gamma(3, size=(400, 2)) + rng.choice([0, 1e4]), DATES, ["x", "y"])

    def noisy(error):
        return observed + rng.normal(0.1, error, observed.shape)

    errors = {"a": 0.5, "b": 0.52, "c": 0.6, "d": 2}
    runs = {name: [noisy(sd) for _ in range(3)] if form == "members" else noisy(sd) for name, sd in errors.items()}
    return observed, runs | {"twin": runs["a"]}


@pytest.mark.parametrize(
    ("form", "settings"),
    [
        ("plain", {}),
        ("plain", {"rank_by": "kge"}),
        ("plain", {"rank_by": "nse", "combine": "pooled"}),
        ("plain", {"rank_by": "mae", "uncertainty": 0.3}),
        ("plain", {"compare": "distribution"}),
        ("members", {}),
    ],
    ids=str,
)
def test_no_cut_changes_a_rank_a_tie_or_a_score(form, settings, monkeypatch):
    rng = np.random.default_rng(len(str(settings)))
    observed, runs = study(rng, form)
    whole, make = simverdict.score(observed, runs, **settings), blocks.Blocks.__init__

    def cut_at_random(self, layout, weights, *rest):
        make(self, layout, weights, *rest)
        edges = np.unique([0, *rng.integers(layout.size, size=rng.integers(1, 12)), layout.size]).tolist()
        self.pieces = [blocks.Piece.of(slice(*span), self.labels, weights, self.count) for span in pairwise(edges)]

    monkeypatch.setattr(blocks.Blocks, "__init__", cut_at_random)
    for _ in range(2):
        cut = simverdict.score(observed, runs, **settings)
        labels, numbers = ["simulation", "site", "rank", "tied"], ["score", "bias", "rmse", "mae", "nse", "kge", "crps"]
        pd.testing.assert_frame_equal(cut[labels], whole[labels])
        np.testing.assert_allclose(cut[numbers], whole[numbers], rtol=1e-12, atol=1e-12)
        assert (cut.attrs["best"], cut.attrs["tied"]) == (whole.attrs["best"], whole.attrs["tied"])
