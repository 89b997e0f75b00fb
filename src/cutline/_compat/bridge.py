"""Where scikit-learn itself is reached, if it is there: its warning, and its other names."""

import dis
import sys
from functools import cache
from importlib import import_module
from typing import Any

from cutline._errors import CutlineWarning, warn


class UndefinedMetricWarning(CutlineWarning):
    """A metric has no value on these rows. A filter for scikit-learn's namesake applies too.

    >>> import warnings
    >>> from cutline.metrics import precision_score
    >>> with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
    ...     precision_score([0, 1], [0, 0])
    0.0
    """

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker may send one back as an error, and the class made below has no importable name.
        return _undefined, self.args


@cache
def _also(theirs: type[Warning]) -> type[Warning]:
    bases = UndefinedMetricWarning, theirs
    return type("UndefinedMetricWarning", bases, {"__module__": "cutline.metrics"})


def _undefined(*args: object) -> Warning:
    # Looked up for each warning: whoever filters on scikit-learn's class has imported it by now.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    category = UndefinedMetricWarning if theirs is None else _also(theirs)
    return category(*args)


def warn_undefined(message: str) -> None:
    """Warn that a value is undefined. Start with scikit-learn's words, which filters match."""
    warn(message, type(_undefined()))


def forwarded(name: str) -> Any:
    """The object of this name in `sklearn.metrics`. Only asking for one imports scikit-learn."""
    absent = f"module 'cutline.metrics' has no attribute {name!r}"
    # Imports, doctest and notebooks probe a module for private names.
    if name.startswith("_"):
        raise AttributeError(absent)
    try:
        theirs = import_module("sklearn.metrics")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "sklearn":
            raise
        # `hasattr` needs an AttributeError, but `from ... import` would discard its message.
        caller = sys._getframe(1)
        importing = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
        raise (ImportError if importing else AttributeError)(
            f"{absent}. Names that it lacks come from sklearn.metrics: pip install scikit-learn."
        ) from None
    if not hasattr(theirs, name):
        raise AttributeError(f"{absent}, and nor has sklearn.metrics")
    return getattr(theirs, name)
