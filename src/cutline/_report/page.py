"""The report: one HTML page that needs nothing else."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import jinja2
from markupsafe import Markup

from cutline._decision.assess import Evaluation
from cutline._errors import InputError
from cutline._markup import printable
from cutline._report import clinical, estimates, groups, rows, slices, svg, words
from cutline._report.curves import Gallery
from cutline._report.terminal import short
from cutline._report.verdict import best_estimate, curves_sentence
from cutline._results.records import count
from cutline._version import VERSION

# Past these, the page says what it leaves out, and the JSON has the rest.
LIMITS = {
    "models": 30,
    "detailed": 4,
    "slices": 300,
    "classes": 1000,
    "confused": 15,
    "warnings": 30,
}


def page(findings: Evaluation, files: Sequence[str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cutline._report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals |= {"svg": svg, "words": words, "short": short, "count": count}
    best = findings.verdict.best
    detailed = list(findings.order[: LIMITS["detailed"]])
    parts = _two_classes if not findings.per_class else _many_classes
    pairs = estimates.main_pairs(findings)
    columns = dict.fromkeys(each.by for each in findings.slices or ())
    return environment.get_template("page.html").render(
        result=findings,
        won=None if best is None else best_estimate(findings),
        limits=LIMITS,
        version=VERSION,
        options={k: _option(v) for k, v in {"data": files, **findings.options}.items() if v != []},
        rows_text=rows.describe_rows(findings),
        model_rows=rows.model_rows(findings, str, LIMITS["models"]),
        leaderboard_rows=(board := rows.leaderboard_rows(findings, str)),
        leaderboard=board and estimates.leaderboard(findings),
        by_label=_if_any(estimates.by_label, findings),
        pairs=pairs,
        pair_texts=list(filter(None, (curves_sentence(findings, pair) for pair in pairs))),
        forest=_if_any(estimates.differences, findings),
        winners=list(
            filter(
                None,
                (_if_any(estimates.winners, findings, by) for by in ("prevalence", "cost_ratio")),
            )
        ),
        sliced={by: _slice_charts(findings, by) for by in columns},
        findings_in=groups.findings_in,
        weak_text=groups.weak_text(findings),
        weak_rows=groups.weak_rows(findings, str),
        slice_model=rows.slice_model(findings),
        slice_rows=rows.slice_rows,
        **parts(findings, detailed),
    )


def _option(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_option(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return words.some_names(list(map(_option, value)), 30)
    return "missing" if value is None else str(value)


def _if_any(chart: Any, *arguments: Any) -> Any:
    """The chart, or None where it does not apply to this result."""
    with suppress(InputError):
        return chart(*arguments)
    return None


def _slice_charts(findings: Evaluation, by: str) -> list[Any]:
    """Over time: the ranking, what is required, and the share of positives with its precision."""
    if by not in findings.times:
        charts = [slices.slices(findings, by), _if_any(slices.gaps, findings, by)]
        return list(filter(None, charts))
    required = [each.metric.name for each in findings.plan.limits]
    metrics = dict.fromkeys([findings.verdict.metric, "roc_auc", *required, "precision"])
    charts = [_if_any(slices.slices, findings, by, metric) for metric in metrics]
    return list(filter(None, [*charts, _if_any(slices.prevalence, findings, by)]))


def _two_classes(findings: Evaluation, detailed: list[str]) -> dict[str, Any]:
    detailed = [findings.entrants[name][0] for name in detailed]
    scored = [name for name in detailed if (name, findings.positive) in findings.curves]
    matrices = [_if_any(estimates.confusion, findings, n) for n in detailed if n not in scored]
    parts: dict[str, Any] = {
        "matrices": list(filter(None, matrices)),
        "classes": [],
        "explorer": None,
    }
    if not findings.curves:
        return parts
    gallery = Gallery(findings)
    each = [one for name in scored if (one := gallery.of(name)).series]
    return parts | {
        "explorer": _explorer(gallery),
        "lower": [each.name for each in gallery.series if each.curve and each.curve.scale.negated],
        "curves": [gallery.roc(), gallery.precision_recall()],
        "by_threshold": [
            chart for one in each for chart in (one.thresholds(), one.distributions())
        ],
        "calibration": _if_any(gallery.calibration),
        "benefit": gallery.decision_curve() if clinical.wants_benefit(findings) else None,
        "benefit_texts": list(clinical.benefit_sentences(findings)),
    }


def _explorer(gallery: Gallery) -> dict[str, Any]:
    """What the page's script needs: exact counts at each position of each model's slider."""
    findings, models = gallery.findings, []
    for name, index, curve, thin, point, _, threshold, _ in gallery.series:
        model: dict[str, Any] = {"name": printable(name), "index": index}
        if curve is None or thin is None:
            models += [model | {"tp": [point.tp], "fp": [point.fp], "start": 0}] if point else []
            continue
        value = None if threshold is None else threshold.value
        texts = [repr(each) for each in curve.scale(thin.thresholds()).tolist()]
        start = len(texts) // 2
        if value is not None:
            start = max(thin.cut(curve.scale(value)) - thin.first_cut, 0)
            texts[start] = repr(value)
        tp, fp, *_ = (
            [*map(count, cell.tolist())] for cell in thin.counts(slice(thin.first_cut, None))
        )
        model |= {"span": curve.scale.range(curve.span()), "lower": curve.scale.negated}
        models.append(model | {"thresholds": texts, "tp": tp, "fp": fp, "start": start})
        totals = {"positives": count(thin.positives), "negatives": count(thin.negatives)}
    prevalence = findings.assumed_prevalence or findings.prevalence
    first = next(each.number for each in gallery.series if each.name == gallery.scored)
    return {"models": models, "first": first, "prevalence": prevalence, **totals}


def _many_classes(findings: Evaluation, detailed: list[str]) -> dict[str, Any]:
    sections, several = [], findings.task == "multilabel"
    for name in detailed:
        run, gallery = findings.runs[findings.entrants[name][0]], Gallery(findings, name)
        wrong = sorted((c for c in run.cells or () if c[0] != c[1]), key=lambda cell: -cell[2])
        sections.append(
            {
                "name": name,
                "drawn": findings.entrants[name][0],
                "heatmap": None if several else estimates.confusion(findings, name),
                "errors": _if_any(estimates.errors_by_label, findings, name) if several else None,
                "confused": wrong[: LIMITS["confused"]],
                "curves": list(filter(None, map(_if_any, (gallery.roc, gallery.precision_recall)))),
                "table": rows.class_rows(findings, name, LIMITS["classes"], str),
            }
        )
    return {"matrices": [], "classes": sections, "explorer": None}
