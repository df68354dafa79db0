"""Choosing a batch among candidate points."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import ndtr
from sklearn.metrics import pairwise_distances_argmin_min

from simverdict.data.arrays import Floats
from simverdict.ranking.calibration.suggestions.emulator import Emulator

# The predicted best; the greatest expected improvement; the least known point that could be the best; and the least
# known of all, in case the emulator is wrongly sure.
Aim = Literal["best", "improve", "explore", "unknown"]
PLAUSIBLE_SDS = 3
APART = 0.3  # choices keep this share of the usual distance between runs from one another


def guided_batch(
    emulator: Emulator, candidates: Floats, chance: Floats, aims: Sequence[Aim], spacing: float
) -> list[int]:
    """Choose one of the candidates for each aim with an emulator of the score, and return their indices.

    Each choice is taken to have scored as predicted, which removes the doubt around it and so spreads the batch
    (the "kriging believer" of Ginsbourger and others, 2010).
    """
    mean, (variance, covariance_with) = emulator.mean(candidates), emulator.covariance(candidates)
    mark, distance, apart = emulator.best_so_far, np.full(mean.size, np.inf), APART * spacing
    updates, chosen = np.zeros((len(aims), mean.size)), list[int]()
    for place, aim in enumerate(aims):
        sd = np.sqrt(np.maximum(variance, 1e-12))
        z = (mark - mean) / sd
        if aim == "best":
            worth = -mean
        elif aim != "improve":
            worth = chance * sd * np.where((z > -PLAUSIBLE_SDS) | (aim == "unknown"), 1, 1e-6)
        else:
            worth = chance * sd * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) + 1e-12)
        if (distance > apart).any():
            worth[distance <= apart] = -np.inf
        worth[chosen] = -np.inf
        chosen.append(at := int(worth.argmax()))
        distance = np.minimum(distance, np.linalg.norm(candidates - candidates[at], axis=1))
        # The choice counts as free of noise, or the next would fall right beside it.
        covariance = covariance_with(at) - updates[:place, at] @ updates[:place]
        updates[place] = covariance / np.sqrt(max(variance[at], 0) + 1e-6)
        variance, mark = variance - updates[place] ** 2, min(mark, mean[at])
    return chosen


def filling_batch(tried: Floats, candidates: Floats, chance: Floats, count: int) -> list[int]:
    """Choose `count` of the candidates to fill space, and return their indices.

    Each in turn has the greatest distance from all runs and earlier choices, times its `chance` of giving a score.
    """
    distance, chosen = pairwise_distances_argmin_min(candidates, tried)[1], list[int]()
    for _ in range(count):
        worth = chance * distance
        worth[chosen] = -np.inf
        chosen.append(at := int(worth.argmax()))
        distance = np.minimum(distance, np.linalg.norm(candidates - candidates[at], axis=1))
    return chosen
