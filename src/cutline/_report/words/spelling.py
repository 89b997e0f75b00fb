"""Names as a reader would write them. The JSON's keys stay as they were typed."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from cutline._analysis.evaluation import Evaluation, Gated

# What is quoted or follows a flag is there to be typed, so it stays as it is.
_TO_TYPE = r"""--[\w-]+ \S+|(?<!\w)'[^']*'|"[^"]*\""""
_FIELDS_WORDS = {
    "roc_auc": "AUC",
    "partial_auc": "partial AUC",
    "oe_ratio": "O:E ratio",
    "lr_pos": "positive likelihood ratio",
    "lr_neg": "negative likelihood ratio",
    "fpr": "false-positive rate",
    "fnr": "false-negative rate",
    "brier": "Brier score",
    "youden": "Youden's index",
    "gini": "Gini coefficient",
    "kappa_linear": "linearly weighted kappa",
    "kappa_quadratic": "quadratically weighted kappa",
    "ks": "Kolmogorov–Smirnov statistic",
    **{name: name.upper() for name in ("ppv", "npv", "tpr", "tnr", "mcc", "ece", "ici")},
}
_CLINICAL = {
    "recall": "sensitivity",
    "precision": "PPV",
    "false-positive rate": "1 − specificity",
    "probability": "predicted risk",
    "share of positives": "observed proportion",
}


def term(result: Evaluation, word: str) -> str:
    """In a clinician's words, under a preset."""
    return _CLINICAL.get(word, word) if result.plan.preset else word


def averaged(result: Evaluation | Gated, metric: str | None) -> str:
    """A metric's name, which says so where it is the plain mean over the classes."""
    return f"macro {metric}" if metric in result.macro else str(metric)


def updated(result: Evaluation, model: str) -> str:
    """Its name, which says so where the figures are not those of the scores as they came."""
    recalibrated = result.entrants[model][0] in result.calibrations
    return f"{model}, recalibrated," if recalibrated else model


def reference_name(result: Evaluation, by: str) -> str:
    return str(result.references.get(by, "the other rows"))


def readable(result: Evaluation | Gated, value: Any, for_a_paper: bool = False) -> Any:
    """A text, a chart or a document, in which a model that is named by a prefix, such as `bert_`,
    is `bert`. For a paper, metrics have the field's names too."""
    names = {result.candidate, result.baseline or ""} if isinstance(result, Gated) else result.runs
    spellings = _without_separators(names)
    if for_a_paper and isinstance(result, Evaluation):
        own = {*result.models, *result.runs, *result.columns, *map(str, result.labels)}
        metrics = {metric.name for metric in result.plan.metrics} - own
        spellings |= {name: _in_the_fields_words(name) for name in metrics}
        spellings |= {
            str(need): f"{spellings.get(need.metric.name, need.metric.name)} "
            f"{'≥' if need.side > 0 else '≤'} {need.limit:.12g}"
            for need in result.plan.limits
            if need.label is None
        }
    return respelled(value, spellings)


def respelled(value: Any, spellings: Mapping[str, str]) -> Any:
    """With these names replaced in every text that it holds."""
    names = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.@])({names})(?![\w=@*{{])|{_TO_TYPE}")

    def changed(part: Any) -> Any:
        if isinstance(part, str):
            return pattern.sub(lambda match: spellings.get(match[1], match[0]), part)
        if isinstance(part, dict):
            return {key: changed(item) for key, item in part.items()}
        if not isinstance(part, list | tuple):
            return part
        parts = list(map(changed, part))
        return part._make(parts) if hasattr(part, "_make") else parts

    return changed(value) if spellings else value


def _without_separators(names: Collection[str]) -> dict[str, str]:
    stems = {name: name.rstrip("_.") for name in names}
    uses = Counter(stems.values())
    return {name: stem for name, stem in stems.items() if stem not in ("", name) and uses[stem] < 2}


def _in_the_fields_words(metric: str) -> str:
    if match := re.fullmatch("(.+)_(macro|micro|weighted|ovo)", metric):
        return f"{match[2].replace('ovo', 'one-against-one')} {_in_the_fields_words(match[1])}"
    name, _, limit = metric.partition("@")
    words = _FIELDS_WORDS.get(name) or re.sub(r"^f(?=\d)", "F", name.replace("_", " "))
    return f"{words} at {limit.replace(':', ' ')}" if limit else words
