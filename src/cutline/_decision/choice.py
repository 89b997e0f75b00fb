"""Settling each model's threshold."""

from typing import Any

from cutline._decision.plan import Plan
from cutline._decision.results import Threshold
from cutline._decision.thresholds import best_cut
from cutline._errors import joined
from cutline._inference.scene import Scene


def choose(
    scene: Scene, scored: list[str], plan: Plan, notes: list[tuple[str, str]]
) -> tuple[dict[str, Threshold], dict[str, Any]]:
    """The records of the thresholds, and the value at which to cut each feasible model."""
    records, values = {}, {}
    for name, (levels, _) in scene.ranked.items():
        if name in plan.thresholds:
            values[name] = plan.thresholds[name]
            records[name] = Threshold(value=values[name], source="given")
        elif name not in scored:
            table = levels.counts(1).at_prevalence(plan.prevalence)
            if all(each.met(each.metric.binary(*table)) for each in plan.requirements):
                values[name] = 1.0
        elif (
            cut := int(best_cut(levels, plan.objective, plan.requirements, plan.prevalence))
        ) >= 0:
            values[name] = levels.threshold(cut)
            records[name] = Threshold(value=values[name], source="chosen")
        if name not in values:
            records[name] = Threshold(source="infeasible")
            needs = joined(map(str, plan.requirements)) or f"a defined {plan.objective.name}"
            notes.append((name, f"No threshold gives {needs}."))
    return records, values
