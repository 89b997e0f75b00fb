"""What `evaluate` and `gate` return."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field
from functools import cached_property
from typing import Any

from cutline._analysis.evaluation import Evaluation, Gated
from cutline._analysis.records import Evaluated, Finding, Judgement
from cutline._api import tables
from cutline._api.decision import Decision, decision_of, thresholds_of
from cutline._errors import InputError
from cutline._files.output import replacing
from cutline._records import to_json
from cutline._report.worded import findings
from cutline._types import Array


class _Exported:
    """What both results give as data."""

    @property
    def _found(self) -> Evaluation | Gated:
        raise NotImplementedError

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Every conclusion, check and warning, as data and in words.

        >>> import cutline
        >>> cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.2, 0.7, 0.6, 0.9]).findings[0].kind
        'verdict'
        """
        return tuple(findings(self._found))

    def flat(self) -> dict[str, float]:
        """The models' or the checks' figures, under keys that experiment trackers accept.

        >>> import cutline
        >>> cutline.evaluate(truth=[0, 1, 1], scores={"m": [0.2, 0.6, 0.9]}).flat()["m/roc_auc"]
        1.0
        """
        return tables.flat(self._found)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data: undefined is None, and infinity is "Infinity".

        >>> import cutline
        >>> cutline.evaluate(truth=[0, 1, 1], scores=[0.2, 0.6, 0.9]).to_dict()["rows"]
        3
        """
        return {**to_json(self), "findings": to_json(self.findings)}


class Result(Evaluated, _Exported):
    """An immutable evaluation. Its attributes mirror the JSON, and `print` gives the summary."""

    _evaluation: Evaluation = field(compare=False)
    _files: Sequence[str] = field(compare=False)
    _saved: Decision | None = field(compare=False)

    @property
    def _found(self) -> Evaluation:
        return self._evaluation

    @property
    def decision(self) -> Decision | None:
        """The best model at its thresholds, to save and apply; or the one that was checked.

        It is None where no model qualifies, or the best is a mean over runs or has no threshold.

        >>> import cutline
        >>> cutline.evaluate(truth=[0, 1, 1], scores={"m": [0.2, 0.6, 0.9]}).decision.threshold
        0.6
        """
        with suppress(InputError):
            return self._saved or decision_of(self._evaluation)
        return None

    def _decision_text(self) -> str:
        return (self._saved or decision_of(self._evaluation))._text()

    @property
    def thresholds(self) -> dict[str, Any]:
        """Each model's or run's threshold, to pass as `threshold=` when confirming on new rows.

        With several labels, it is a dict by label. None keeps a label from getting one there.

        >>> import cutline
        >>> cutline.evaluate(truth=[0, 1, 1], scores={"m": [0.2, 0.6, 0.9]}).thresholds
        {'m': 0.6}
        """
        return thresholds_of(self._evaluation)

    def table(self, name: str, *, grid: Any = None) -> dict[str, Array]:
        """A dict of columns, ready for any data frame.

        The tables are "metrics", "leaderboard", "comparisons", "slices", "gaps", "errors", "bands",
        "calibration", "risk_groups", "net_benefit" and "thresholds". For the last two, `grid` is a
        step or a list; by default, the risks are hundredths and every score is a threshold.

        >>> import cutline
        >>> result = cutline.evaluate(truth=[0, 1, 1], scores={"m": [0.2, 0.6, 0.9]})
        >>> result.table("thresholds", grid=0.25)["tp"].tolist()
        [0, 1, 2, 2]
        """
        return tables.table(self._evaluation, name, grid)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one page that works offline. A failure leaves `path` as it was.

        >>> import cutline, pathlib, tempfile
        >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores={"m": [0.2, 0.7, 0.6, 0.9]})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.to_html(pathlib.Path(folder, "report.html"))
        """
        with replacing(path) as file:
            file.write(self._page())

    def to_markdown(self) -> str:
        """The tables, and a paragraph on the methods of this very call, for a manuscript.

        >>> import cutline
        >>> "## Methods" in cutline.evaluate(truth=[0, 1, 1], scores=[2, 6, 9]).to_markdown()
        True
        """
        from cutline._report.documents.full import manuscript

        return manuscript(self._evaluation)

    def _page(self) -> str:
        from cutline._report.documents.page import page

        return page(self._evaluation, self._files)

    def _repr_html_(self) -> str:
        from cutline._report.documents.summary import notebook_summary

        return notebook_summary(self._evaluation)

    def summary(self, *, full: bool = False) -> str:
        """What `print` shows; with `full`, every metric, pair, class and slice that fits.

        >>> import cutline
        >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores={"m": [0.2, 0.7, 0.6, 0.9]})
        >>> "at 0.5" in result.summary(), "at 0.5" in result.summary(full=True)
        (False, True)
        """
        from cutline._report.documents.full import full_summary
        from cutline._report.documents.summary import summary

        return (full_summary if full else summary)(self._evaluation)

    def __repr__(self) -> str:
        return self.summary()


class GateResult(Judgement, _Exported):
    """An immutable outcome. Its attributes mirror the JSON, and `print` gives the summary."""

    _gated: Gated = field(compare=False)

    @property
    def _found(self) -> Gated:
        return self._gated

    def __bool__(self) -> bool:
        """Only a pass is true, so that `assert cutline.gate(...)` stops any other outcome."""
        return self.outcome == "pass"

    def to_markdown(self) -> str:
        """The result as a comment for a pull request.

        >>> import cutline
        >>> rows = {"y": [0, 1] * 50, "new": [0.2, 0.9] * 50}
        >>> result = cutline.gate(rows, truth="y", candidate="new", require="roc_auc>=0.8")
        >>> result.to_markdown().splitlines()[0]
        '### cutline gate: pass'
        """
        from cutline._report.documents.gate import gate_comment

        return gate_comment(self._gated)

    def _repr_html_(self) -> str:
        from cutline._report.documents.gate import gate_summary

        return gate_summary(self._gated, in_notebook=True)

    def __repr__(self) -> str:
        from cutline._report.documents.gate import gate_summary

        return gate_summary(self._gated)
