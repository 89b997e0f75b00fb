"""What is claimed, and how a measured figure is judged against it."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import cutline

DIFFERENCE = ", difference"


class Claim(NamedTuple):
    """The same target holds in every cell. A claim without limits is only reported."""

    title: str
    least: float = -math.inf
    most: float = math.inf
    form: str = ".1%"

    @property
    def target(self) -> str:
        limits = {"at least": self.least, "at most": self.most}
        texts = [f"{word} {x:{self.form}}" for word, x in limits.items() if math.isfinite(x)]
        return " and ".join(texts) or "none"


CLAIMS = (
    COVERS := Claim("An interval covers", least=0.93),
    COVERS_CHOSEN := Claim("An interval covers at a chosen threshold", least=0.93),
    COVERS_WINNER := Claim("The winner's interval covers", least=0.93),
    RANKS := Claim("All ranks hold at once", least=0.93),
    DIFFERENT := Claim("Equal models are called different", most=0.065),
    DIFFERENT_CHOSEN := Claim("Equal models differ at chosen thresholds", most=0.065),
    DIFFERENT_RECIPES := Claim("Equal recipes are called different", most=0.065),
    MISSED := Claim("A guarantee is missed", most=0.05),
    FOUND := Claim("A guarantee is found where the rows clearly support it", least=0.9),
    FOUND_OFTEN := Claim("A guarantee is found where they barely support it", least=0.5),
    REFUSED := Claim("A guarantee is refused elsewhere"),
    FALSE_PASS := Claim("The gate passes a model that is worse by the margin", most=0.035),
    FALSE_FAIL := Claim("The gate fails an equal model", most=0.06),
    POWER := Claim("The gate passes an equal model", least=0.9),
    DISAGREES := Claim("The gate disagrees with the difference's interval", most=0),
    RANGE := Claim("A threshold's range holds the best one", least=0.92),
    BIAS := Claim("Bias of `expected` on 200 rows", -0.02, 0.02, "+.3f"),
    BIAS_LARGE := Claim("Bias of `expected` on 1,000 rows", -0.008, 0.008, "+.3f"),
    BIAS_ELSEWHERE := Claim("Bias of `expected` elsewhere", form="+.3f"),
    ERROR := Claim("Error of `expected`, over the raw value's", most=1.05, form=".2f"),
    CEILING := Claim("An interval covers, on ample plain rows", most=0.97),
    WIDTH := Claim("Median width over ± 1.96 se, on ample plain rows", most=1.15, form=".2f"),
    WIDTH_ELSEWHERE := Claim("Median width over ± 1.96 se elsewhere", form=".2f"),
    SHARP := Claim("Median width over a valid standard's", most=1.3, form=".2f"),
    SHARP_AMPLE := Claim("The same, from 300 of each class on", most=1.15, form=".2f"),
    SHARP_HARD := Claim("The same, where samples hide rare errors", most=1.5, form=".2f"),
    STANDARD_FAILS := Claim("The standard interval misses, where it covers under 93%"),
    DETECTED := Claim("A real difference is found"),
    POWER_LOST := Claim("How much more often the standard method finds it", most=0.1),
    NEARLY_PLAIN := Claim("A nearly plain design changes a width by", most=0.03),
    SAME_VERDICT := Claim("It leaves the verdict as it is", least=0.97),
    MORE_SAMPLES := Claim(
        "Contenders with three samples, less those with one", most=0, form="+.1f"
    ),
    PAIRED_RUNS := Claim("A gain is found on seeds that both recipes share", least=0.9),
    PLANNED := Claim("A study of the planned size succeeds", least=0.8),
    WORTH := Claim("Few labels are worth this many times their number", form=".2f"),
    ANSWERED := Claim("The share answered, less a fixed sequence's", least=-0.05, form="+.1%"),
    FLATTERED := Claim("An update that is of no use is shown to be useful", most=0.035),
    GAP_COVERS := Claim("A gap's interval covers", least=0.93),
    GAP_FOUND := Claim("Equal slices are called different", most=0.065),
    GAP_PASS := Claim("The gate passes a gap that is at its limit", most=0.035),
    CHANGE_INVENTED := Claim("A change is reported where there is none", most=0.065),
    FALL_FOUND := Claim("A steady fall in AUC from 0.87 to 0.79 is found", least=0.9),
    STEP_FOUND := Claim("A step from 0.85 to 0.79 is found", least=0.8),
    DIP_FOUND := Claim("Three periods at 0.77, among others at 0.9, are found", least=0.95),
    DATED := Claim("A step of 0.1 is dated to within one period", least=0.9),
    SITES_INVENTED := Claim("Equal slices are called heterogeneous", most=0.065),
    SHORTFALL_INVENTED := Claim("One of equal slices is said to fail a requirement", most=0.065),
    NEW_SITE := Claim("A new site lies in its interval", least=0.92),
    SHORT_INVENTED := Claim("Like rows are said to fall short of a decision", most=0.065),
    BETTER := Claim("A threshold that is called better is so", least=0.95),
    WEAK_INVENTED := Claim("A weak slice is reported where there is none", most=0.065),
    WEAK_FOUND := Claim("A planted weak slice comes first", least=0.9),
    WEAK_BIAS := Claim("Bias of its gap", form="+.3f"),
    MISCALIBRATED := Claim("A calibrated model is called miscalibrated", most=0.065),
    BAND := Claim("A band holds the whole curve", least=0.95),
)


class Figure(NamedTuple):
    claim: Claim
    metric: str
    value: float
    error: float
    """The simulation's standard error."""

    @property
    def subject(self) -> str:
        """The metric, also of a figure that is about a difference in it."""
        return self.metric.removesuffix(DIFFERENCE)

    @property
    def excess(self) -> float:
        """How far it is beyond its target; negative within it. The worst figure has the most."""
        beyond = max(self.claim.least - self.value, self.value - self.claim.most)
        return beyond if math.isfinite(beyond) else abs(self.value)

    def within(self, errors: float) -> bool:
        allowed = errors * self.error
        return self.claim.least - allowed <= self.value <= self.claim.most + allowed

    @property
    def doubtful(self) -> bool:
        """Whether a longer run could change its verdict."""
        return self.within(6) and not self.within(2)

    @property
    def met(self) -> bool:
        return self.within(3)

    def __str__(self) -> str:
        text = format(self.value, self.claim.form)
        return text if self.met else f"**{text}**"


class Cell(NamedTuple):
    """A population, and what to measure in it."""

    world: Any
    measure: Callable[[Any, Sequence[str], int, np.random.Generator], Iterable[Figure]]
    note: str
    metrics: Sequence[str] = ()
    """By default, all that apply."""
    effort: float = 1
    """Its share of the runs, which is lower where each is slow."""
    tag: str = ""
    """Names a world in which a claim once failed."""

    def __str__(self) -> str:
        return f"{self.tag} {self.world}; {self.note}".strip()

    def run(self, runs: int, seed: int = 0) -> list[Figure]:
        random = np.random.default_rng([seed, *str(self).encode()])
        with warnings.catch_warnings(action="ignore", category=cutline.CutlineWarning):
            return list(self.measure(self.world, self.metrics or self.world.metrics, runs, random))

    def judge(self, runs: int, again: int = 5) -> list[Figure]:
        """Among thousands of figures, some miss by two errors through luck alone. Their metrics are
        run `again` times as long on new seeds, and only that run counts for them.
        """
        figures = self.run(runs)
        doubtful = {figure.subject for figure in figures if figure.doubtful}
        if not (again and doubtful):
            return figures
        if self.metrics or not doubtful <= set(self.world.metrics):
            return self.run(again * runs, seed=1)
        second = self._replace(metrics=sorted(doubtful)).run(again * runs, seed=1)
        kept = [figure for figure in figures if figure.subject not in doubtful]
        return kept + [figure for figure in second if figure.subject in doubtful]


def share(claim: Claim, metric: str, outcomes: Sequence[Any]) -> Figure:
    """How often something happened. The error is that of a share right at the target."""
    limit = next((x for x in (claim.least, claim.most) if math.isfinite(x)), 0.5)
    error = math.sqrt(limit * (1 - limit) / len(outcomes))
    return Figure(claim, metric, float(np.mean(outcomes)), error)


def mean(claim: Claim, metric: str, values: Any) -> Figure:
    return Figure(claim, metric, float(np.mean(values)), np.std(values) / math.sqrt(len(values)))


def median(claim: Claim, metric: str, values: Sequence[float]) -> Figure:
    half = 0.5 / math.sqrt(len(values))
    low, middle, high = np.quantile(values, [0.5 - half, 0.5, 0.5 + half], method="nearest")
    return Figure(claim, metric, float(middle), float(high - low) / 2 if high < math.inf else 0)


def sharpness(cap: Claim, metric: str, runs: Sequence[tuple[Any, Any, float]]) -> Iterable[Figure]:
    """From each run's estimate, the standard method's, and the truth."""
    runs = [run for run in runs if not math.isnan(run[0].value + run[2])]
    # With an empty cell a ratio has no standard interval, and one without ends is none either.
    covered = [holds(x.low, x.high, true) and x.high < math.inf for _, x, true in runs]
    widths = [(own.high - own.low, other.high - other.low) for own, other, _ in runs]
    ratios = [own / other for own, other in widths if 1e-7 < other < math.inf and own >= 0]
    if ratios and np.mean(covered) >= COVERS.least:
        yield median(cap, metric, ratios)
    elif covered:
        yield share(STANDARD_FAILS, metric, np.logical_not(covered).tolist())


def error_ratio(claim: Claim, metric: str, errors: Any, others: Any) -> Figure:
    """One root-mean-square error over another, from the same runs."""
    a, b = np.square(errors) + 1e-24, np.square(others) + 1e-24
    ratio = math.sqrt(a.mean() / b.mean())
    spread = np.std(a / a.mean() - b / b.mean()) / math.sqrt(len(a))
    return Figure(claim, metric, ratio, ratio * float(spread) / 2)


def holds(low: float, high: float, truth: float) -> bool:
    """But for rounding. An undefined interval holds nothing."""
    return bool(low - 1e-9 <= truth <= high + 1e-9)
