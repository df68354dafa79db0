"""Measures without units, of which 1 is perfect."""

import numpy as np

from simverdict.data.arrays import Floats
from simverdict.measures.errors import divisor, rmse
from simverdict.measures.registry import measure
from simverdict.measures.sums import MOMENTS, Means


@measure(
    label="NSE",
    title="Nash-Sutcliffe efficiency (NSE)",
    best="high",
    perfect=1,
    follows_transform=True,
    # Its order is that of RMSE, and so are its ties.
    power=0.5,
    statistics=(*rmse.statistics, *MOMENTS),
    influence=rmse.influence,
    as_error=lambda scores, counts: np.sqrt(1 - scores),
)
def nse(means: Means) -> Floats:
    """Nash-Sutcliffe efficiency: 1 is perfect, and 0 is no better than the observed mean.

    1 − ⟨(x − y)²⟩ / ⟨(y − ⟨y⟩)²⟩ (Nash and Sutcliffe 1970)
    """
    return 1 - rmse.finish(means) ** 2 / means.moments.observed_variance


@measure(
    label="KGE",
    title="Kling-Gupta efficiency (KGE, in its 2009 form)",
    best="high",
    perfect=1,
    second_opinion=True,
    of_ratios=True,
)
def kge(means: Means) -> Floats:
    """Kling-Gupta efficiency (2009), from the correlation and the ratios of the SDs and means. 1 is perfect.

    1 − √((r − 1)² + (α − 1)² + (β − 1)²) (Gupta et al. 2009)
    """
    return 1 - np.sqrt(sum((part.finish(means) - 1) ** 2 for part in (kge_r, kge_alpha, kge_beta)))


@measure(label="correlation")
def kge_r(means: Means) -> Floats:
    """The correlation of the run with the observations. It is undefined for a constant run."""
    moments = means.moments
    return np.clip(moments.covariance / np.sqrt(moments.run_variance) / np.sqrt(moments.observed_variance), -1, 1)


@measure(label="SD ratio")
def kge_alpha(means: Means) -> Floats:
    """The run's SD over the observed SD."""
    return np.sqrt(means.moments.run_variance / means.moments.observed_variance)


@measure(label="mean ratio")
def kge_beta(means: Means) -> Floats:
    """The run's mean over the observed mean. It is undefined where the observed mean is zero."""
    moments = means.moments
    return 1 + moments.bias / divisor(moments)
