"""Which columns are the truth and the models, by their names and their cells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from cutline._cli.seen import ENOUGH_ROWS, Seen, words_of
from cutline._data.columns import MODEL_ARGUMENTS, as_list
from cutline._errors import listing, quoted
from cutline._types import Array

# Each is matched with the words of a name: `yTrue` and `y_true` are "y true".
_TRUTH = (
    r"^(y|y test|y val\w*|reference|expected)$"
    r"|\b(true|truth|actuals?|gold|obs|observed|targets?|solution|gt)\b"
)
_MAYBE_TRUTH = r"\b(labels?|outcome)\b|^(class|status|response|answer)$"
_PREDICTED = r"\b(y?pred\w*|y?hat|guess|submission|output|scored)\b"
_SCORE = rf"{_PREDICTED}|^p\b|\b(scores?|y?prob(a?s?|abilit\w+)|risk|logits?|conf(idence)?)\b"
_ID = r"^$|^unnamed|\b(u?u?id|idx|index|key)$|^(row|index level)\b"
_FOLD = r"\b(k?fold|resample|split|iteration)\b"
_ASIDE = rf"{_ID}|{_FOLD}|\b(weights?|age|sex|gender|cluster|usage|config|features|correct)\b"
_MODEL = (
    r"^(model|algorithm|classifier|learner|estimator|system|config|wflow|variable)( name| id)?$"
)
_YES = {"1", "yes", "y", "true", "positive", "pos", "p"}
_NO = {"0", "no", "n", "false", "negative", "neg"}
_MOST_MODELS = 8


class Doubt(Exception):
    """Why no command is suggested, and what would settle it."""


def is_id(name: str) -> bool:
    return bool(re.search(_ID, words_of(name)))


class Family(NamedTuple):
    """One model's probabilities: a column for each class, named `prefix + class + suffix`."""

    prefix: str
    suffix: str
    columns: dict[str, Seen]

    @property
    def argument(self) -> str:
        if self.suffix == "]" and self.prefix.endswith("["):
            return self.prefix[:-1]
        plain = self.prefix and not self.suffix
        return self.prefix if plain else f"{self.prefix}{{label}}{self.suffix}"


def guess(seen: Sequence[Seen], given: Mapping[str, Any], whole: bool) -> dict[str, Any]:
    """The arguments yet to be given, or `Doubt`. `whole` if the rows come from all of the file."""
    roles = ("id", "weights", "frequency", "clusters", "by", "model_column")
    taken = {name for role in roles for name in as_list(given[role])}
    named = {n for k in (*MODEL_ARGUMENTS, "candidate", "baseline") for n in as_list(given.get(k))}
    columns = [c for c in seen if c.name not in taken and not c.called(f"{_ASIDE}|{_MODEL}")]
    groups = list(_adding_to_one([c for c in columns if c.share]))
    scores = [c for c in columns if c.known.size and (c.fractional or len(c.labels) > 2)]
    scores = [c for c in scores if c.called(_SCORE) or c.name in named] or [
        c for c in scores if c.share
    ]
    derived = [c for c in columns if c.categorical and _follows(c, scores, groups)]
    # Hugging Face and PyCaret write the predicted `label`, and then the confidence in it.
    pairs = {
        score: label
        for label, score in pairwise(columns)
        if score.confidence and label.categorical and label.called(rf"{_PREDICTED}|\blabel$")
    }
    predicted = [
        c
        for c in columns
        if not c.fractional
        and (c.called(_PREDICTED) or c.name in named or c in derived or c in pairs.values())
    ]
    if given["truth"] is None:
        truth = _truth(columns, predicted, groups, list(pairs.values()))
    elif not (same := [c for c in seen if c.name.casefold() == given["truth"].casefold()]):
        raise Doubt(f"No column is named {quoted(given['truth'])}. Give one of these as --truth.")
    else:
        truth = same[0]
    found: dict[str, Any] = {"truth": truth.name, "recode": []}
    if -100 in truth.cells.values:
        found |= {"recode": ["-100="], "missing": "drop"}
    layout = _long_format(seen, truth, given, whole)
    others = [c for c in columns if c is not truth]
    predicted = [c for c in predicted if c is not truth]
    families = _families([c for c in others if c.known.size], truth, groups)
    if len(truth.labels) == 2:
        scores = [c for c in scores if c is not truth]
        chosen = [c for c in scores if c.name in named]
        if truth.labels not in (["0", "1"], ["-1", "1"], ["False", "True"]):
            found["positive"] = _positive(truth, chosen or scores)
        positive = given["positive"] or found.get("positive", truth.labels[1])
    if any(given.get(k) for k in (*MODEL_ARGUMENTS, "candidate")):
        return found | layout
    labelled = [c for c in predicted if _recoding(c, truth) is not None]
    if len(truth.labels) == 2:
        scores = _scores(scores, families, groups, labelled, positive)
        if not scores and not labelled:
            scores = _markers(others, truth, positive)
        found["scores"] = [c.name for c in scores]
        # Labels that are a cut of a score show that it is no confidence in them.
        unsure = [c for c in scores if not any(_follows(each, [c], []) for each in labelled)]
        of = {c.name: _predicted_class(c, pairs, labelled) for c in unsure if c.confidence}
        found["probability_of"] = [f"{score}={label.name}" for score, label in of.items()]
        used = list(of.values())
    else:
        found["probabilities"], used = [family.argument for family in families], []
    if found.get("scores") or found.get("probabilities"):
        # Labels that come from those scores are the same model again.
        labelled = [c for c in labelled if c not in derived and c not in used]
    elif not labelled:
        labelled = [c for c in others if c.categorical and _recoding(c, truth) == []]
    found["predictions"] = [c.name for c in labelled]
    found["recode"] += sorted({old for c in labelled + used for old in _recoding(c, truth) or []})
    models = [name for k in MODEL_ARGUMENTS for name in found.get(k, [])]
    if not models:
        raise Doubt(_no_model(truth, predicted, groups))
    if len(models) > _MOST_MODELS or (len(models) > 1 and "model_column" in layout):
        raise Doubt(f"Any of {listing(models)} may be a model. Name those that are.")
    return found | layout


def _adding_to_one(shares: Sequence[Seen]) -> Iterator[list[Seen]]:
    """Neighbours that add up to 1 in each row, and then any two that do."""
    left = list(shares)
    runs = [left[a:b] for a, b in combinations(range(len(left) + 1), 2) if b - a > 1]
    for group in [*runs, *map(list, combinations(left, 2))]:
        # Most groups are ruled out by their first row. The margin allows for rounding.
        near = 0.011 + 0.001 * len(group)
        if abs(sum(c.known[0] for c in group) - 1) < near and all(c in left for c in group):
            off = abs(np.sum(_stacked(group), axis=0) - 1)
            if np.mean(off < near) > 0.5 and not (off > 3 * near).any():
                left = [c for c in left if c not in group]
                yield group


def _stacked(columns: Sequence[Seen]) -> Array:
    return np.array([c.numbers for c in columns])


def _follows(column: Seen, scores: Sequence[Seen], groups: Sequence[Sequence[Seen]]) -> bool:
    """Whether these labels are a cut of a score, or the most probable class."""
    if len(column.cells.codes) < ENOUGH_ROWS and column.called(f"{_TRUTH}|{_MAYBE_TRUTH}"):
        return False
    if len(column.labels) > min(max([2, *map(len, groups)]), 200):
        return False
    rows = [column.cells.codes == k for k, v in enumerate(column.cells.values) if v is not None]
    for values in map(_stacked, groups):
        top = ~(values < values.max(axis=0))
        winners = [top[:, each].all(axis=1) for each in rows]
        if all(each.any() for each in winners) and np.any(winners, axis=0).sum() >= len(rows):
            return True
    if len(rows) != 2:
        return False
    for values in _stacked([c for c in scores if len(c.labels) > 2 and c is not column]):
        a, b = (values[each & ~np.isnan(values)] for each in rows)
        if a.size and b.size and (a.max() < b.min() or b.max() < a.min()):
            return True
    return False


def _truth(
    columns: Sequence[Seen], predicted: list[Seen], groups: list[list[Seen]], labels: list[Seen]
) -> Seen:
    def likelihood(c: Seen) -> tuple[bool, ...]:
        alike = any(_recoding(each, c) is not None for each in predicted)
        return (
            c.called(_TRUTH),
            bool(_families([each for group in groups for each in group], c, groups)),
            alike if predicted else len(c.labels) == max([2, *map(len, groups)]),
            c.called(_MAYBE_TRUTH),
            # PyCaret puts the target after the features, and its own columns after that.
            any(columns.index(label) == columns.index(c) + 1 for label in labels),
        )

    ranks = {c: likelihood(c) for c in columns if c.categorical and c not in predicted}
    best = [c for c, rank in ranks.items() if rank == max(ranks.values()) and any(rank)]
    if not best:
        names = [c.name for c in predicted if c.categorical]
        why = f": those in {listing(names)} look predicted" if names else ""
        raise Doubt(f"No column looks like the true labels{why}. Add their file, or give --truth.")
    if len(best) > 1:
        raise Doubt(f"Any of {listing([c.name for c in best])} may be the truth. Give --truth.")
    return best[0]


def _families(columns: Sequence[Seen], truth: Seen, groups: list[list[Seen]]) -> list[Family]:
    """The sets of probabilities whose names hold the truth's classes."""
    by_name, families = {c.name.lower(): c for c in columns}, []
    for column in columns if truth.labels else ():
        for match in re.finditer(re.escape(truth.labels[0]), column.name, re.IGNORECASE):
            prefix, suffix = column.name[: match.start()], column.name[match.end() :]
            names = {label: f"{prefix}{label}{suffix}".lower() for label in truth.labels}
            own = {label: by_name[name] for label, name in names.items() if name in by_name}
            if len(own) == len(names) and any({*own.values()} <= {*each} for each in groups):
                families.append(Family(prefix, suffix, own))
    return families


def _recoding(column: Seen, truth: Seen) -> list[str] | None:
    """The --recode values that turn its labels into the truth's; None if they are other things."""
    if column.labels and len({*column.labels} & {*truth.labels}) >= 0.8 * len(column.labels):
        return []
    words = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
    new = {v: words.get(v.lower(), v.removeprefix("LABEL_")) for v in column.labels}
    fits = new and {*new.values()} <= {*truth.labels}
    return [f"{old}={label}" for old, label in new.items()] if fits else None


def _positive(truth: Seen, scores: Sequence[Seen]) -> str:
    if len(scores) == 1:
        for label in truth.labels:
            if re.search(rf"[\W_]{re.escape(label)}\W?$", f" {scores[0].name}"):
                return label
    sizes = {label: int(_rows(truth, label).sum()) for label in truth.labels}
    usual = [label for label in truth.labels if label.lower() in _YES]
    if len(scores) == 1 and not usual:
        return max(truth.labels, key=lambda label: _lead(scores[0], _rows(truth, label)))
    return usual[0] if usual else min(sizes, key=sizes.__getitem__)


def _rows(column: Seen, label: str) -> Array:
    return column.cells.where([value for value in column.cells.values if str(value) == label])


def _lead(score: Seen, rows: Array) -> float:
    """How far these rows' ranks are above the others', in sum."""
    _, inverse, counts = np.unique(_stacked([score])[0], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[inverse]
    return float((ranks[rows] - ranks.mean()).sum())


def _scores(
    scores: list[Seen],
    families: list[Family],
    groups: list[list[Seen]],
    labelled: list[Seen],
    positive: str,
) -> list[Seen]:
    chosen = [f.columns[positive] for f in families if positive in f.columns]
    for group in groups:
        if not {*group} & {*chosen}:
            sides = [c for c in group if c.called(r"\b(1|pos|positive|yes|true)$")]
            if len(group) > 2 or len(sides) != 1 or positive.lower() not in _YES:
                raise Doubt(
                    f"{listing([c.name for c in group])} add up to 1, so they are one model. "
                    f"Give the one that is the probability of {quoted(positive)} as --score."
                )
            chosen += sides
    # A confidence beside a column for each class is that model again.
    rest = [c for c in scores if not any(c in group or c.confidence for group in groups)]
    lists = [c.name for c in rest if c.name.endswith("]")]
    rest = [c for c in rest if c.name not in lists]
    # Beside something surer, other numbers are features unless a prediction is a cut of them.
    cut = [c for c in rest if any(_follows(each, [c], []) for each in labelled)]
    likely = [c for c in rest if c.share and c.called(_SCORE)]
    if chosen or likely or labelled:
        return chosen + likely or cut
    if lists:
        raise Doubt(
            f"{listing(lists)} do not add up to 1, so neither alone need rank the rows. If they "
            "are logits, save their softmax. Otherwise give one as --score."
        )
    return [c for c in rest if c.called(_SCORE)]


def _markers(others: Sequence[Seen], truth: Seen, positive: str) -> list[Seen]:
    """Scores that have no telling name."""
    numeric = [c for c in others if c.fractional or (c.known.size and len(c.labels) > 2)]
    numeric = [c for c in numeric if c.fractional] or numeric
    if len(numeric) > 1 and not all(c.share for c in numeric):
        names = listing([c.name for c in numeric])
        raise Doubt(f"{names} may be scores or features. Give each score as --score.")
    if len(numeric) == 1 and _lead(numeric[0], _rows(truth, positive)) < 0:
        raise Doubt(
            f"{quoted(numeric[0].name)} is lower where {quoted(truth.name)} is {positive}. If it "
            "is a score that works that way, give it as --score and as --lower-is-positive."
        )
    return numeric


def _predicted_class(score: Seen, pairs: Mapping[Seen, Seen], labelled: Sequence[Seen]) -> Seen:
    if len(own := [c for c in labelled if c is pairs.get(score)] or labelled) == 1:
        return own[0]
    raise Doubt(
        f"{quoted(score.name)} is never under 0.5, so it may be the confidence in a predicted "
        "label. Give it as --score, and if so add --probability-of SCORE=LABELS."
    )


def _no_model(truth: Seen, predicted: Sequence[Seen], groups: Sequence[Sequence[Seen]]) -> str:
    codings = [f"{quoted(c.name)} has {listing(c.labels)}" for c in predicted if c.categorical]
    codings += [f"the probabilities are {listing([c.name for c in each])}" for each in groups]
    start = f"The truth may be {quoted(truth.name)}, with {listing(truth.labels)}, but"
    if codings:
        return f"{start} {codings[0]}. Match them with --recode OLD=NEW, or for a list --class."
    return f"{start} no column looks like its model. Give --score, --prediction or --probabilities."


def _long_format(
    seen: Sequence[Seen], truth: Seen, given: Mapping[str, Any], whole: bool
) -> dict[str, Any]:
    """Rows that are one case under several models or resamples must not be pooled as cases."""

    def distinct(*columns: Seen) -> int:
        return len(np.unique([c.cells.codes for c in columns], axis=1).T)

    rows = len(truth.cells.codes)
    # A long file's other models may all come after the rows that were read.
    models = [c for c in seen if c.name == given["model_column"]] or [
        c for c in seen if c.called(_MODEL) and (c.categorical or not whole)
    ]
    models = [c for c in models if c is not truth and c.name not in as_list(given["by"])]
    keys = [c for c in seen if c.name == given["id"]] or [
        c for c in seen if c.called(_ID) or (models and not c.fractional)
    ]
    # A case has one truth, however many rows it has.
    ids = [c for c in keys if c is not truth and distinct(c, truth) == distinct(c)]
    ids = [c for c in ids if c not in models and (distinct(c) < rows or (models and not whole))]
    for key in ids:
        # caret and tidymodels number the rows, and give each tuning parameter a column.
        resampled = key.called(r"^row\b")
        folds = [c for c in seen if resampled and c.called(rf"{_FOLD}|^id( \d)?$")]
        tuned = [c for c in seen if resampled and c not in folds and 1 < len(c.labels) <= rows / 2]
        for model in models or tuned:
            if distinct(key, model) == rows:
                return {"id": key.name, "model_column": model.name}
        if folds and not models and distinct(key, *folds) == rows:
            return {"clusters": key.name}
        names = [c for c in seen if c.numbers is None and c.categorical and not given["clusters"]]
        if not models and (twice := [c for c in names if distinct(key, c) == rows]):
            raise Doubt(
                f"Each {quoted(key.name)} has a row for each {quoted(twice[0].name)}. If those are "
                "models, give the two as --id and --model-column. If not, give it as --clusters."
            )
        if resampled and not models:
            raise Doubt(
                f"{quoted(key.name)} repeats, for several settings or resamples. Keep the final "
                "model's rows, or name each model in one column and give --id and --model-column."
            )
    if models:
        raise Doubt(
            f"{quoted(models[0].name)} names models, but no column marks each case once for each. "
            "Add one and give --id and --model-column, or give that column as --by."
        )
    return {}
