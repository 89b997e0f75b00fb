"""Which columns are the truth and the models, by their names and their cells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any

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
_SELF_EVIDENT = ["0", "1"], ["-1", "1"], ["False", "True"]
_MOST_MODELS = 8


class Doubt(Exception):
    """Why no command is suggested, and what would settle it."""


def is_id(name: str) -> bool:
    return bool(re.search(_ID, words_of(name)))


def guess(seen: Sequence[Seen], given: Mapping[str, Any], whole: bool) -> dict[str, Any]:
    """The arguments yet to be given, or `Doubt`. `whole` if the rows come from all of the file."""
    roles = _Roles(seen, given)
    truth = roles.truth
    arguments = {"truth": truth.name, "recode": [], **_long_format(seen, truth, given, whole)}
    if -100 in truth.cells.values:
        arguments |= {"recode": ["-100="], "missing": "drop"}
    if len(truth.labels) == 2 and truth.labels not in _SELF_EVIDENT:
        arguments["positive"] = roles.positive()
    if any(given.get(name) for name in (*MODEL_ARGUMENTS, "candidate")):
        return arguments

    labels, confidences = roles.labels, {}
    if len(truth.labels) == 2:
        scores = roles.scores_for(given["positive"] or arguments.get("positive", truth.labels[1]))
        confidences = roles.confidences(scores)
        arguments["probability_of"] = [f"{s.name}={c.name}" for s, c in confidences.items()]
        models = arguments["scores"] = _names(scores)
    else:
        models = arguments["probabilities"] = list(roles.families(truth))
    if models:
        # Labels that come from those scores are the same model again.
        labels = [c for c in labels if c not in (*roles.derived, *confidences.values())]
    elif not labels:
        labels = [c for c in roles.columns if c.categorical and _recoding(c, truth) == []]
    arguments["predictions"] = _names(labels)
    recoded = [*labels, *confidences.values()]
    arguments["recode"] += sorted({pair for c in recoded for pair in _recoding(c, truth) or []})
    if not (models := models + _names(labels)):
        raise Doubt(_no_model(truth, roles.predicted, roles.groups))
    if len(models) > _MOST_MODELS or (len(models) > 1 and "model_column" in arguments):
        raise Doubt(f"Any of {listing(models)} may be a model. Name those that are.")
    return arguments


class _Roles:
    """What each column may be. Those that the user has given another job are left out."""

    def __init__(self, seen: Sequence[Seen], given: Mapping[str, Any]):
        jobs = "id", "weights", "frequency", "clusters", "by", "model_column"
        taken = {name for job in jobs for name in as_list(given[job])}
        models = *MODEL_ARGUMENTS, "candidate", "baseline"
        self.named = [c for c in seen if any(c.name in as_list(given.get(k)) for k in models)]
        columns = [c for c in seen if c.name not in taken and not c.called(f"{_ASIDE}|{_MODEL}")]
        self.groups = list(_adding_to_one([c for c in columns if c.share]))
        scores = [c for c in columns if c.graded and (c.called(_SCORE) or c in self.named)]
        scores = scores or [c for c in columns if c.share]
        self.derived = [c for c in columns if c.categorical and _follows(c, scores, self.groups)]
        # Hugging Face and PyCaret write the predicted `label`, and then the confidence in it.
        self.label_before = {
            score: label
            for label, score in pairwise(columns)
            if score.confidence and label.categorical and label.called(rf"{_PREDICTED}|\blabel$")
        }
        known = {*self.named, *self.derived, *self.label_before.values()}
        known.update(c for c in columns if c.called(_PREDICTED))
        predicted = [c for c in columns if c in known and not c.fractional]
        if (stated := given["truth"]) is None:
            self.truth = self._likeliest_truth(columns, predicted)
        elif same := [c for c in seen if c.name.casefold() == stated.casefold()]:
            self.truth = same[0]
        else:
            raise Doubt(f"No column is named {quoted(stated)}. Give one of these as --truth.")
        self.columns = [c for c in columns if c is not self.truth]
        self.scores = [c for c in scores if c is not self.truth]
        self.predicted = [c for c in predicted if c is not self.truth]
        self.labels = [c for c in self.predicted if _recoding(c, self.truth) is not None]

    def _likeliest_truth(self, columns: list[Seen], predicted: list[Seen]) -> Seen:
        def signs(column: Seen) -> tuple[bool, ...]:
            """The strongest first."""
            alike = any(_recoding(other, column) is not None for other in predicted)
            return (
                column.called(_TRUTH),
                bool(self.families(column)),
                alike if predicted else len(column.labels) == _classes(self.groups),
                column.called(_MAYBE_TRUTH),
                # PyCaret puts the target after the features, and its own columns after that.
                any((column, label) in pairwise(columns) for label in self.label_before.values()),
            )

        ranks = {c: signs(c) for c in columns if c.categorical and c not in predicted}
        best = [c for c, rank in ranks.items() if rank == max(ranks.values()) and any(rank)]
        if len(best) > 1:
            raise Doubt(f"Any of {listing(_names(best))} may be the truth. Give --truth.")
        if best:
            return best[0]
        names = [c.name for c in predicted if c.categorical]
        why = f": those in {listing(names)} look predicted" if names else ""
        raise Doubt(f"No column looks like the true labels{why}. Add their file, or give --truth.")

    def families(self, truth: Seen) -> dict[str, dict[str, Seen]]:
        """By its value of --probabilities, each set of columns whose names hold these classes."""
        families = {}
        for group in self.groups if truth.labels else ():
            by_name = {column.name.lower(): column for column in group}
            first = re.compile(re.escape(truth.labels[0]), re.IGNORECASE)
            for match in [m for column in group for m in first.finditer(column.name)]:
                prefix, suffix = match.string[: match.start()], match.string[match.end() :]
                names = {label: f"{prefix}{label}{suffix}".lower() for label in truth.labels}
                if by_name.keys() >= set(names.values()):
                    # A prefix, or a column of lists, needs no pattern.
                    value = re.sub(r"(?<=.){label}$|\[{label}]$", "", f"{prefix}{{label}}{suffix}")
                    families[value] = {label: by_name[name] for label, name in names.items()}
        return families

    def positive(self) -> str:
        """The class that the one score names, a word for yes, the higher scorers, or the rarer."""
        scores = [c for c in self.scores if c in self.named] or self.scores
        labels = self.truth.labels
        for label in labels if len(scores) == 1 else ():
            if re.search(rf"[\W_]{re.escape(label)}\W?$", f" {scores[0].name}"):
                return label
        if usual := [label for label in labels if label.lower() in _YES]:
            return usual[0]
        if len(scores) == 1:
            return max(labels, key=lambda label: scores[0].lead(self.truth.rows(label)))
        return min(labels, key=lambda label: self.truth.rows(label).sum())

    def scores_for(self, positive: str) -> list[Seen]:
        families = self.families(self.truth).values()
        chosen = [family[positive] for family in families if positive in family]
        for group in self.groups:
            if not {*group} & {*chosen}:
                sides = [c for c in group if c.called(r"\b(1|pos|positive|yes|true)$")]
                if len(group) > 2 or len(sides) != 1 or positive.lower() not in _YES:
                    raise Doubt(
                        f"{listing(_names(group))} add up to 1, so they are one model. "
                        f"Give the one that is the probability of {quoted(positive)} as --score."
                    )
                chosen += sides
        # A confidence beside a column for each class is that model again.
        rest = [c for c in self.scores if not any(c in g or c.confidence for g in self.groups)]
        lists = [c.name for c in rest if c.name.endswith("]")]
        rest = [c for c in rest if c.name not in lists]
        chosen += [c for c in rest if c.share and c.called(_SCORE)]
        if chosen or self.labels:
            # Beside something surer, other numbers are features unless they give the predictions.
            return chosen or [c for c in rest if self._is_cut(c)]
        if lists:
            raise Doubt(
                f"{listing(lists)} do not add up to 1, so neither alone need rank the rows. If "
                "they are logits, save their softmax. Otherwise give one as --score."
            )
        return [c for c in rest if c.called(_SCORE)] or self._markers(positive)

    def _is_cut(self, score: Seen) -> bool:
        return any(_follows(column, [score], []) for column in self.labels)

    def _markers(self, positive: str) -> list[Seen]:
        """Scores that have no telling name."""
        markers = [c for c in self.columns if c.fractional] or [c for c in self.columns if c.graded]
        names = listing(_names(markers))
        if len(markers) > 1 and not all(c.share for c in markers):
            raise Doubt(f"{names} may be scores or features. Give each score as --score.")
        if len(markers) == 1 and markers[0].lead(self.truth.rows(positive)) < 0:
            raise Doubt(
                f"{names} is lower where {quoted(self.truth.name)} is {positive}. If it is a "
                "score that works that way, give it as --score and as --lower-is-positive."
            )
        return markers

    def confidences(self, scores: list[Seen]) -> dict[Seen, Seen]:
        """Those that are the probability of a predicted class, each with its column of labels."""
        confidences = {}
        # Labels that are a cut of a score show that it is no confidence in them.
        for score in [c for c in scores if c.confidence and not self._is_cut(c)]:
            labels = [c for c in self.labels if c is self.label_before.get(score)] or self.labels
            if len(labels) != 1:
                raise Doubt(
                    f"{quoted(score.name)} is never under 0.5, so it may be the confidence in a "
                    "predicted label. Give it as --score, and if so add --probability-of "
                    "SCORE=LABELS."
                )
            confidences[score] = labels[0]
        return confidences


def _no_model(truth: Seen, predicted: Sequence[Seen], groups: Sequence[Sequence[Seen]]) -> str:
    codings = [f"{quoted(c.name)} has {listing(c.labels)}" for c in predicted if c.categorical]
    codings += [f"the probabilities are {listing(_names(group))}" for group in groups]
    start = f"The truth may be {quoted(truth.name)}, with {listing(truth.labels)}, but"
    if codings:
        return f"{start} {codings[0]}. Match them with --recode OLD=NEW, or for a list --class."
    return f"{start} no column looks like its model. Give --score, --prediction or --probabilities."


def _names(columns: Sequence[Seen]) -> list[str]:
    return [column.name for column in columns]


def _classes(groups: Sequence[Sequence[Seen]]) -> int:
    return max(map(len, groups), default=2)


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
    if len(column.labels) > min(_classes(groups), 200):
        return False
    classes = [column.cells.codes == k for k, v in enumerate(column.cells.values) if v is not None]
    for values in map(_stacked, groups):
        highest = ~(values < values.max(axis=0))
        # For each class, the columns that are highest in all of its rows.
        winners = np.array([highest[:, rows].all(axis=1) for rows in classes])
        if winners.any(axis=1).all() and winners.any(axis=0).sum() >= len(classes):
            return True
    for score in scores if len(classes) == 2 else ():
        if len(score.labels) > 2 and score is not column:
            a, b = (score.numbers[rows & ~np.isnan(score.numbers)] for rows in classes)
            if a.size and b.size and (a.max() < b.min() or b.max() < a.min()):
                return True
    return False


def _recoding(column: Seen, truth: Seen) -> list[str] | None:
    """The --recode values that turn its labels into the truth's; None if they are other things."""
    if column.labels and len({*column.labels} & {*truth.labels}) >= 0.8 * len(column.labels):
        return []
    words = dict.fromkeys(_YES, "1") | dict.fromkeys(_NO, "0")
    new = {v: words.get(v.lower(), v.removeprefix("LABEL_")) for v in column.labels}
    fits = new and {*new.values()} <= {*truth.labels}
    return [f"{old}={label}" for old, label in new.items()] if fits else None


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
        names = [c for c in seen if not c.known.size and c.categorical and not given["clusters"]]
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
