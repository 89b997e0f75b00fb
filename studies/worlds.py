"""Populations, and ways to sample them. True values are the point values of a whole population."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr, ndtri, softmax

import cutline
from cutline._metrics.formulas import METRICS
from cutline._metrics.metric import CountMetric, RiskMetric
from cutline._metrics.registry import resolve

Array = NDArray[Any]
Arguments = dict[str, Any]
WORSE = "worse"
POINTS = (
    "recall@specificity:0.9",
    "specificity@recall:0.9",
    "precision@recall:0.5",
    "precision@flagged:0.1",
)


def registered() -> list[str]:
    """Every built-in metric, and one of each family that takes a number."""
    # With one label to a row, these two are accuracy again.
    names = [name for name in METRICS if name not in ("subset_accuracy", "hamming_loss")]
    return [*names, "f2", "partial_auc@0.2", "net_benefit@0.2", *POINTS]


def counted(names: Sequence[str]) -> list[str]:
    return [name for name in names if isinstance(resolve(name), CountMetric)]


def averages() -> list[str]:
    names = [name for name in registered() if not isinstance(resolve(name), RiskMetric)]
    names = [name for name in names if name not in POINTS[1:]]
    # An average of kappas would be taken for Cohen's weighted one, and so is refused.
    names = [name for name in names if not name.startswith("kappa")]
    return [*(f"{n}_{how}" for how in ("micro", "weighted") for n in names), "roc_auc_ovo"]


def zipf(count: int, power: float = 1) -> tuple[float, ...]:
    sizes = np.arange(1.0, count + 1) ** -power
    return tuple(sizes / sizes.sum())


def shift_for(auc: float) -> float:
    return round(float(ndtri(auc)) * 2**0.5, 2)


@dataclass(frozen=True)
class Design:
    """How rows are sampled. It changes no true value, except through `deployed`."""

    name: str = ""
    _: KW_ONLY
    clusters: tuple[float, ...] = ()
    """Their relative sizes."""
    alike: float = 0
    """The share of a model's noise that a cluster's rows have in common."""
    skill: bool = False
    """That noise moves the classes apart or together, and not both one way."""
    whole: str = ""
    """What a cluster's rows share outright: their "class", or a model's "luck"."""
    weights: str = ""
    """Weights are "random"; or undo thinning by "score" or of "negatives"; or give "deployed"."""
    one_in: int = 1
    deployed: float | None = None
    labelling: Any = None
    """Takes a sample's arguments, and hides most of its labels."""

    @property
    def effective_clusters(self) -> float:
        sizes = np.array(self.clusters)
        return float(sizes.sum() ** 2 / (sizes @ sizes)) if self.clusters else np.inf


PLAIN = Design()


@dataclass(frozen=True, kw_only=True)
class World(ABC):
    """A task. Models m0, m1, ... are equally good, and one more is `WORSE`."""

    rows: int
    """Before any thinning."""
    design: Design = PLAIN
    correlation: float = 0.5
    """Between the models' noise."""
    argument: ClassVar[str]
    """The argument of `evaluate` that takes the models."""

    @property
    @abstractmethod
    def shares(self) -> tuple[float, ...]:
        """Of the classes. The first is the one that a design may thin."""

    @property
    @abstractmethod
    def metrics(self) -> list[str]: ...

    @abstractmethod
    def output(self, truth: Array, noise: Array, luck: Array, worse: bool) -> Any:
        """A model's, from standard normal `noise` (dimensions by rows) and uniform `luck`."""

    @abstractmethod
    def suspected(self, output: Any) -> Array:
        """The rows that are all labelled when sampling goes by score."""

    @abstractmethod
    def population(self, worse: bool) -> tuple[Array, Any, Array]:
        """The truth, a model's output and the weights of rows that stand for all."""

    @property
    def dimensions(self) -> int:
        return 1

    @property
    def hides_errors(self) -> bool:
        """Whether its samples look like those of a world with rare errors that were not drawn."""
        return self.correlation > 0.95 or getattr(self, "shift", 0) >= 2.5

    @property
    def fixed(self) -> Arguments:
        """The arguments that keep `evaluate` from choosing a threshold."""
        return {}

    def truth(self, random: np.random.Generator) -> Array:
        return random.choice(len(self.shares), self.rows, p=self.shares)

    def named(self, *parts: Any) -> str:
        near = self.correlation != 0.5 and f"correlation {self.correlation}"
        return ", ".join(filter(None, [*parts, near, self.design.name]))

    def draw(self, random: np.random.Generator, models: int = 1, worse: bool = False) -> Arguments:
        """One sample, as arguments for `evaluate`."""
        design, n = self.design, self.rows
        edges = np.cumsum(design.clusters or np.ones(n))
        cluster = np.searchsorted(edges / edges[-1] * n, np.arange(n) + 0.5)
        truth = np.zeros(n, int)
        while np.ptp(truth) == 0:
            truth = self.truth(random)
            truth = truth[..., cluster] if design.whole == "class" else truth

        def noise() -> Array:
            own = random.normal(size=(self.dimensions, n))
            if not design.alike:
                return own
            common = random.normal(size=(self.dimensions, len(edges)))[:, cluster]
            common *= np.where(truth, 1, -1) if design.skill else 1
            return np.sqrt(1 - design.alike) * own + np.sqrt(design.alike) * common

        shared, outputs = noise(), {}
        for name in [f"m{k}" for k in range(models)] + [WORSE] * worse:
            z = np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * noise()
            luck = random.random(n)[cluster if design.whole == "luck" else slice(None)]
            outputs[name] = self.output(truth, z, luck, name == WORSE)
        weights, kept = self._weights(random, truth, outputs["m0"])
        data = {
            "truth": truth[..., kept].T,
            self.argument: {name: _column(each[..., kept]) for name, each in outputs.items()},
            "weights": weights[kept] if design.weights else None,
            "clusters": cluster[kept] if design.clusters else None,
            "prevalence": None if design.weights == "deployed" else design.deployed,
        }
        return design.labelling(data, self, random) if design.labelling else data

    def _weights(self, random: np.random.Generator, truth: Array, output: Any) -> tuple[Array, Any]:
        design = self.design
        if design.weights == "random":
            return random.choice([0.5, 1, 2.5, 10], self.rows), slice(None)
        if design.weights == "deployed" and design.deployed:
            odds = self.shares[1] / self.shares[0] * (1 - design.deployed) / design.deployed
            return np.where(truth, 1, odds), slice(None)
        spared = (
            self.suspected(output)
            if design.weights == "score"
            else np.atleast_2d(truth).any(axis=0)
        )
        weights = np.where(spared, 1.0, design.one_in)
        return weights, random.random(self.rows) * weights < 1


def _column(output: Array) -> Any:
    return output if output.ndim == 1 else dict(enumerate(output))


@cache
def true_values(world: World, names: tuple[str, ...], worse: bool = False) -> dict[str, float]:
    truth, output, weights = world.population(worse)
    models = {world.argument: {"m": _column(output)}}
    result = cutline.evaluate(
        truth=truth.T, weights=weights, metrics=names, interval="wald", **models, **world.fixed
    )
    return {name: result.models["m"].metrics[name].value for name in names}


def truths(world: World, names: Sequence[str], worse: bool = False) -> dict[str, float]:
    """Worlds that differ only in how they are sampled share one calculation."""
    design = Design(deployed=world.design.deployed)
    return true_values(replace(world, design=design), tuple(names), worse)


def is_ample(world: World) -> bool:
    """Whether a sample has plain rows, and on average 300 of each class and 10 in each cell."""
    if world.design != PLAIN or world.rows * min(world.shares) < 300 - 1e-6:
        return False
    truth, output, weights = world.population(False)
    said = output >= world.fixed["threshold"] if world.fixed else output
    count = 2 if truth.ndim > 1 else len(world.shares)
    said = said.argmax(axis=0) if said.ndim > truth.ndim else said
    cells = np.array(
        [np.bincount(k, weights, count**2) for k in np.atleast_2d(truth * count + said)]
    )
    return bool(cells.min() / weights.sum() * world.rows >= 10)


@dataclass(frozen=True, kw_only=True)
class Binary(World):
    """Negatives score N(0, 1), and positives `shift` higher; a logistic curve maps that to 0–1."""

    positives: int
    """On average."""
    shift: float
    cut: float | None = None
    """The fixed threshold, before that curve. By default it is midway."""
    spread: float = 1
    """The positives' deviation."""
    shape: str = ""
    """Either "heavy tails" or "five-point scores", if any."""
    wrong: float = 0
    """The share of rows that a model scores as the other class."""
    blind: float = 0
    """The share of positives that a model scores as negatives."""
    lost: float = 0
    """The worse model is blind to this share too. Without it, its classes are closer."""
    argument = "scores"

    def __str__(self) -> str:
        return self.named(
            f"{self.positives:,} positives in {self.rows:,}, shift {self.shift}",
            self.cut is not None and f"cut at {self.cut}",
            self.spread != 1 and f"positives' spread {self.spread}",
            self.shape,
            self.wrong and f"{self.wrong:.1%} confident errors",
            self.blind and f"blind to {self.blind:.0%}",
            self.lost and f"a copy blind to {self.lost:.1%}",
        )

    @property
    def shares(self) -> tuple[float, ...]:
        return 1 - self.positives / self.rows, self.positives / self.rows

    @property
    def metrics(self) -> list[str]:
        return registered()

    @property
    def fixed(self) -> Arguments:
        cut = self.shift / 2 if self.cut is None else self.cut
        return {"threshold": float(self.probability(cut - 1e-9))}

    def probability(self, score: Any) -> Any:
        return expit(self.logit(score))

    def logit(self, score: Any) -> Any:
        return self.shift * (score - self.shift / 2) + logit(self.shares[1])

    def output(self, truth: Array, noise: Array, luck: Array, worse: bool) -> Array:
        z = np.sinh(noise[0] * 0.8) if self.shape == "heavy tails" else noise[0]
        unseen = self.wrong + self.blind + worse * self.lost
        high = np.where(truth, luck >= unseen, luck < self.wrong)
        closer = 0.1 if worse and not self.lost else 0
        score = np.where(high, self.shift - closer + self.spread * z, z + closer)
        if self.shape == "five-point scores":
            score = np.clip(np.round(score - self.shift / 2), -2, 2) + self.shift / 2
        return np.asarray(self.probability(score))

    def suspected(self, output: Array) -> Array:
        return np.asarray(output > self.probability(1))

    def population(self, worse: bool) -> tuple[Array, Array, Array]:
        """A fine grid of the noise, in each class and each stretch of luck."""
        steps = np.linspace(-7, 7, 30_001)
        breaks = np.unique([*np.cumsum([0, self.wrong, self.blind, self.lost]), 1])
        middles = [(edges[1:] + edges[:-1]) / 2 for edges in (steps, breaks)]
        truth, z, luck = (each.ravel() for each in np.meshgrid([0, 1], *middles, indexing="ij"))
        p = self.design.deployed or self.shares[1]
        weights = np.einsum("i,j,k->ijk", [1 - p, p], np.diff(ndtr(steps)), np.diff(breaks))
        return truth, self.output(truth, z[None], luck, worse), weights.ravel()

    def at(self, name: str, threshold: float, **costs: float) -> float:
        """A count metric's true value."""
        scores, tables = curve(self)
        return float(resolve(name, **costs)(*tables[:, np.searchsorted(scores, threshold)]))

    def best_threshold(self, name: str, **costs: float) -> float:
        (scores, tables), metric = curve(self), resolve(name, **costs)
        return float(scores[np.nanargmax(metric.sign * metric(*tables[:, :-1]))])


@dataclass(frozen=True, kw_only=True)
class Sites(Binary):
    """Sites of lognormal sizes. Each moves all its scores, and its positives further, by amounts
    that every model shares. Over all the sites, the scores are as in `Binary`."""

    varying: float = 0.25
    """The deviation of both amounts, in units of a row's own noise."""

    @property
    def _own(self) -> float:
        return (1 + self.varying**2) ** -0.5

    def draw(self, random: np.random.Generator, models: int = 1, worse: bool = False) -> Arguments:
        sizes = random.lognormal(0, 0.5, len(self.design.clusters))
        site, truth = (
            random.choice(len(sizes), self.rows, p=sizes / sizes.sum()),
            self.truth(random),
        )
        offset, skill = random.normal(0, self.varying, (2, len(sizes)))[:, site]
        shared, scores = random.normal(size=self.rows), {}
        for name in [f"m{k}" for k in range(models)] + [WORSE] * worse:
            own = random.normal(size=self.rows)
            z = self.correlation**0.5 * shared + (1 - self.correlation) ** 0.5 * own
            z = self._own * (z + offset + truth * skill) / np.where(truth, self.spread, 1)
            scores[name] = self.output(truth, z[None], random.random(self.rows), name == WORSE)
        return {"truth": truth, "scores": scores, "weights": None, "clusters": site}

    @classmethod
    def of(cls, sites: int, varying: float = 0.25, **rest: Any) -> "Sites":
        spread = round(((1 + 2 * varying**2) / (1 + varying**2)) ** 0.5, 4)
        design = Design(f"{sites} sites that vary by {varying}", clusters=(1,) * sites)
        return cls(design=design, varying=varying, spread=spread, **rest)


@lru_cache(4)
def curve(world: Binary) -> tuple[Array, Array]:
    """The rising scores, and the true tp, fp, fn and tn at each and then beyond the last."""
    truth, output, weights = world.population(False)
    scores, level = np.unique(output, return_inverse=True)
    masses = [np.bincount(level, weights * (truth == side)) for side in (1, 0)]
    above = [np.append(each[::-1].cumsum()[::-1], 0) for each in masses]
    return scores, np.array(above + [np.append(0, each.cumsum()) for each in masses])


@dataclass(frozen=True, kw_only=True)
class Classes(World):
    """Many classes of Zipf sizes."""

    classes: int
    power: float = 1

    @property
    def shares(self) -> tuple[float, ...]:
        return zipf(self.classes, self.power)

    @property
    def sizes(self) -> str:
        kind = f"Zipf ({self.power})" if self.power else "equal"
        return f"{self.classes} {kind} classes in {self.rows:,} rows"


@dataclass(frozen=True, kw_only=True)
class Probabilities(Classes):
    """A row's class lifts its own logit by `shift`."""

    shift: float
    wrong: float = 0
    """The share of rows in which the next class gets that lift."""
    argument = "probabilities"

    def __str__(self) -> str:
        errors = self.wrong and f"{self.wrong:.1%} confident errors"
        return self.named(self.sizes, f"shift {self.shift}", errors)

    @property
    def dimensions(self) -> int:
        return self.classes

    @property
    def metrics(self) -> list[str]:
        return [*registered(), *averages(), "top_k_accuracy@2"]

    def output(self, truth: Array, noise: Array, luck: Array, worse: bool) -> Array:
        lifted = np.arange(self.classes)[:, None] == (truth + (luck < self.wrong)) % self.classes
        logits = self.shift * (noise + (self.shift - 0.2 * worse) * lifted)
        return np.asarray(softmax(logits + np.log(self.shares)[:, None] / 2, axis=0))

    def suspected(self, output: Array) -> Array:
        return np.asarray(output[0] < 0.5)

    def population(self, worse: bool) -> tuple[Array, Array, Array]:
        """Evenly spread points, which give far less error than as many random ones."""
        from scipy.stats import qmc

        each = 1 << int(np.log2(200_000 / self.classes))
        cubes = [qmc.Sobol(self.classes + 1, seed=k).random(each) for k in range(self.classes)]
        points, truth = np.concatenate(cubes).T, np.arange(self.classes).repeat(each)
        output = self.output(truth, ndtri(points[1:].clip(1e-12)), points[0], worse)
        return truth, output, np.array(self.shares)[truth]


@dataclass(frozen=True, kw_only=True)
class Labels(Classes):
    """Predicted labels. A wrong one is another class, drawn by the classes' sizes."""

    recalls: tuple[float, float]
    """Of the largest class and of the smallest. The worse model's are 0.025 lower."""
    argument = "predictions"

    def __str__(self) -> str:
        return self.named(self.sizes, "labels of recall {} to {}".format(*self.recalls))

    @property
    def metrics(self) -> list[str]:
        return counted(registered() + averages())

    def _chances(self, worse: bool) -> tuple[Array, Array]:
        """Each class's recall, and where its errors go."""
        others = self.shares * (1 - np.eye(self.classes))
        recalls = np.linspace(*self.recalls, self.classes) - 0.025 * worse
        return recalls, others / others.sum(axis=1, keepdims=True)

    def output(self, truth: Array, noise: Array, luck: Array, worse: bool) -> Array:
        recalls, others = self._chances(worse)
        other = (others.cumsum(axis=1)[truth, :-1] < luck[:, None]).sum(axis=1)
        return np.where(ndtr(noise[0]) < recalls[truth], truth, other)

    def suspected(self, output: Array) -> Array:
        return np.asarray(output != 0)

    def population(self, worse: bool) -> tuple[Array, Array, Array]:
        recalls, others = self._chances(worse)
        matrix = np.diag(recalls) + (1 - recalls)[:, None] * others
        truth, said = np.indices(matrix.shape).reshape(2, -1)
        return truth, said, matrix.ravel() * np.array(self.shares)[truth]
