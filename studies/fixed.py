"""Claims where no threshold is chosen: intervals, differences, the gate and bands."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

import cutline
from cutline._metrics.registry import resolve
from studies import claims
from studies.claims import Claim, Figure, holds, median, share, sharpness
from studies.worlds import POINTS, WORSE, Arguments, Binary, World, curve, is_ample, truths

# These find a threshold or add up sizes of noise, so their intervals must be wider than their
# errors suggest.
UNCAPPED = ("ks", "ece", "ici", *POINTS)
CONFIRMED_RUNS = 2
# Fewer than the default, for time. That makes the methods a little noisier, not more cautious.
RESAMPLES = 200


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return None if parts[0] is None else np.concatenate(parts)


def results(
    world: World,
    runs: int,
    random: Generator,
    models: int,
    worse: bool,
    intervals: Sequence[str] = ("auto",),
    **options: Any,
) -> Iterator[tuple[Any, ...]]:
    """Each sample with its result by each method. Many are slices of one call, which is quicker.

    Slices share the class weights that `prevalence` gives, so there each run has its own call.
    """
    weighs_itself = world.design.deployed and world.design.weights != "deployed"
    alone = weighs_itself or "bootstrap" in intervals or world.design.labelling
    size = 1 if alone else max(min(200_000 // (world.rows * world.dimensions), 100), 1)
    for start in range(0, runs, size):
        samples = [world.draw(random, models, worse) for _ in range(min(size, runs - start))]
        data = (_joined(samples) if samples[1:] else samples[0]) | world.fixed | options
        if len(samples) == 1:
            yield samples[0], *(cutline.evaluate(**data, interval=each) for each in intervals)
            continue
        run = np.arange(len(samples)).repeat([len(each["truth"]) for each in samples])
        if data["clusters"] is not None:
            data["clusters"] += run * world.rows
        # A reference spares the work of measuring each slice's other rows.
        data |= {"by": {"run": run}, "reference": {"run": 0}}
        found = (cutline.evaluate(**data, interval=each).slices for each in intervals)
        yield from zip(samples, *found, strict=True)


def cap(world: World) -> Claim:
    """How wide an interval may be beside a valid standard one."""
    if world.hides_errors:
        return claims.SHARP_HARD
    whole = world.design.one_in == 1 and not world.design.labelling
    ample = whole and world.rows * min(world.shares) >= 300 - 1e-6
    return claims.SHARP_AMPLE if ample else claims.SHARP


def passes(difference: Any, true: float) -> bool:
    """Whether the gate would pass the truly worse model, with the true difference as its margin."""
    return bool(difference.high <= true if true > 0 else difference.low >= true)


def _disagreements(world: World, data: Arguments, pair: Any, gaps: dict[str, float]) -> list[bool]:
    """For each metric, whether `cutline.gate` itself decides otherwise than `passes`."""
    found, gaps = [], {name: x for name, x in gaps.items() if resolve(name).ideal is None}
    for side, (candidate, baseline) in {1: (WORSE, "m0"), -1: ("m0", WORSE)}.items():
        if margins := {n: abs(x) for n, x in gaps.items() if side * resolve(n).sign * x > 0}:
            gated = cutline.gate(
                **data, **world.fixed, candidate=candidate, baseline=baseline, margins=margins
            )
            for check in gated.checks:
                read = passes(pair.differences[check.metric], gaps[check.metric])
                found.append(read != (check.outcome == "pass"))
    return found


def estimates(
    world: World, names: Sequence[str], runs: int, random: Generator, interval: str = "auto"
) -> Iterator[Figure]:
    """One model's intervals, its difference from an equal one, and the gate on a worse one.

    A run is left out where the value is undefined. A value with no interval is a miss.
    """
    true, lower = truths(world, names), truths(world, names, worse=True)
    gaps = {name: true[name] - lower[name] for name in names}
    gaps = {name: gap for name, gap in gaps.items() if abs(gap) > 1e-7}
    outcomes: dict[tuple[Claim, str], list[bool]] = defaultdict(list)
    widths, beside, default = defaultdict(list), defaultdict(list), interval == "auto"
    options = {"metrics": names, "resamples": RESAMPLES}
    # A bootstrap is asked for to be wider, so only the default is held to the standard's width.
    intervals = [interval, "standard"] if default else [interval]
    found = results(world, runs, random, 2, True, intervals, **options)
    for run, (data, result, *standards) in enumerate(found):
        pairs = {(pair.a, pair.b): pair for pair in result.comparisons}
        equal, unequal = pairs["m0", "m1"], pairs["m0", WORSE]
        for name in names:
            own = result.models["m0"].metrics[name]
            if not math.isnan(own.value):
                outcomes[claims.COVERS, name].append(holds(own.low, own.high, true[name]))
            if own.se > 1e-7 and own.high >= own.low:
                widths[name].append((own.high - own.low) / (2 * 1.96 * own.se))
            outcomes[claims.DIFFERENT, name].append(equal.differences[name].p < 0.05)
            for standard in standards:
                beside[name].append((own, standard.models["m0"].metrics[name], true[name]))
                both = (pair.differences[name] for pair in (equal, standard.comparisons[0]))
                beside[name + claims.DIFFERENCE].append((*both, 0.0))
        for name, gap in gaps.items():
            outcomes[claims.FALSE_PASS, name].append(passes(unequal.differences[name], gap))
        if run < CONFIRMED_RUNS and gaps and default:
            outcomes[claims.DISAGREES, "all"] += _disagreements(world, data, unequal, gaps)
    yield from (share(*key, each) for key, each in outcomes.items() if each)
    for name, each in beside.items():
        yield from sharpness(cap(world), name, each)
    ample = default and is_ample(world)
    for name, each in widths.items():
        capped = ample and not name.startswith(UNCAPPED)
        yield median(claims.WIDTH if capped else claims.WIDTH_ELSEWHERE, name, each)
        if capped:
            yield share(claims.CEILING, name, outcomes[claims.COVERS, name])


def any_different(result: Any, name: str) -> bool:
    return any(pair.differences[name].p_adjusted < 0.05 for pair in result.comparisons)


def equals(
    world: World, names: Sequence[str], runs: int, random: Generator, models: int
) -> Iterator[Figure]:
    """A run counts when any pair has an adjusted p under 0.05, or any curves are shown apart."""
    outcomes = defaultdict(list)
    for _, result in results(world, runs, random, models, False, metrics=names):
        for name in names:
            outcomes[name].append(any_different(result, name))
        shown = (pair.dominance_shown not in (None, "undecided") for pair in result.comparisons)
        outcomes["curves"].append(any(shown))
    return (share(claims.DIFFERENT, name, each) for name, each in outcomes.items())


def equal_candidate(
    world: World,
    names: Sequence[str],
    runs: int,
    random: Generator,
    margin: float,
    slices: int = 0,
    least: float = claims.POWER.least,
) -> Iterator[Figure]:
    """With a margin it should pass. With none, where it is likeliest to, it should seldom fail."""
    claim, outcome = (
        (claims.POWER._replace(least=least), "pass") if margin else (claims.FALSE_FAIL, "fail")
    )
    by = {"part": np.arange(world.rows) % slices} if slices else None
    given = world.fixed | {"candidate": "m1", "baseline": "m0", "by": by}
    for name in names:
        samples = (world.draw(random, 2) for _ in range(runs))
        gated = (cutline.gate(**data, **given, margins={name: margin}) for data in samples)
        yield share(claim, name, [each.outcome == outcome for each in gated])


def bands(world: Binary, _: Sequence[str], runs: int, random: Generator) -> Iterator[Figure]:
    tp, fp = curve(world)[1][:2, ::-1]
    outcomes = defaultdict(list)
    for _run in range(runs):
        result = cutline.evaluate(**world.draw(random), **world.fixed, metrics="roc_auc")
        table = result.table("bands")
        for kind in ("roc", "pr"):
            inner = (table["curve"] == kind) & (table["x"] > 0) & (table["x"] < 1)
            x, low, high = (table[key][inner] for key in ("x", "low", "high"))
            if kind == "roc":
                y = np.interp(x * fp[-1], fp, tp) / tp[-1]
            else:
                y = 1 / (1 + np.interp(x * tp[-1], tp, fp) / (x * tp[-1]))
            outcomes[kind].append(((low - 1e-9 <= y) & (y <= high + 1e-9)).all())
    return (share(claims.BAND, kind, each) for kind, each in outcomes.items())
