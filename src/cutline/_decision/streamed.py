"""The same groups from a stream: one pass counts each model in bins, and one more each pair.

Values, thresholds and each model's own errors come from its fine bins. A pair's joint cells would
be too many at that grain, so its variances come from a few hundred levels of each model.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from cutline._core.bins import Binned, binnable
from cutline._decision.board import Key
from cutline._decision.dominance import observed_leads
from cutline._decision.gather import Facts, Setup, gather
from cutline._decision.groups import Group, Groups
from cutline._decision.plan import Plan
from cutline._decision.redraw import Redrawn
from cutline._errors import quoted
from cutline._inference.bands import recalls, shown_dominance
from cutline._inference.cells import Sums, by_group
from cutline._inference.ranked import Ranked
from cutline._inference.resampling import coarse_cuts
from cutline._inference.sample import Sample
from cutline._inference.scene import Scene
from cutline._inputs.dataset import Dataset, Model
from cutline._inputs.limits import MAX_BINNED_CELLS, check_limit
from cutline._kernels.binning import Extent, locate
from cutline._progress import tracked
from cutline._types import Array

Edges = Mapping[str, Array]


def choose_edges(samples: Sequence[Array], bins: int, fixed: Sequence[float]) -> Array:
    """About `bins` thresholds, half from the quantiles of each class, so a rare one is not lost.

    The next float above a score gives that score a bin of its own, which adds no error. Scores
    that repeat get one, and so does every score of a class that has few.
    """
    # 0 and just past 1 tell probabilities apart. Hundredths serve tables on a grid.
    parts: list[Any] = [
        [0.0, 0.5, math.nextafter(1, 2), *fixed],
        np.arange(101) / 100 if bins >= 4096 else [],
    ]
    for sample in map(np.sort, samples):
        edges, repeats = np.unique(sample, return_counts=True)
        alone = edges
        if len(edges) > bins // 4:
            alone = edges[repeats > len(sample) / (bins // 2)]
            edges = sample[np.linspace(0, len(sample), bins // 2, endpoint=False).astype(np.intp)]
        parts += [edges, alone, np.nextafter(alone, np.inf)]
    return np.unique(np.concatenate(parts))


def _located(data: Dataset, name: str, edges: Array) -> tuple[Array, Extent]:
    scores, predicted = data.models[name]
    values = (
        binnable(scores, quoted(name)) if scores is not None else np.asarray(predicted, np.float32)
    )
    return locate(edges, values)


def _count_models(data: Dataset, edges: Edges) -> dict[Any, Any]:
    found: dict[Any, Any] = {}
    for name, own in edges.items():
        bins, found[name] = _located(data, name, own)
        found |= {(by, name): by_group(data, by, [bins], [len(own) + 1]) for by in [None, *data.by]}
    return found


def _count_pairs(data: Dataset, grains: Mapping[str | None, Edges]) -> dict[Any, Sums]:
    found = {}
    for by, edges in grains.items():
        bins = {name: _located(data, name, own[1:])[0] for name, own in edges.items()}
        for pair in combinations(edges, 2):
            found[by, *pair] = by_group(
                data, by, [bins[n] for n in pair], [len(edges[n]) for n in pair]
            )
    return found


def _count_labels(data: Dataset, names: Sequence[str]) -> dict[Any, Sums]:
    codes = [np.asarray(data.models[name].predicted) for name in names]
    return {
        by: by_group(data, by, codes, [len(data.labels)] * len(codes)) for by in [None, *data.by]
    }


def _ranked(scores: Array, bins: Array, sample: Sample) -> tuple[Ranked, Array]:
    """Cells in bins that have these ascending scores, and the bins that they fill, from the top."""
    filled, level = np.unique(-bins, return_inverse=True)
    ranked = Ranked.at_levels(scores[-filled], level.astype(np.int32), sample.truth, sample.total)
    return ranked, -filled


class StreamedGroups(Groups):
    def __init__(self, data: Dataset, plan: Plan):
        assert data.stream is not None
        self._stream = stream = data.stream
        slices = sum(len(column.values) for column in data.by.values())
        if data.positive is None:
            task = partial(_count_labels, names=list(data.models))
        else:
            cells = (1 + slices) * stream.bins * sum(name in stream.samples for name in data.models)
            check_limit(
                cells, MAX_BINNED_CELLS, "Slices, bins and models multiply to {}", "Use fewer bins."
            )
            given = {name: [float(value)] for name, value in plan.thresholds.items()}
            edges = {
                name: choose_edges(stream.samples.get(name, []), stream.bins, given.get(name, []))
                for name in data.models
            }
            task = partial(_count_models, edges=edges)
        self._counted, dropped, notes = stream.total(task)
        super().__init__(
            replace(data, dropped=data.dropped + dropped, warnings=notes + data.warnings)
        )

    def _labelled(self, by: str | None) -> Iterator[Group]:
        for sample, codes in self._counted[by].groups():
            yield (
                sample,
                {name: Model(None, c) for name, c in zip(self.data.models, codes, strict=True)},
            )

    @cached_property
    def overall(self) -> Group:
        if self.data.positive is None:
            return next(self._labelled(None))
        return self.scene(next(iter(self.data.models))).sample, self.data.models

    def slices(self) -> Iterator[Group]:
        return (group for by in self.data.by for group in self._labelled(by))

    def _alone(self, by: str | None, name: str) -> Iterator[tuple[Scene, Binned]]:
        low, high = self._counted[name]
        for sample, (bins,) in self._counted[by, name].groups():
            ranked, filled = _ranked(low, bins, sample)
            yield Scene(sample, {name: ranked}), Binned(ranked.levels, high[filled])

    @cached_property
    def _all_rows(self) -> dict[str, tuple[Scene, Binned]]:
        return {name: next(self._alone(None, name)) for name in self.data.models}

    def scene(self, name: str) -> Scene:
        return self._all_rows[name][0]

    def binned(self, name: str) -> Binned:
        return self._all_rows[name][1]

    def _pair_scenes(self, setup: Setup) -> dict[Any, Iterator[Scene]]:
        """By slicing column and pair, each group's joint cells."""
        names = [name for name in setup.names if name in setup.scored or name in setup.thresholds]
        if len(names) < 2:
            return {}
        grains: dict[str | None, dict[str, Array]] = {by: {} for by in [None, *self.data.by]}
        for name in names:
            levels = self.binned(name).levels
            focus = levels.cut(setup.thresholds[name]) if name in setup.thresholds else 0
            cuts = coarse_cuts(levels, focus)
            for by, edges in grains.items():
                # There may be many slices, and their rows are fewer.
                kept = (
                    cuts
                    if by is None or len(cuts) < 200
                    else np.unique([*cuts[::4], focus, cuts[-1]])
                )
                edges[name] = levels.coarsened(kept).scores[::-1].astype(np.float64)

        def scenes(by: str | None, pair: Key, sums: Sums) -> Iterator[Scene]:
            for sample, bins in sums.groups():
                both = zip(pair, bins, strict=True)
                yield Scene(sample, {n: _ranked(grains[by][n], b, sample)[0] for n, b in both})

        counted = self._stream.total(partial(_count_pairs, grains=grains))[0]
        return {key: scenes(key[0], key[1:], sums) for key, sums in counted.items()}

    def facts(self, setup: Setup) -> tuple[Facts, dict[str, Redrawn]]:
        self._pairs = self._pair_scenes(setup)
        return self._combined(None, self._all_rows, setup)

    def slice_facts(self, setup: Setup) -> list[Facts]:
        found = []
        for by, column in self.data.by.items():
            each = {name: self._alone(by, name) for name in self.data.models}
            for _ in tracked(column.values, "Slices"):
                alone = {name: next(rest) for name, rest in each.items()}
                found.append(self._combined(by, alone, setup)[0])
        return found

    def _combined(
        self, by: str | None, alone: Mapping[str, tuple[Scene, Binned]], setup: Setup
    ) -> tuple[Facts, dict[str, Redrawn]]:
        sample = next(iter(alone.values()))[0].sample
        facts, redrawn = Facts(sample), dict[str, Redrawn]()
        scale = setup.balance.weights(*sample.class_totals[::-1])
        ranking = [metric for metric in setup.plan.metrics if metric.kind != "counts"]
        for name, (scene, binned) in alone.items():
            own, drawn = gather(scene, setup.only([name]))
            facts.absorb(own, (name,))
            redrawn |= drawn
            for metric in ranking if name in setup.scored else ():
                facts.bounds[metric.name, name] = binned.error_bound(metric, scale)
        for a, b in (key[1:] for key in self._pairs if key[0] == by):
            facts.absorb(gather(next(self._pairs[by, a, b]), setup.only([a, b]))[0], (a, b))
            if (a, b) in facts.noise:
                first, second = alone[a][1], alone[b][1]
                shown = shown_dominance(recalls(*first), recalls(*second), facts.noise[a, b])
                facts.curves[a, b] = observed_leads(first.levels, second.levels), shown
            for name in (m.name for m in ranking if (m.name, (a, b)) in facts.ranking):
                rough, *rest = facts.ranking[name, (a, b)]
                value = facts.ranking[name, (a,)][0] - facts.ranking[name, (b,)][0]
                facts.ranking[name, (a, b)] = value, *rest
                if (drawn_gap := facts.resampled.get((name, (a, b)))) is not None:
                    low, high = drawn_gap.low + value - rough, drawn_gap.high + value - rough
                    facts.resampled[name, (a, b)] = replace(drawn_gap, low=low, high=high)
        return facts, redrawn
