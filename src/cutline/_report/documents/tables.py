"""The tables that the documents share, as rows of text."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cutline._analysis.evaluation import Evaluation
from cutline._analysis.records import Comparison, Finding, ModelResult, Slice
from cutline._data.columns import WEIGHT
from cutline._errors import joined, quoted
from cutline._inference.estimates import Estimate
from cutline._metrics.metric import CountMetric
from cutline._metrics.outcomes import Flagging
from cutline._policy.band import REVIEW
from cutline._policy.choice import Threshold
from cutline._records import Frozen
from cutline._report.blocks import Rows
from cutline._report.names import LONGEST, Namer, abbreviated, namer
from cutline._report.picks import IN_ORDER, confusion_cells, required_metrics
from cutline._report.rendering.text import width
from cutline._report.words import (
    amount,
    answer,
    averaged,
    figure,
    p_text,
    percent,
    plural,
    sampled,
    shown,
)
from cutline._report.words.findings import method_notes, rule_text
from cutline._types import Label

_RISKS = 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5


def describe_rows(result: Evaluation) -> str:
    """What was evaluated, and how to read the table of models."""
    text, models = " ".join([population(result), *method_notes(result)]), result.models.values()
    if any(model.runs for model in models):
        text += " Those of a mean over runs include the variation between runs."
    if result.macro:
        text += " A macro average weighs all classes alike, and can hide a weak one."
    bounds = [estimate.error_bound for model in models for estimate in model.metrics.values()]
    if far := max((bound for bound in bounds if bound and bound > 0), default=0):
        # With room for the rounding, which must not shrink a bound.
        within = f"{1.05 * far:.1e}"
        text += f" Scores were binned: counts are exact, and other values are within {within}."
    if any(model.threshold and model.threshold.expected for model in models):
        text += " Expected values are for new rows; the rest are measured on these."
    return text


def population(result: Evaluation) -> str:
    """What was evaluated, how its rows were counted, and what the brackets are."""
    weighted = result.options.get("weights", WEIGHT) != WEIGHT
    text = plural(result.rows, "weighted row" if weighted else "row")
    if result.labelled is not None:
        text += f", {result.labelled:,} of them labelled"
    if result.clusters is not None:
        text += f" in {result.clusters:,} clusters"
    text += ", predicted out-of-fold" * result.plan.cross_validated
    if result.prevalence is not None:
        text += f", {percent(result.prevalence)} positive ({quoted(result.positive)})"
        if weighted:
            share = result.positive_rows / (result.labelled or result.rows)
            text += f" by weight and {percent(share)} by rows"
    elif result.labels:
        what = "labels" if result.task == "multilabel" else "classes"
        cells = next(iter(result.runs.values())).cells
        true = {truth for truth, _, _ in cells} if cells else result.labels
        text += f", with {len(true):,} {what}"
    if result.plan.abstaining:
        text += ". Accuracy is that of the answers given"
    if result.plan.band:
        text += f". {_ends_of_band(result)}"
    if result.assumed_prevalence is not None:
        text += f". Metrics assume {percent(result.assumed_prevalence)}; counts are as observed"
    return f"{text}.{sampled(result)} In brackets are {percent(result.level)} intervals."


def _ends_of_band(result: Evaluation) -> str:
    ends = {Flagging.NOT_NEGATIVE: "out", Flagging.POSITIVE: "in"}
    counted = [metric for metric in result.plan.metrics if isinstance(metric, CountMetric)]
    clauses = [
        f"the end that rules {end} gives {joined(names)}"
        for flagging, end in ends.items()
        if (names := [x.name for x in counted if x.flagging is flagging and x.name != "cost"])
    ]
    return f"Of the band, {'; '.join(clauses)}" if clauses else "Some rows go to review"


def from_columns(columns: Iterable[Sequence[str]]) -> Rows:
    """Each column starts with its heading. Those with nothing under it are left out."""
    first, *rest = columns
    kept = [first, *(column for column in rest if any(column[1:]))]
    return [list(row) for row in zip(*kept, strict=True)] if len(first) > 1 else []


class Tables(NamedTuple):
    """Those of one result. Where `intervals` is given, only so many metrics have theirs."""

    result: Evaluation
    named: Namer = str

    @classmethod
    def for_terminal(cls, result: Evaluation) -> "Tables":
        """A slice or a lone model has the room that two estimates leave beside it.

        A class stands beside three, and several models beside each other, so they have less.
        """
        roomy = [str(piece.value) for piece in result.slices or ()]
        if len(result.models) == 1:
            roomy.append(result.leader)
        room = max(width() - 2 * len("0.0050 (0.0040 to 0.0060)  "), LONGEST)
        names = dict(zip(roomy, abbreviated(roomy, room), strict=True))
        named = namer([*result.models, *result.runs, *result.labels])
        return cls(result, lambda name: names.get(str(name)) or named(name))

    def _title(self, metric: str) -> str:
        return self.named(averaged(self.result, metric))

    def _metrics(
        self, models: Sequence[ModelResult], metrics: Sequence[str], intervals: int | None = None
    ) -> Rows:
        """For each metric, its title and each model's estimate."""
        bare = metrics[intervals:] if intervals else ()
        return [
            [self._title(name), *(_cell(m.metrics.get(name), name in bare) for m in models)]
            for name in metrics
        ]

    def ranking(self, most: int, metrics: Sequence[str], intervals: int | None = None) -> Rows:
        """A row for each model, from the best down."""
        result, names = self.result, self.result.order[:most]
        models = [result.models[name] for name in names]
        columns = [["model", *map(self.named, names)]]
        if len(result.models) > 2:
            columns.append(["rank", *map(_rank, models)])
            if len(result.verdict.contenders) > 1:
                columns.append(["contender", *map(self._contends, names)])
        columns.append(["review band" if result.plan.band else "threshold", *map(_cut, models)])
        return from_columns(
            [*columns, *self._metrics(models, metrics, intervals), _answered(result, models)]
        )

    def _contends(self, name: str) -> str:
        return "yes" if name in self.result.verdict.contenders else ""

    def leaderboard(self) -> Rows:
        """The ranks alone. Two models need no such table."""
        names, verdict = self.result.order, self.result.verdict
        if len(names) < 3 or verdict.best is None:
            return []
        models = [self.result.models[name] for name in names]
        columns = [["model", *map(self.named, names)], ["rank", *map(_rank, models)]]
        columns += self._metrics(models, [verdict.metric])
        return from_columns([*columns, ["could be best", *map(self._contends, names)]])

    def models(self, names: Sequence[str], asides: bool = True) -> Rows:
        """A column for each of these models. `asides` are figures that nobody asked for."""
        result, deciding = self.result, self.result.verdict.metric
        models = [result.models[name] for name in names]
        metrics = list(dict.fromkeys(metric for model in models for metric in model.metrics))
        rows: Rows = []

        def add(title: str, cell: Callable[[ModelResult], object]) -> None:
            rows.append([title, *(str(cell(model) or "") for model in models)])

        def add_each(title: str, values: Sequence[Mapping[str, float] | None]) -> None:
            for name in metrics:
                if name == deciding or name not in ("specificity", "mcc", "accuracy"):
                    cells = [
                        figure(known[name]) if known and name in known else "" for known in values
                    ]
                    rows.append([title.format(self.named(name)), *cells])

        add("runs", lambda m: m.runs and len(m.runs))
        add("threshold", lambda m: not m._band and _threshold(m.threshold))
        add("review band", lambda m: m._band and " to ".join(m._band._texts))
        thresholds = [model.threshold or Threshold(source="given") for model in models]
        if any(threshold.side == "<=" for threshold in thresholds):
            sides = {">=": "at or above", "<=": "at or below", None: ""}
            rows.append(["flags scores", *(sides[threshold.side] for threshold in thresholds)])
        ranges = ("{:.4g} to {:.4g}".format(*t.range) if t.range else "" for t in thresholds)
        rows.append(["its plausible range", *ranges])
        add_each("expected {}", [threshold.expected for threshold in thresholds])
        rows += self._metrics(models, metrics)
        for name in metrics:
            before = (shown((model.uncalibrated or Frozen()).get(name)) for model in models)
            rows.append([f"{self.named(name)} before the update", *before])
        add(f"{self.named(deciding)}: se of runs, rows", lambda m: _parts(m.metrics.get(deciding)))
        if asides and "fowlkes_mallows" not in metrics and not result.plan.preset:
            means = (figure(p.geometric_mean) if p else "" for p in map(result.points.get, names))
            rows.append(["geometric mean of P, R", *means])
        rows.append(_answered(result, models))
        add("positives: tp / fn", lambda m: m.counts and _totals([m.counts.tp, m.counts.fn]))
        add("negatives: fp / tn", lambda m: m.counts and _totals([m.counts.fp, m.counts.tn]))
        if asides and any(m.at_half and m.threshold and m.threshold.value != 0.5 for m in models):
            add_each("{} at 0.5", [model.at_half for model in models])
        return [["", *map(self.named, names)], *(row for row in rows if any(row[1:]))]

    def differences(self, pairs: Sequence[Comparison], only: str | None = None) -> Rows:
        """A row for each pair and metric, or for `only` one."""
        rows = [
            [f"{self.named(pair.a)} - {self.named(pair.b)}", self._title(metric), *_tested(gap)]
            for pair in pairs
            for metric, gap in pair.differences.items()
            if only in (None, metric)
        ]
        return rows and [["difference", "metric", "estimate", "p", "p, adjusted"], *rows]

    def band(self) -> Rows:
        if (review := self.result.models[self.result.leader]._band) is None:
            return []
        positives, negatives = review.counts.by_action
        return [
            [self.named(self.result.leader), "ruled out", "reviewed", "ruled in"],
            ["positives", *map(amount, positives)],
            ["negatives", *map(amount, negatives)],
        ]

    def answers(self, most: int) -> Rows:
        """Under `abstain`: the true classes whose answers are least often right."""
        result, given, wrong = self.result, Counter[Label](), Counter[Label]()
        for truth, said, rows in result.models[result.leader].cells or ():
            if result.plan.abstaining and said != REVIEW:
                given.update({truth: rows})
                wrong.update({truth: rows * (said != truth)})
        accuracy = {label: 1 - wrong[label] / rows for label, rows in given.items()}
        lines = [
            [self.named(k), amount(given[k]), amount(wrong[k]), figure(accuracy[k])]
            for k in sorted(accuracy, key=accuracy.__getitem__)[:most]
        ]
        return lines and [["weakest true class", "answered", "wrongly", "accuracy"], *lines]

    def classes(self, name: str, most: int, brief: bool = False) -> Rows:
        """A row for each class, or for the weakest of too many. Labels are weakest first."""
        result, model = self.result, self.result.models[name]
        classes, several = dict(model.classes or ()), result.task == "multilabel"
        metrics = list(dict.fromkeys(metric for known in classes.values() for metric in known))
        if not metrics:
            return []
        if several and brief:
            first = [*required_metrics(result), result.class_metric(model), *metrics]
            metrics = list(dict.fromkeys(first))[:2]
        elif brief and most < IN_ORDER:
            first = [*result.plan.asked, result.class_metric(model), "precision", "recall"]
            metrics = [metric for metric in dict.fromkeys(first + metrics) if metric in metrics][:3]
        labels = list(classes)
        if len(labels) > min(most, IN_ORDER) or several:
            labels = result.weakest_first(model)[:most]
        columns = [["label" if several else "class", *map(self.named, labels)]]
        if model.thresholds:
            columns.append(["threshold", *(_threshold(model.thresholds.get(k)) for k in labels)])
        if several and not model.runs and (table := result.tables[name]) is not None:
            cells = np.transpose([table.tp, table.fn, table.fp]).tolist()
            counts = dict(zip(result.labels, cells, strict=True))
            columns.append(["tp / fn / fp", *(_totals(counts[label]) for label in labels)])
        for metric in metrics:
            columns.append([self.named(metric), *(shown(classes[k].get(metric)) for k in labels)])
        return from_columns(columns)

    def confusion(self, name: str, most: int) -> Rows:
        """Of a model that has one table of at most so many classes."""
        result, model = self.result, self.result.models[name]
        labels, cells = confusion_cells(result, model)
        if not cells or len(labels) > most or model._band is not None or model.review is not None:
            return []
        counts = {cell[:2]: cell[2] for cell in cells}
        answers = [*labels, *dict.fromkeys(said for _, said in counts if said not in labels)]
        rows = [
            [f"true {self.named(k)}", *(amount(counts.get((k, said), 0)) for said in answers)]
            for k in labels
        ]
        titles = (self.named(answer(said)) for said in answers)
        return [[f"{self.named(name)} predicts{' (weighted)' * result.weighted}", *titles], *rows]

    def gaps(self, gaps: Sequence[Finding]) -> Rows:
        rows = [
            [self.named(x.value), self._title(x.metric or ""), shown(gap), p_text(gap.p_adjusted)]
            for x in gaps
            if (gap := x.estimate) is not None
        ]
        return rows and [["slice", "metric", "gap", "p, adjusted"], *rows]

    def worst_slices(self, slices: Sequence[Slice], metric: str) -> Rows:
        """Each contender's, among those that are large enough to judge."""
        result, rows = self.result, []
        for name in result.verdict.contenders:
            known = [x for x in slices if not x.too_small and metric in x.models[name].metrics]
            if len(known) > 1:
                worst = min(known, key=lambda x: result.merit(x.models[name].metrics, metric))
                rows.append([name, str(worst.value), shown(worst.models[name].metrics[metric])])
        return [["model", "worst slice", self._title(metric)], *rows] if rows[1:] else []

    def slices(
        self, slices: Sequence[Slice], metrics: Sequence[str], intervals: int | None = None
    ) -> Rows:
        names = [self.named(slices[0].by), *(self.named(piece.value) for piece in slices)]
        if len({piece.by for piece in slices}) > 1:
            names = ["slice", *(f"{self.named(s.by)}: {self.named(s.value)}" for s in slices)]
        shares = ("" if s.prevalence is None else percent(s.prevalence) for s in slices)
        columns = [names, ["rows", *(f"{piece.rows:,}" for piece in slices)]]
        columns.append(["labelled", *(f"{s.labelled:,}" if s.labelled else "" for s in slices)])
        columns.append(["positive", *shares])
        columns += self._metrics([s.models[self.result.leader] for s in slices], metrics, intervals)
        return from_columns([*columns, ["", *("too small" if s.too_small else "" for s in slices)]])

    def weak_slices(self) -> Rows:
        rows = []
        for weak in self.result.weak_slices or ():
            rule = rule_text(
                (self.named(by), self.named(values)) for by, values in weak.rule.items()
            )
            rows.append([rule, f"{weak.rows:,}", shown(weak.gap), p_text(weak.gap.p_adjusted)])
        gap = f"gap in {self._title(self.result.verdict.metric)}"
        return rows and [["where", "rows", gap, "p, adjusted"], *rows]

    def net_benefit(self) -> Rows:
        curves = self.result.decision_curves
        first = next(iter(curves.values()))
        (kept,) = np.isin(first.threshold, _RISKS).nonzero()
        columns = [["risk threshold", *map(percent, first.threshold[kept])]]
        for name, curve in curves.items():
            figures = (map(figure, values[kept]) for values in (curve.value, curve.low, curve.high))
            columns.append([name, *map("{} ({} to {})".format, *figures)])
        return from_columns([*columns, ["treat all", *map(figure, first.treat_all[kept])]])


def _cell(estimate: Estimate | None, bare: bool) -> str:
    return figure(estimate.value) if bare and estimate is not None else shown(estimate)


def _tested(gap: Estimate) -> list[str]:
    return [shown(gap), p_text(gap.p), p_text(gap.p_adjusted)]


def _totals(totals: Iterable[float]) -> str:
    return " / ".join(map(amount, totals))


def _parts(estimate: Estimate | None) -> str:
    if estimate is None or estimate.se_runs is None:
        return ""
    return f"{figure(estimate.se_runs)}, {figure(estimate.se_rows or 0)}"


def _answered(result: Evaluation, models: Sequence[ModelResult]) -> list[str]:
    shares = [1 if model.answered is None else model.answered for model in models]
    title = "usable" if result.plan.abstaining else "answered"
    return [title, *(figure(share) if min(shares) < 1 else "" for share in shares)]


def _rank(model: ModelResult) -> str:
    return f"{rank.value} ({rank.low} to {rank.high})" if (rank := model.rank) else "none"


def _threshold(threshold: Threshold | None) -> str:
    if threshold is None:
        return ""
    if threshold.value is None:
        return "each run's own" if threshold.runs else threshold.source
    return threshold._text


def _cut(model: ModelResult) -> str:
    """Its band or its threshold."""
    if model._band is not None:
        return " to ".join(model._band._texts)
    text = _threshold(model.threshold)
    if model.threshold is None or model.threshold.value is None:
        return text
    return f"<= {text}" if model.threshold.side == "<=" else text
