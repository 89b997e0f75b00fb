"""How two ROC curves lie, in words."""

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Comparison


def notable_crossing(findings: Evaluation, comparison: Comparison) -> str | None:
    """Only one that is beyond noise, or that lies where the best model's threshold does."""
    best, pair = findings.verdict.best, f"The ROC curves of {comparison.a} and {comparison.b} cross"
    if comparison.dominance_shown == "cross" and comparison.crossings:
        lead = findings.dominance[comparison.a, comparison.b]
        first, second = (_ranges(lead.stretches(side), 1) for side in (1, -1))
        return (
            f"{pair}, beyond noise: {comparison.a} leads at false-positive rates {first}, and "
            f"{comparison.b} at {second}."
        )
    if best not in (comparison.a, comparison.b) or not comparison.crossings:
        return None
    cut, curve = findings.models[best].threshold, findings.curves.get((best, findings.positive))
    if cut is None or cut.value is None or curve is None:
        return None
    # Within a tenth of the threshold's own false-positive rate.
    rate = curve.levels.fp[curve.levels.cut(curve.scale(cut.value))] / curve.levels.negatives
    if any(abs(each - rate) <= min(rate, 1 - rate) / 10 for each in comparison.crossings):
        return f"{pair} near that threshold, so there neither has a lead."
    return None


def curves_sentence(findings: Evaluation, comparison: Comparison) -> str | None:
    """How two ROC curves lie in these rows, and how much of that is beyond noise."""
    a, b, shown = comparison.a, comparison.b, comparison.dominance_shown
    if comparison.crossings is None:
        return None
    if comparison.dominance == "equal":
        return f"The ROC curves of {a} and {b} are the same."
    if comparison.dominance != "cross":
        outer, inner = (a, b) if comparison.dominance == "a" else (b, a)
        sure = "beyond noise" if shown == comparison.dominance else "though that could be noise"
        return f"The ROC curve of {outer} encloses that of {inner}, {sure}."
    lead, times = findings.dominance[a, b], len(comparison.crossings)
    often = {1: "once", 2: "twice"}.get(times, f"{times:,} times")
    start = f"The ROC curves of {a} and {b} cross {often}"
    area = ""
    if (auc := comparison.differences.get("roc_auc")) is not None and auc.value:
        area = f" By area, {a if auc.value > 0 else b} is ahead."
    if shown in ("a", "b"):
        outer, inner, side = (a, b, -1) if shown == "a" else (b, a, 1)
        return (
            f"{start}. Where {inner} leads, at false-positive rates "
            f"{_ranges(lead.stretches(side))}, it could be noise; {outer}'s lead is not.{area}"
        )
    return (
        f"{start}, {'beyond noise' if shown == 'cross' else 'which could be noise'}: {a} leads at "
        f"false-positive rates {_ranges(lead.stretches(1))}, and {b} at "
        f"{_ranges(lead.stretches(-1))}.{area}"
    )


def _ranges(stretches: list[tuple[float, float]], most: int = 2) -> str:
    widest = sorted(sorted(stretches, key=lambda ends: ends[0] - ends[1])[:most])
    words = [" to ".join(dict.fromkeys(f"{end:.3g}" for end in ends)) for ends in widest]
    rest = len(stretches) - len(widest)
    return " and ".join(words) + (f" (plus {rest:,} narrower)" if rest and most > 1 else "")
