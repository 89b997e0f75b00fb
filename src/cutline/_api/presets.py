"""What is reported and optimised, unless an argument says otherwise."""

from typing import NamedTuple

from cutline._errors import InputError, option, quoted, suggestion
from cutline._tasks.task import Task


class Preset(NamedTuple):
    metrics: tuple[str, ...]
    objective: str = "f1"
    rank_by: str | None = None
    """Without it: the AUC if all models have scores, and else the objective."""
    together: tuple[str, ...] = ()
    """As in `Plan`."""
    at_threshold: tuple[str, ...] = ()
    """Metrics that are added once a threshold is asked for. Until then, none is chosen."""


_RATES = "sensitivity", "specificity", "ppv", "npv"
_PRESETS = {
    "diagnostic": Preset((*_RATES, "lr_pos", "lr_neg", "roc_auc"), "youden", together=_RATES[:2]),
    "risk": Preset(
        ("roc_auc", "brier", "oe_ratio", "calibration_intercept", "calibration_slope"),
        "youden",
        "brier",
        at_threshold=_RATES,
    ),
}


def find_preset(name: object, task: Task) -> Preset:
    if name is None:
        return Preset(task.defaults)
    if not isinstance(name, str) or name not in _PRESETS:
        raise InputError(f"{option('preset')} is {quoted(name)}. {suggestion(name, _PRESETS)}")
    return _PRESETS[name]
