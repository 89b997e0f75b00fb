"""Type names that every layer uses."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Label: TypeAlias = bool | int | float | str
