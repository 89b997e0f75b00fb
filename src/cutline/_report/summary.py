"""The short summary: the verdict, the models, the worst slices, and what would change a
decision."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from cutline._analysis.evaluation import Evaluation
from cutline._errors import FLAGS
from cutline._markup import notebook_table
from cutline._report import picks, rows
from cutline._report.clinical import benefit_sentences
from cutline._report.decisions import band_rows
from cutline._report.groups import findings_in, shortfall_sentences, weak_rows, weak_text
from cutline._report.names import Namer
from cutline._report.rows import Rows
from cutline._report.terminal import fits, paragraph, table

_MODELS, _SLICES, _CLASSES, _WEAK, _METRICS = 15, 10, 5, 3, 12
_FEW_LINES, _MOST_LINES = 25, 50
# No one finding or warning takes more lines than this.
_LINES_EACH = 4


def summary(findings: Evaluation) -> str:
    named = rows.names_in(findings)
    head = [_capped(paragraph(findings.verdict.text), 8), _models(findings, named)]
    tables = [table(each) for each in _tables(findings, named) if each]
    said = [_capped(paragraph(text, "  "), _LINES_EACH) for text in _findings(findings)]
    few = len(findings.models) <= 3 and len(findings.slices or ()) <= _SLICES

    def text(tabled: int, kept: int) -> str:
        last = [*said[:kept], paragraph(_rest(findings, len(said) - kept))]
        return "\n\n".join([*head, *tables[:tabled], "\n".join(last)])

    # Findings go from the last one up, and tables only if the first few would not fit otherwise.
    most, first = _FEW_LINES if few else _MOST_LINES, min(len(said), 2)
    options = [(len(tables), k, most) for k in range(len(said), first - 1, -1)]
    options += [(k, first, _MOST_LINES) for k in range(len(tables), -1, -1)]
    texts = ((text(tabled, kept), limit) for tabled, kept, limit in options)
    return next((each for each, limit in texts if each.count("\n") < limit), text(0, 0))


def _capped(text: str, lines: int) -> str:
    parts = text.split("\n")
    return text if len(parts) <= lines else "\n".join(parts[:lines]) + " …"


def _fitted(
    make: Callable[[Sequence[str], int], Rows], metrics: Sequence[str], needed: int
) -> Rows:
    """With as many intervals as fit, and without the last metrics that nobody asked for."""
    for count in range(len(metrics), max(needed, 1) - 1, -1):
        for intervals in range(count, 0, -1):
            if fits(found := make(metrics[:count], intervals)):
                return found
    return make(metrics[: max(needed, 1)], 1)


def _needed(findings: Evaluation, metrics: Sequence[str]) -> int:
    wanted = {*findings.plan.asked, *(each.metric.name for each in findings.plan.limits)}
    return max((k + 1 for k, name in enumerate(metrics) if name in wanted), default=0)


def _models(findings: Evaluation, named: Namer) -> str:
    metrics = picks.main_metrics(findings)[:_METRICS]

    def make(names: Sequence[str], intervals: int) -> Rows:
        return rows.ranking_rows(findings, named, names, _MODELS, intervals)

    whole = make(metrics, len(metrics))
    # What was asked of a few models has its intervals, with a row for each metric if need be.
    turned = [list(column) for column in zip(*whole, strict=True)]
    if (
        findings.plan.asked
        and not fits(whole)
        and len(findings.models) <= (1 if findings.slices else 3)
        and fits(turned)
    ):
        found = turned
    else:
        found = _fitted(make, metrics, _needed(findings, metrics))
    about = rows.population(findings) + " Scores were binned." * findings.binned
    return f"{paragraph(about)}\n{table(found)}"


def _worst_slices(findings: Evaluation, named: Namer, fitted: bool) -> Rows:
    if not findings.slices or not (metrics := picks.slice_metrics(findings)[:_METRICS]):
        return []
    slices = picks.worst_first(findings.slices, findings)[:_SLICES]

    def make(names: Sequence[str], intervals: int) -> Rows:
        (first, *header), *body = rows.slice_rows(slices, findings, named, names, intervals)
        return [[f"{named(picks.slice_model(findings))} by {first}", *header], *body]

    return (
        _fitted(make, metrics, _needed(findings, metrics))
        if fitted
        else make(metrics, len(metrics))
    )


def _tables(findings: Evaluation, named: Namer, fitted: bool = True) -> Iterator[Rows]:
    best = picks.slice_model(findings)
    yield band_rows(findings.models[best], best, named)
    yield _worst_slices(findings, named, fitted)
    yield weak_rows(findings)[: 1 + _WEAK]
    if findings.per_class and (
        found := rows.class_rows(findings, best, _CLASSES, named, brief=True)
    ):
        some = "weakest " * (len(findings.labels) > _CLASSES)
        yield [[some + found[0][0], *found[0][1:]], *found[1:]]


def _findings(findings: Evaluation) -> list[str]:
    """The most pressing first."""
    columns = list(islice(picks.by_column(findings).values(), 8))
    failed = [text for slices in columns for text in shortfall_sentences(slices, findings)]
    warnings = [f"Warning: {text}" for text in findings.warnings]
    others = [text for slices in columns for text in findings_in(slices, findings)]
    others += [weak_text(findings)] * (findings.search is not None and not findings.weak_slices)
    others += [*islice(benefit_sentences(findings), 3), *findings.remarks]
    others.sort(key=lambda text: text.startswith(("No slice", "There is no clear")))
    return list(dict.fromkeys([*warnings[:1], *failed, *warnings[1:3], *others, *warnings[3:10]]))


def _rest(findings: Evaluation, notes: int) -> str:
    left = {
        "model": len(findings.models) - _MODELS,
        "slice": len(findings.slices or ()) - _SLICES,
        "note": notes + max(len(findings.warnings) - 10, 0),
    }
    more = ", ".join(f"{n:,} {what}{'s' * (n > 1)}" for what, n in left.items() if n > 0)
    how = "--full, --html or --json" if FLAGS else "summary(full=True) or to_html()"
    return f"{more and f'Not shown: {more}. '}For more, use {how}."


def notebook(findings: Evaluation) -> str:
    """The same as HTML, where there is room for every interval, and for the comparisons."""
    metrics, verdict = picks.main_metrics(findings), findings.verdict
    pairs = rows.difference_rows(findings, picks.main_pairs(findings, 6), str, verdict.metric)
    tables = [rows.ranking_rows(findings, str, metrics, _MODELS, len(metrics)), pairs]
    tables += _tables(findings, str, fitted=False)
    texts = [verdict.text, *_findings(findings)[:10], rows.describe_rows(findings)]
    return notebook_table(texts, *(each for each in tables if len(each) > 1))
