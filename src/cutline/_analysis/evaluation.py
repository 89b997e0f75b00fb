"""What an evaluation and a gate found, with all else that their reports need."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from cutline._analysis.mistakes import Mistakes
from cutline._analysis.records import Evaluated, Finding, Judgement, ModelResult, Slice
from cutline._analysis.reported import OperatingPoint
from cutline._analysis.risks import Benefit, benefit, usual_thresholds
from cutline._analysis.slices.change import Recent
from cutline._analysis.slices.series import Series
from cutline._analysis.slices.weak import Search
from cutline._data.rows import Calibration, Inputs
from cutline._errors import InputError
from cutline._inference.curve import Curves
from cutline._inference.dominance import Dominance
from cutline._inference.estimates import Estimate, EstimateTable
from cutline._inference.samples.ranked import Ranked
from cutline._metrics.levels import Counts
from cutline._policy.notes import Note
from cutline._policy.plan import Plan
from cutline._records import Record
from cutline._types import Array, Label

_MOST_CURVES = 7


class Across(NamedTuple):
    """What the slices of each column show when they are taken together."""

    findings: Sequence[Finding]
    series: Mapping[tuple[str, str], Series]
    """The leading model's, by column and metric."""


class Warned(Record):
    """What the warnings were made of, and how they may be passed on."""

    cautions: Sequence[Finding] = ()
    """One for each model, slice and label. Their texts do not name those yet."""
    forwarded_warnings: Sequence[str] = ()
    """The warnings as the page and the Markdown may give them."""


class Evaluation(Evaluated, Warned):
    """The findings, with all else that the report needs. Their words are still to be filled in."""

    order: Sequence[str]
    """The models from the best down, and then those that have no rank."""
    entrants: Mapping[str, Sequence[str]]
    """Each model's runs. Most are their own only run."""
    runs: Mapping[str, ModelResult]
    """Curves, counts and thresholds are those of runs."""
    tables: Mapping[str, Counts | None]
    """Each run's, by view."""
    per_class: bool
    macro: frozenset[str]
    level: float
    plan: Plan
    """Without its formulas."""
    inputs: Mapping[str, Inputs]
    """Where each run's values were read from."""
    calibrations: Mapping[str, Calibration]
    effective_rows: float
    """How many equal, independent rows they are worth at least."""
    positive_rows: int
    certified: Mapping[str, Array]
    """With two classes and one guaranteed threshold: where else the guarantee holds, by cut."""
    conclusions: Sequence[Finding] = ()
    """Those that were drawn with the verdict. The rest are drawn when they are read."""
    across: Across
    recent: Recent | None
    lines: Sequence[str] = ()
    """The verdict's sentences."""
    remarks: Sequence[str] = ()
    """What the verdict had no room for."""
    weighted: bool
    binned: bool
    references: Mapping[str, Label]
    times: Mapping[str, Sequence[int]]
    """For each column of periods, their numbers."""
    gaps: EstimateTable | None
    caveats: Sequence[Note]
    """On how to read the gaps. Nothing is wrong with the input, so they are no warnings."""
    search: Search | None
    mistakes: Mapping[str, Mistakes] | None
    """None under bins."""
    estimates: EstimateTable
    points: Mapping[str, OperatingPoint]
    dominance: Mapping[tuple[str, str], Dominance]
    curves: Curves
    risks: Mapping[str, Ranked]
    """With two classes: the runs that have a net benefit, from probabilities or labels."""

    @property
    def leader(self) -> str:
        """Slices are reported for one model, so that drift can be read down a table's columns."""
        return self.verdict.best or next(iter(self.models))

    @property
    def best_estimate(self) -> Estimate:
        """The best model's deciding metric, with the interval that allows for having picked it."""
        return self.models[self.leader].metrics[self.verdict.metric]

    @cached_property
    def columns(self) -> dict[str, list[Slice]]:
        """The slices of each column."""
        columns: dict[str, list[Slice]] = {}
        for piece in self.slices or ():
            columns.setdefault(piece.by, []).append(piece)
        return columns

    def merit(self, metrics: Mapping[str, Estimate], name: str) -> float:
        """Sorts the worst value of a metric first, and an undefined one last."""
        merit = self.plan.metric(name).merit(metrics[name].value) if name in metrics else math.nan
        return math.inf if math.isnan(merit) else merit

    def class_metric(self, model: ModelResult, preferred: str = "f1") -> str:
        """What to order a model's classes by: the preferred metric, or else the first."""
        names = [name for metrics in (model.classes or {}).values() for name in metrics]
        return preferred if preferred in names else next(iter(names), self.verdict.metric)

    def weakest_first(self, model: ModelResult, preferred: str = "f1") -> list[Label]:
        """Labels that lack the metric, for want of a threshold, come before all others."""
        name = self.class_metric(model, preferred)
        merits = {
            label: self.merit(metrics, name) if name in metrics else -math.inf
            for label, metrics in (model.classes or {}).items()
        }
        # A label that no row has is only a stray answer, and comes last.
        true = {truth for truth, _, _ in model.cells} if model.cells else merits
        return sorted(merits, key=lambda label: (label not in true, merits[label]))

    @property
    def wants_benefit(self) -> bool:
        asked = any(metric.name.startswith("net_benefit@") for metric in self.plan.metrics)
        return bool(self.risks) and (asked or self.plan.preset == "risk")

    @cached_property
    def sizes(self) -> dict[tuple[str, Label], int]:
        """Each slice's rows, by its column and value."""
        slices = self.slices or ()
        return {(piece.by, piece.value): piece.labelled or piece.rows for piece in slices}

    @cached_property
    def decision_curves(self) -> dict[str, Benefit]:
        """Those of the best few, at the usual thresholds."""
        runs = [run for name in self.order for run in self.entrants[name] if run in self.risks]
        return self.benefits(runs=runs[:_MOST_CURVES])

    def benefits(
        self, thresholds: Array | None = None, runs: Iterable[str] = ()
    ) -> dict[str, Benefit]:
        """The decision curves of these runs, or of all."""
        if not self.risks:
            raise InputError(
                "Net benefit needs two classes, and predicted labels or scores that are "
                "probabilities of the positive class."
            )
        share = self.assumed_prevalence
        at = usual_thresholds(share or self.prevalence or 0) if thresholds is None else thresholds
        names = [name for name in runs or self.risks if name in self.risks]
        return {name: benefit(self.risks[name], at, self.plan) for name in names}


class Gated(Judgement, Warned):
    """The judgement, with all else that the report needs."""

    candidate: str
    baseline: str | None
    macro: frozenset[str]
    ideals: Mapping[str, float]
    """Of the metrics whose margins are on the distance from one."""
    rows: int
    level: float
    sizes: Mapping[tuple[str, Label], int]
    """Each slice's rows, by its column and value."""
