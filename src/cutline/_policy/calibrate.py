"""Recalibration: a model's output as updated probabilities, which its policy then acts on.

The update keeps the order of the scores, so whatever goes by that order is measured as it ships.
Metrics of the probabilities themselves would flatter it. They take each row's from the update
without that row, or without its cluster, which one of Newton's steps gives.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cutline._data.rows import Calibration, Output, Rows, combined_weights
from cutline._errors import InputError, option, quoted
from cutline._kernels.threads import in_turn
from cutline._metrics.areas import EPSILON
from cutline._metrics.risks import expit, fit, logit
from cutline._types import Array

# So that another machine's exponential, which may differ in its last bit, flags the same rows.
_DIGITS = 12
_FIRST_ROWS, _STEPS, _SETTLED = 20_000, 60, 1e-6


def updated(update: Calibration, output: Output) -> Output:
    x = _log_scale(update, np.asarray(output.scores))
    if update.temperature is not None:
        return Output(_softmax(x / update.temperature).round(_DIGITS), output.predicted)
    with np.errstate(over="ignore"):
        return Output(expit(update.intercept + update.slope * x).round(_DIGITS), None)


def _log_scale(update: Calibration, scores: Array) -> Array:
    scores = np.asarray(scores, np.float64)
    if update.least is None:
        return scores
    sign = -1 if update.negated else 1
    if ((given := sign * scores) < 0).any() or (given > 1).any():
        raise InputError(
            "The saved calibration is of probabilities, but these scores run from "
            f"{np.nanmin(given):g} to {np.nanmax(given):g}. Give them as they were then."
        )
    if scores.ndim > 1:
        return np.asarray(np.log(np.maximum(scores, update.least)))
    return np.asarray(sign * logit(np.clip(given, update.least, 1 - update.least)))


def _softmax(logits: Array) -> Array:
    raised = np.exp(logits - logits.max(axis=0))
    return np.asarray(raised / raised.sum(axis=0))


def with_updates(data: Rows, updates: Mapping[str, Calibration]) -> Rows:
    """With those models' outputs updated, in the pool too."""
    outputs = {name: updated(update, data.outputs[name]) for name, update in updates.items()}
    labelling = data.labelling
    if labelling is not None:
        labelling = labelling._replace(pool=with_updates(labelling.pool, updates))
    return replace(
        data,
        outputs=data.outputs | outputs,
        negated=data.negated - set(updates),
        labelling=labelling,
        calibrations=updates,
    )


def calibrated(data: Rows, method: str, prevalence: float | None) -> Rows:
    """With an update fitted for each model that has scores."""
    pool = data if data.labelling is None else data.labelling.pool

    def fitted(name: str) -> tuple[Calibration, Array]:
        scores = np.asarray(data.outputs[name].scores)
        if data.positive is None and (scores.ndim == 1 or method != "logistic"):
            raise InputError(
                f"With many classes, {option('calibrate', 'logistic')} fits a temperature to "
                f"{option('probabilities')} or logits. There is no other update."
            )
        scale = _scale_of(np.asarray(pool.outputs[name].scores), name in data.negated)
        x = _log_scale(scale, scores)
        if not np.isfinite(x).all():
            raise InputError(f"No update fits {quoted(name)}, since it has infinite scores.")
        if data.positive is not None:
            return _logistic(data, name, x, scale, method, prevalence)
        return _temperature(data, name, x, scale)

    names = [name for name, output in data.outputs.items() if output.scores is not None]
    updates, held_out = {}, {}
    fits = in_turn(fitted, names, data.truth.shape[-1], fewest=2)
    for name, (update, risks) in zip(names, fits, strict=True):
        if np.isnan(risks).any():
            raise InputError(f"The rows or clusters are too few to cross-fit {quoted(name)}.")
        updates[name], held_out[name] = update, Output(risks, data.outputs[name].predicted)
    raw = {n: data.outputs[n] for n, u in updates.items() if u.least is not None and not u.negated}
    return replace(with_updates(data, updates), held_out=held_out, uncalibrated=raw)


def _scale_of(scores: Array, negated: bool) -> Calibration:
    """An exact 0 is taken as half the least probability that is not, since a fit would
    otherwise look at little else."""
    given = -scores if negated else scores
    if given.min() < 0 or given.max() > 1:
        return Calibration(negated=negated)
    room = given if given.ndim > 1 else np.minimum(given, 1 - given)
    least = EPSILON if room.all() else float(room.min(where=room > 0, initial=0.01)) / 2
    return Calibration(least=max(least, EPSILON), negated=negated)


def _left_out(data: Rows, terms: Array) -> Array:
    """From each row's terms, along the last axis: their sums over its cluster, or over one row."""
    if data.clusters is None:
        return terms if data.weights is None else terms * data.weights
    rows = np.atleast_2d(terms * _total(data))
    sums = np.array([np.bincount(data.clusters, row) for row in rows])
    return np.asarray(sums[:, data.clusters].reshape(terms.shape))


def _rest(data: Rows, terms: Array) -> Array:
    """Their sums over all that is not left out with each row."""
    return np.asarray((terms @ _total(data))[..., None] - _left_out(data, terms))


def _total(data: Rows) -> Array:
    total = combined_weights(data.weights, data.frequency)
    return np.ones(data.truth.shape[-1]) if total is None else total


def _no_fit(name: str) -> InputError:
    return InputError(
        f"No update fits {quoted(name)}, since its scores part the classes perfectly, are all "
        "alike, or meet only one class. Add rows."
    )


def _not_positive(name: str, slope: str) -> InputError:
    return InputError(
        f"The calibration slope of {quoted(name)} is {slope}, so an update would turn its ranking "
        f"round. The model is of no use, or the positive class or {option('lower_is_positive')} is "
        "wrong."
    )


@np.errstate(all="ignore")
def _logistic(
    data: Rows, name: str, x: Array, scale: Calibration, method: str, prevalence: float | None
) -> tuple[Calibration, Array]:
    y, total, sloped = data.truth.astype(np.float64), _total(data), method == "logistic"
    centre, spread = (x.mean(), x.std()) if sloped else (0.0, 1.0)
    z = (x - centre) / spread
    overlap = z.max(where=y == 0, initial=-np.inf) > z.min(where=y == 1, initial=np.inf)
    if np.ptp(y) == 0 or (sloped and not overlap):
        raise _no_fit(name)
    if sloped and z[y == 1].max() <= z[y == 0].min():
        raise _not_positive(name, "negative")
    powers = np.array([np.ones(len(z)), z, z * z])
    columns, offset = (powers[:2], np.zeros(len(z))) if sloped else (powers[:1], z)
    line = np.zeros(len(columns))
    # On many rows, some of them lead near enough for a few steps to finish.
    for some in (slice(None, None, max(len(z) // _FIRST_ROWS, 1)), slice(None)):
        pos, neg = total[some] * y[some], total[some] * (1 - y[some])
        line = fit(pos, neg, columns[:, some], offset[some], start=np.nan_to_num(line))
    if not np.isfinite(line).all():
        raise _no_fit(name)
    if not (slope := line[1] / spread if sloped else 1.0) > 0:
        raise _not_positive(name, f"{slope:.3g}")
    intercept, log_odds = line[0] - slope * centre, offset + line @ columns
    risks = expit(log_odds)
    # One of Newton's steps: the gradient that is left out, over the curvature that remains.
    u, v = _left_out(data, (y - risks) * powers[:2])
    a, b, c = _rest(data, risks * (1 - risks) * powers)
    log_odds -= (c * u - b * v + (a * v - b * u) * z) / (a * c - b * b) if sloped else u / a
    if prevalence is not None:
        # Another share of positives moves all the log odds alike.
        positives, negatives = _rest(data, np.array([y, 1 - y]))
        intercept += logit(prevalence) - logit(total @ y / total.sum())
        log_odds += logit(prevalence) - np.log(positives / negatives)
    return scale._replace(intercept=float(intercept), slope=float(slope)), expit(log_odds)


@np.errstate(all="ignore")
def _temperature(data: Rows, name: str, x: Array, scale: Calibration) -> tuple[Calibration, Array]:
    x, total = x - x.max(axis=0), _total(data)
    true = x[data.truth, np.arange(len(total))]
    if not (true - x.mean(axis=0)) @ total > 0:
        raise _not_positive(name, "not positive")
    if not true.any():
        raise _no_fit(name)
    slope = 1.0
    for _ in range(_STEPS):
        weighted = _softmax(slope * x) * x
        mean = weighted.sum(axis=0)
        residuals, spreads = true - mean, (weighted * x).sum(axis=0) - mean**2
        move = np.clip(residuals @ total / (spreads @ total), -slope / 2, slope)
        slope += move
        if not abs(move) > _SETTLED * slope:
            break
    if not abs(move) <= _SETTLED * slope:
        raise _no_fit(name)
    without = slope - _left_out(data, residuals) / _rest(data, spreads)
    return scale._replace(temperature=float(1 / slope)), _softmax(without * x)
