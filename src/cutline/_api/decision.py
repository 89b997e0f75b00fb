"""`cutline.Decision`."""

import json
import os
from collections.abc import Mapping
from typing import Any

from cutline._api.stored import FORMAT, read_stored
from cutline._data.inputs import Renamings
from cutline._files.output import replacing
from cutline._records import Record, to_json
from cutline._types import Array, Label

Ranges = Mapping[str, Mapping[str, float]]


class Decision(Record):
    """A model and its thresholds, with what was asked and is expected of them. It holds no rows.

    `threshold` is a number; `(low, high)` for a review band; `{label: number}` for several labels,
    with None for one that is never flagged; and None for many classes or predicted labels.

    >>> import cutline
    >>> rows = {"ill": ["no", "no", "yes", "yes"], "test": [0.1, 0.4, 0.6, 0.9]}
    >>> decision = cutline.evaluate(rows, truth="ill", positive="yes", scores="test").decision
    >>> decision.model, decision.threshold
    ('test', 0.6)
    """

    format: int = FORMAT
    version: str
    task: str
    model: str
    threshold: Any
    side: str | None
    labels: tuple[Label, ...]
    positive: Label | None
    reads: str
    columns: str | Mapping[Label, str] | None
    float32: bool
    probability_of: str | None
    model_column: str | None
    recode: Renamings
    truth: str | None
    truth_recode: Renamings
    optimize: str | None
    require: tuple[str, ...]
    rule_out: tuple[str, ...]
    rule_in: tuple[str, ...]
    guarantee: bool
    level: float
    cost_fp: float | str | None
    cost_fn: float | str | None
    prevalence: float | None
    sampling: Mapping[str, str]
    expected: Ranges
    shares: Ranges
    rows: int

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Decision":
        """Read what `save` wrote. A file that is damaged, or of a newer format, is refused.

        >>> import cutline, pathlib, tempfile
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     decision.save(path := pathlib.Path(folder, "decision.json"))
        ...     cutline.Decision.load(path).threshold
        0.6
        """
        return cls(**read_stored(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON. A failure leaves `path` as it was.

        >>> import cutline, pathlib, tempfile
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     decision.save(pathlib.Path(folder, "decision.json"))
        """
        with replacing(path) as file:
            file.write(self._text())

    def _text(self) -> str:
        stored = to_json(self)
        if isinstance(self.threshold, tuple):
            stored["threshold"] = dict(zip(("low", "high"), stored["threshold"], strict=True))

        def text(value: Any) -> str:
            """On one line, unless it holds objects."""
            if not (isinstance(value, dict) and any(isinstance(x, dict) for x in value.values())):
                return json.dumps(value, ensure_ascii=False)
            lines = ",\n".join(f"{text(key)}: {text(each)}" for key, each in value.items())
            return "{\n  " + lines.replace("\n", "\n  ") + "\n}"

        return text(stored) + "\n"

    def predict(self, data: Any) -> Array:
        """Each row's label, or "review"; with several labels, a column of 0 and 1 for each.

        `data` is the model's output, or a table or a file that has its columns. An array with
        several columns has them in the order of `labels`. A missing value is refused.

        >>> import cutline
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> decision.predict([0.5, 0.6]).tolist()
        [0, 1]
        """
        from cutline._api.deciding import predict

        return predict(self, data)
