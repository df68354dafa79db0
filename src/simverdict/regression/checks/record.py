"""The statistics that are kept of each run for `judge`. docs/methods/diagnostics.md defines them."""

from dataclasses import dataclass

from simverdict.data.arrays import Floats
from simverdict.data.records import Record

FEWEST_POINTS = 5


@dataclass(frozen=True)
class CheckRecord(Record):
    """The statistics of every check for each run. A field's name starts with that of its check."""

    points: Floats
    constant: Floats  # 1 or 0
    exact: Floats  # 1 or 0
    representativeness_span: Floats
    representativeness_missed: Floats
    features_which: Floats  # index in FEATURES
    features_simulated: Floats
    features_observed: Floats
    features_p: Floats
    independence_direction: Floats  # index in DIRECTIONS
    independence_correlation: Floats
    independence_durbin_watson: Floats
    independence_p: Floats
    independence_effective_size: Floats
    normality_w: Floats
    normality_log_p: Floats
    normality_jarque_bera: Floats
    normality_skewness: Floats
    normality_kurtosis: Floats
    normality_inflation: Floats
    linearity_f: Floats
    linearity_terms: Floats
    linearity_df: Floats
    linearity_share: Floats
    linearity_robust_f: Floats
    linearity_robust_df: Floats
    equal_variance_bp: Floats
    equal_variance_robust_f: Floats
    equal_variance_robust_df: Floats
    equal_variance_ratio: Floats
    equal_variance_widest: Floats
    equal_variance_levene: Floats
    equal_variance_levene_groups: Floats
    equal_variance_levene_points: Floats
    influence_cook: Floats
    influence_leverage: Floats
    influence_point: Floats
    influence_max_leverage: Floats
