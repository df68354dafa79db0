"""Importing this scores a tiny run, so that a job server loads the compiled loops once for all its forks."""

import numpy as np

from simverdict.data.layout import Layout
from simverdict.measures.comparisons import PointByPoint
from simverdict.measures.registry import built_in_measures
from simverdict.regression.observations import Observations
from simverdict.regression.transform import Transform

_values, _measures = np.sin(np.arange(24.0)).reshape(2, -1), built_in_measures()
_observations = Observations(_values[0], Layout.series(12), None, Transform())
_observations.blocks.sums(_values)
PointByPoint(_observations, _measures, _measures["rmse"], False, None).of_stack(_values[1:])
