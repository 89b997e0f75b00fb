"""`cutline.Decision`."""

import os
from typing import Any

from cutline._api.deciding import predict
from cutline._files.output import replacing
from cutline._policy.saved import Saved
from cutline._types import Array


class Decision(Saved):
    """A model and its thresholds, with what was asked and is expected of them. It holds no rows.

    `threshold` is a number; `(low, high)` for a review band; `{label: number}` for several labels;
    and None for many classes or predicted labels.

    >>> import cutline
    >>> rows = {"ill": ["no", "no", "yes", "yes"], "test": [0.1, 0.4, 0.6, 0.9]}
    >>> decision = cutline.evaluate(rows, truth="ill", positive="yes", scores="test").decision
    >>> decision.model, decision.threshold
    ('test', 0.6)
    """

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
        return cls._read(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON. A failure leaves `path` as it was.

        >>> import cutline, pathlib, tempfile
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     decision.save(pathlib.Path(folder, "decision.json"))
        """
        with replacing(path) as file:
            file.write(self._text())

    def predict(self, data: Any) -> Array:
        """Each row's label, or "review"; with several labels, a column of 0 and 1 for each.

        `data` is the model's output, or a table or a file that has its columns. An array with
        several columns has them in the order of `labels`. A missing value is refused.

        >>> import cutline
        >>> decision = cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).decision
        >>> decision.predict([0.5, 0.6]).tolist()
        [0, 1]
        """
        return predict(self, data)
