"""Which model, at what threshold, and how sure am I?

>>> import cutline
>>> cutline.Ranking.from_scores([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).metric("roc_auc")
0.75
"""

import typing as _typing

from cutline import _version
from cutline._api.confusion import Confusion
from cutline._api.ranking import Ranking
from cutline._errors import CutlineWarning, InputError
from cutline._metrics.registry import metric

__all__ = [
    "Confusion",
    "CutlineWarning",
    "Decision",
    "InputError",
    "Ranking",
    "evaluate",
    "gate",
    "metric",
    "plan",
    "sample",
    "scorer",
]
__version__ = _version.VERSION

if _typing.TYPE_CHECKING:
    from cutline._api.decision import Decision
    from cutline._api.evaluate import evaluate
    from cutline._api.gate import gate
    from cutline._api.sample import sample
    from cutline._api.scorer import scorer
    from cutline._api.study import plan
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that importing cutline costs little more than importing NumPy.
        from importlib import import_module

        if name in ("metrics", "plot"):
            return import_module(f"cutline.{name}")
        if name in __all__:
            home = "study" if name == "plan" else name.lower()
            return getattr(import_module(f"cutline._api.{home}"), name)
        raise AttributeError(f"module 'cutline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
