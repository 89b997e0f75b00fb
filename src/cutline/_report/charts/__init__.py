"""What a chart is. Each is described once, then drawn as SVG for the page or by Matplotlib."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from cutline._types import Array

# Okabe and Ito's colours, which colour-blind readers can tell apart, with a wine red in place of
# their yellow. Dashes help, also in print.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#222222")
DASHES: tuple[tuple[float, ...], ...] = ((), (6, 2.5), (1.5, 2), (8, 2, 1.5, 2))
GUIDE = "#a9afb6"


class Style(NamedTuple):
    color: str
    dashes: tuple[float, ...] = ()
    width: float = 1.8

    @classmethod
    def nth(cls, k: int) -> "Style":
        return cls(COLORS[k % len(COLORS)], DASHES[(k + k // len(COLORS)) % len(DASHES)])


FAINT, LIMIT = Style(GUIDE, (), 0.8), Style(COLORS[-1], (3, 2), 1)


class Mark(NamedTuple):
    """A line, which NaN breaks; a filled polygon; dots or rings; or a small note at one point."""

    kind: Literal["line", "area", "block", "dots", "rings", "note"]
    x: Any
    y: Any
    style: Style
    label: str | None = None
    """Its entry in the legend, or the note's text."""
    role: str = ""
    """How the page's script finds it."""


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def over(cls, label: str, low: float, high: float) -> "Axis":
        """With three to seven round ticks."""
        if not high > low:
            low, high = low - 0.5, low + 0.5
        power = 10.0 ** math.floor(math.log10(high / 6 - low / 6))
        step = next(k * power for k in (1, 2, 5, 10) if (high / 6 - low / 6) <= k * power * 1.001)
        places = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        digits = max(3, 1 + len(str(max(abs(places[0]), abs(places[-1])))))
        ticks = [(k * step, f"{k * step:.{max(digits, 6)}g}") for k in places]
        return cls(label, low, high, ticks[:: 1 if digits < 6 else max(len(ticks) - 1, 1)])

    @classmethod
    def around(cls, label: str, values: Any) -> "Axis":
        """Over the finite values, with a margin."""
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        margin = (high - low) * 0.06 or 0.05
        return cls.over(label, low - margin, high + margin)

    @classmethod
    def share(cls, label: str) -> "Axis":
        return cls.over(label, 0, 1)

    @classmethod
    def rows(cls, names: Sequence[str]) -> "Axis":
        """One row for each name, the first on top."""
        return cls("", len(names) - 0.5, -0.5, list(enumerate(names)))


class Chart(NamedTuple):
    title: str
    description: str
    """What it shows, in words, for readers who cannot see it."""
    x: Axis
    y: Axis
    marks: Sequence[Mark]

    @property
    def has_rows(self) -> bool:
        return self.y.high < self.y.low

    @property
    def legend(self) -> list[Mark]:
        named = {mark.label: mark for mark in self.marks if mark.label and mark.kind != "note"}
        return list(named.values())


class Heatmap(NamedTuple):
    """A confusion matrix, or the part of it that fits."""

    title: str
    description: str
    labels: Sequence[str]
    """The columns'. The rows have the same ones, less any at the end that are no class."""
    counts: Array
    shares: Array
    """Of each true class's rows."""
    reviews: bool = False
    """Whether the last column is of the rows that go to review."""

    @property
    def numbered(self) -> bool:
        return len(self.labels) <= 12

    def dark(self, row: int, column: int) -> bool:
        """Whether a cell needs light text."""
        return bool(row == column and self.shares[row, column] > 0.6)

    @staticmethod
    def text(total: float) -> str:
        """A count in at most six characters."""
        if total >= 99_999.5:
            units = (1e9, "G"), (1e6, "M"), (1e3, "k")
            scale, letter = next(unit for unit in units if total >= 0.9995 * unit[0])
            return f"{total / scale:.3g}{letter}"
        return f"{total:,.0f}" if total >= 100 else f"{total:.3g}"

    def colors(self) -> Array:
        """RGB: blue where right, orange where wrong. The root keeps rare errors visible."""
        right, wrong = np.array([0, 114, 178]), np.array([213, 94, 0])
        ink = np.where(np.eye(len(self.counts), len(self.labels))[..., None], right, wrong)
        ink[:, -1] = 130 if self.reviews else ink[:, -1]
        depth = np.ceil(np.sqrt(self.shares) * 16)[..., None] / 16
        return np.asarray(np.round(255 + (ink - 255) * depth), np.uint8)


def steps(x: Array, y: Array) -> tuple[Array, Array]:
    """Each y holds from the previous x to its own."""
    return x.repeat(2)[:-1], y.repeat(2)[1:]


def whiskers(x: Array, low: Array, high: Array, style: Style) -> Mark:
    """An upright line for each interval."""
    ends = np.column_stack([low, high, np.full(len(x), np.nan)]).ravel()
    return Mark("line", x.repeat(3), ends, Style(style.color, (), 0.9))


def between(x: Any, low: Any, high: Any) -> tuple[Array, Array]:
    """The outline of a band."""
    return np.concatenate([x, x[::-1]]), np.concatenate([low, high[::-1]])


def bars(edges: Array, heights: Array) -> tuple[Array, Array]:
    """The outline of a histogram."""
    return edges.repeat(2), np.concatenate([[0], heights.repeat(2), [0]])
