"""The report's charts, and a few more, as Matplotlib functions.

Each takes a result of `cutline.evaluate`, draws on `ax` or else on a new figure, and returns the
axes. None changes a global setting.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from cutline._analysis.evaluation import Evaluation as _Evaluation
from cutline._api.result import Result as _Result
from cutline._columns.numbers import as_number as _as_number
from cutline._errors import InputError as _InputError
from cutline._report.charts import Chart as _Chart
from cutline._report.charts import Heatmap as _Heatmap
from cutline._report.charts import estimates as _estimates
from cutline._report.charts import scores as _scores
from cutline._report.charts import slices as _slices
from cutline._report.charts.curves import Gallery as _Gallery
from cutline._report.names import shortened as _shortened
from cutline._report.rendering.axes import draw as _draw_chart
from cutline._report.rendering.axes import draw_means as _draw_means
from cutline._report.words.spelling import readable as _readable
from cutline._types import Label as _Label

if _TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "calibration",
    "confusion",
    "decision_curve",
    "differences",
    "distributions",
    "f_surface",
    "forest",
    "gain",
    "gaps",
    "leaderboard",
    "lift",
    "precision_recall",
    "roc",
    "slices",
    "thresholds",
    "winners",
]


def _checked(result: _Result) -> _Evaluation:
    if not isinstance(result, _Result):
        raise _InputError(f"Pass a result of cutline.evaluate, not a {type(result).__name__}.")
    return result._evaluation


def _draw(result: _Result, chart: _Chart | _Heatmap, ax: "Axes | None") -> "Axes":
    return _draw_chart(_readable(result._evaluation, _shortened(result._evaluation, chart)), ax)


def roc(
    result: _Result,
    *,
    model: str | None = None,
    bands: bool = True,
    intervals: bool = False,
    thresholds: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """ROC curves with their bands, thresholds and crossings; of one `model`, or of all.

    With many classes, one model's classes, each against the rest. `intervals` puts each area's
    interval in the legend, and `thresholds` writes each threshold beside its dot.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.roc(result).get_xlabel()
    'false-positive rate'
    """
    gallery = _Gallery(_checked(result), model, bands, intervals, thresholds)
    return _draw(result, gallery.roc(), ax)


def precision_recall(
    result: _Result,
    *,
    model: str | None = None,
    bands: bool = True,
    intervals: bool = False,
    thresholds: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Precision–recall curves as steps, with their bands, over lines of equal F1.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.precision_recall(result).get_ylabel()
    'precision'
    """
    gallery = _Gallery(_checked(result), model, bands, intervals, thresholds)
    return _draw(result, gallery.precision_recall(), ax)


def gain(result: _Result, *, model: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Recall against the share of rows flagged.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.gain(result).get_title()
    'Gain'
    """
    return _draw(result, _Gallery(_checked(result), model).gain(), ax)


def lift(result: _Result, *, model: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Lift against the share of rows flagged.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.lift(result).get_title()
    'Lift'
    """
    return _draw(result, _Gallery(_checked(result), model).lift(), ax)


def thresholds(
    result: _Result,
    *,
    model: str | None = None,
    label: _Label | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """One model's precision, recall and F1 by threshold, with its range; by default the best's.

    With several labels, those of one `label`; by default the weakest. Under `abstain`, each model's
    accuracy by the share of rows that it answers.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.thresholds(result).get_xlabel()
    'threshold'
    """
    if _checked(result).plan.abstaining:
        return _draw(result, _scores.abstention(result._evaluation, model), ax)
    series = _Gallery(result._evaluation, model).one(label)
    return _draw(result, _scores.thresholds(result._evaluation, series), ax)


def distributions(
    result: _Result,
    *,
    model: str | None = None,
    label: _Label | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """One model's scores in each class; by default the best's, and of its weakest `label`.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.distributions(result).get_xlabel()
    'score'
    """
    series = _Gallery(_checked(result), model).one(label)
    return _draw(result, _scores.distributions(result._evaluation, series), ax)


def calibration(
    result: _Result, *, model: str | None = None, bands: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """The share of positives by probability: a smooth curve, ten groups, and where the rows lie.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.calibration(result).get_title()
    'Calibration'
    """
    return _draw(result, _Gallery(_checked(result), model, bands=bands).calibration(), ax)


def decision_curve(
    result: _Result, *, model: str | None = None, bands: bool = True, ax: "Axes | None" = None
) -> "Axes":
    """Net benefit by risk threshold, beside treating all and treating none.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.decision_curve(result).get_ylabel()
    'net benefit'
    """
    return _draw(result, _Gallery(_checked(result), model, bands=bands).decision_curve(), ax)


def leaderboard(result: _Result, *, ax: "Axes | None" = None) -> "Axes":
    """The models from the best down, with their intervals and ranks.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores={"a": [1, 3, 2, 4], "b": [1, 2, 4, 3]})
    >>> cutline.plot.leaderboard(result).get_xlabel()
    'roc_auc'
    """
    return _draw(result, _estimates.leaderboard(_checked(result)), ax)


def differences(result: _Result, *, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """A forest plot of the paired differences; by default in the verdict's metric.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores={"a": [1, 3, 2, 4], "b": [1, 2, 4, 3]})
    >>> cutline.plot.differences(result).get_xlabel()
    'difference in roc_auc'
    """
    return _draw(result, _estimates.differences(_checked(result), metric), ax)


def slices(
    result: _Result, *, by: str | None = None, metric: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Each model's metric in each slice; by default of the first column sliced by.

    Periods are drawn along a time axis.

    >>> import cutline
    >>> y, s = [0, 0, 1, 1] * 2, [0.1, 0.4, 0.3, 0.8] * 2
    >>> result = cutline.evaluate(truth=y, scores=s, by={"site": list("AAAABBBB")})
    >>> cutline.plot.slices(result).get_title()
    'roc_auc by site'
    """
    return _draw(result, _slices.slice_values(_checked(result), by, metric), ax)


def gaps(
    result: _Result, *, by: str | None = None, metric: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Each slice's gap from its reference; by default of the first column, in the verdict's metric.

    >>> import cutline
    >>> y, s = [0, 0, 1, 1] * 2, [0.1, 0.4, 0.3, 0.8] * 2
    >>> result = cutline.evaluate(truth=y, scores=s, by={"site": list("AAAABBBB")})
    >>> cutline.plot.gaps(result).get_title()
    'Gaps by site'
    """
    return _draw(result, _slices.slice_gaps(_checked(result), by, metric), ax)


def forest(
    result: _Result, *, by: str | None = None, metric: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The best model in each slice, with the pooled value and the interval for a new slice.

    >>> import cutline
    >>> y, s = [0, 0, 1, 1] * 9, [0.1, 0.4, 0.3, 0.8] * 9
    >>> result = cutline.evaluate(truth=y, scores=s, by={"site": list("ABC") * 12})
    >>> cutline.plot.forest(result).get_title()
    'roc_auc across site'
    """
    return _draw(result, _slices.forest(_checked(result), by, metric), ax)


def winners(result: _Result, *, along: str = "prevalence", ax: "Axes | None" = None) -> "Axes":
    """Where each model costs least, along "prevalence" or "cost_ratio".

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores={"a": [1, 3, 2, 4], "b": [1, 2, 4, 3]})
    >>> cutline.plot.winners(result).get_xlabel()
    'share of positives'
    """
    return _draw(result, _estimates.winners(_checked(result), along), ax)


def confusion(result: _Result, *, model: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """One model's confusion matrix as a heatmap; by default the best's.

    With several labels, bars of each one's hits, misses and false alarms.

    >>> import cutline
    >>> result = cutline.evaluate(truth=[0, 0, 1, 1], scores=[0.1, 0.4, 0.3, 0.8])
    >>> cutline.plot.confusion(result).get_ylabel()
    'truth'
    """
    return _draw(result, _estimates.errors(_checked(result), model), ax)


def f_surface(beta: float = 1.0, *, ax: "Axes | None" = None) -> "Axes":
    """F-beta over precision and recall with its gradient, beside the two other means.

    The room of `ax` is split in three, and `ax` holds F-beta.

    >>> f_surface(2).get_title()
    'F2: harmonic mean'
    """
    if not 0 < _as_number(beta, "beta") < 1e6:
        raise _InputError(f"beta is {beta}. Give how many times more recall matters, such as 2.")
    return _draw_means(beta, ax)
