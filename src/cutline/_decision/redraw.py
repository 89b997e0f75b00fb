"""Resampling two-class models together, choosing each threshold again every time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cutline._core.levels import Counts, Levels
from cutline._core.metric import Metric
from cutline._decision.plan import Plan, Requirement
from cutline._decision.thresholds import best_cut
from cutline._inference.ranked import Balance
from cutline._inference.resampling import Bundles, coarse_cuts, draws
from cutline._inference.scene import Scene
from cutline._types import Array


class Redrawn(NamedTuple):
    """One model in every resample. Tables have their cells first, and NaN where there is none."""

    ranking: dict[str, Array]
    fixed: Array
    """The tables at the model's threshold."""
    chosen: Array
    """The tables at the threshold that each resample chose; `fixed` if there was no choice."""
    thresholds: Array
    """What the resamples chose, leaving out those that found nothing allowed."""
    left_out: Array
    """The mean table, at those thresholds, of the rows that each resample left out."""


def redraw(
    scene: Scene,
    thresholds: Mapping[str, Any],
    rules: Mapping[str, Sequence[Requirement]],
    ranking: Sequence[Metric],
    balance: Balance,
    plan: Plan,
) -> dict[str, Redrawn]:
    """Resample every model on the same draws, which keeps them paired.

    The models in `rules` have their thresholds chosen again, subject to those.
    """
    cuts, coarse, zones = {}, {}, {}
    for name, ranked in scene.ranked.items():
        focus = ranked.levels.cut(thresholds[name]) if name in thresholds else None
        cuts[name] = coarse_cuts(ranked.levels, focus)
        coarse[name], zones[name] = ranked.levels.coarsened(cuts[name]), ranked.zones(cuts[name])
    bundles = Bundles(scene.sample, (zones[name] for name in sorted(zones)), plan.seed)
    tallies = {
        name: bundles.tally(zones.pop(name), 2 * len(coarse[name].scores)) for name in coarse
    }

    left_out_weight = (1 - 1 / max(bundles.count, 2)) ** -bundles.count
    found: dict[tuple[str, Any], list[Array]] = defaultdict(list)
    for drawn in draws(bundles.count, plan.resamples, plan.seed):
        for name, tally in tallies.items():
            levels = tally.levels(coarse[name].scores, drawn)
            for metric in ranking:
                found[name, metric].append(metric(balance.levels(levels)))
            cut = coarse[name].cut(thresholds[name]) if name in thresholds else -1
            found[name, "fixed"].append(_tables(levels, np.full(drawn.shape[1], cut)))
            if name in rules:
                again = best_cut(levels, plan.objective, rules[name], plan.prevalence)
                found[name, "chosen"].append(_tables(levels, again))
                rest = tally.levels(coarse[name].scores, (drawn == 0) * left_out_weight)
                found[name, "left out"].append(_tables(rest, again)[:, again >= 0])
                found[name, "cuts"].append(again[again >= 0])
    whole = {key: np.concatenate(blocks, axis=-1) for key, blocks in found.items()}

    def gather(name: str) -> Redrawn:
        exact, rough = balance.levels(scene.ranked[name].levels), balance.levels(coarse[name])
        picked = whole.get((name, "cuts"), np.empty(0, np.intp)) - rough.first_cut
        return Redrawn(
            # Coarse levels move a metric a little, and every resample of it by as much.
            ranking={m.name: whole[name, m] + (m(exact) - m(rough)) for m in ranking},
            fixed=whole[name, "fixed"],
            chosen=whole.get((name, "chosen"), whole[name, "fixed"]),
            thresholds=rough.thresholds()[picked],
            left_out=whole[name, "left out"].sum(axis=1) / len(picked) if len(picked) else picked,
        )

    return {name: gather(name) for name in coarse}


def _tables(levels: Levels, cuts: Array) -> Array:
    """Each resample's table at its own cut."""
    rows = np.arange(len(cuts))
    tp, fp = levels.tp[rows, cuts], levels.fp[rows, cuts]
    counts = Counts(tp, fp, levels.positives - tp, levels.negatives - fp)
    return np.where(cuts >= 0, counts, np.nan)
