"""Some rows of two classes, as each model ranks them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cutline._inference.ranked import Ranked
from cutline._inference.sample import Sample
from cutline._inference.tables import Tables
from cutline._inputs.dataset import Model
from cutline._kernels.threads import each


class Scene(NamedTuple):
    """Predicted labels count as the scores 1 and 0, with the threshold 1."""

    sample: Sample
    ranked: dict[str, Ranked]

    @classmethod
    def of(cls, sample: Sample, models: Mapping[str, Model]) -> "Scene":
        def rank(model: Model) -> Ranked:
            if model.scores is not None:
                return Ranked.of(model.scores, sample.truth, sample.total)
            assert model.predicted is not None
            level = 1 - model.predicted.astype(np.int32)
            return Ranked.at_levels(np.array([1.0, 0.0]), level, sample.truth, sample.total)

        ranked = each(rank, list(models.values()), len(sample.truth))
        return cls(sample, dict(zip(models, ranked, strict=True)))

    def tables(self, thresholds: Mapping[str, Any]) -> Tables:
        """The table of one model at its threshold, or the joint table of two."""
        cell = 1 - self.sample.truth
        for bit, (name, threshold) in enumerate(reversed(list(thresholds.items())), 1):
            cell |= self.ranked[name].passed(threshold) << bit
        return Tables.of(self.sample, cell, 2 << len(thresholds))
