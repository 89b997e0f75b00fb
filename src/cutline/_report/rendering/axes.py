"""Drawing charts on Matplotlib axes, with no global setting changed."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len

from cutline._markup import printable
from cutline._metrics import formulas
from cutline._report.charts import Chart, Heatmap, Mark
from cutline._report.names import folded, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib's own font has no Chinese, Japanese or Korean. These come with the usual systems.
_WIDE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
)
_MUTED = "#545c64"


def _axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def _inches(names: Iterable[str]) -> float:
    """About the width of the longest line."""
    return 0.08 * max(map(cell_len, "\n".join(names).split("\n")))


def _wrapped(name: str, width: int = 40) -> str:
    return "\n".join(folded(name, width))


def _title(text: str, width: int = 55) -> str:
    return _wrapped(short(text, 2 * width), width)


def _literal(texts: Iterable[Any]) -> None:
    """Keep names as they are: no mathematics between dollar signs, and a font that has them."""
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    wide = [font for font in _WIDE_FONTS if font in installed]
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            text.set_fontfamily([*text.get_fontfamily(), *wide])


def _mark(ax: "Axes", chart: Chart, mark: Mark) -> Any:
    color, dashes, width = mark.style
    if mark.kind == "note":
        place: Any = {"xytext": (5, 0), "textcoords": "offset points", "va": "center"}
        place["bbox"] = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1}
        return ax.annotate(str(mark.label), (mark.x, mark.y), color=_MUTED, size="x-small", **place)
    # An infinite threshold lies off the edge.
    span = chart.x.high - chart.x.low
    x = np.clip(np.asarray(mark.x, float), chart.x.low - span, chart.x.high + span)
    if mark.kind in ("area", "block"):
        return ax.fill(x, mark.y, color=color, alpha=0.13 if mark.kind == "area" else 1, lw=0)[0]
    if mark.kind == "line":
        style = (0, tuple(length / width for length in dashes)) if dashes else "-"
        return ax.plot(x, mark.y, color=color, linewidth=0.8 * width, linestyle=style)[0]
    face = "white" if mark.kind == "rings" else color
    return ax.plot(x, mark.y, "o", c=color, mfc=face, ms=3.6 * width, clip_on=False, zorder=3)[0]


def draw(chart: Chart | Heatmap, ax: "Axes | None") -> "Axes":
    if isinstance(chart, Heatmap):
        return _heatmap(chart, ax)
    names = [_wrapped(text) for _, text in chart.y.ticks]
    entries = [_wrapped(str(mark.label)) for mark in chart.legend]
    # Axes that were given may have no room beside them, so there it goes where it covers least.
    outside = chart.has_rows or ax is None
    height = 1.4 + 0.45 * len(names) if chart.has_rows else 4.8
    lines = sum(1 + entry.count("\n") for entry in entries)
    ax = _axes(ax, 6 + _inches(names) + _inches(entries), max(height, 1.4 + 0.2 * lines))
    artists = [(mark, _mark(ax, chart, mark)) for mark in chart.marks]
    ax.set_xticks(*zip(*chart.x.ticks, strict=True))
    ax.set_yticks([at for at, _ in chart.y.ticks], names)
    ax.set(xlim=chart.x[1:3], ylim=chart.y[1:3], title=_title(chart.title))
    ax.set(xlabel=_title(chart.x.label), ylabel=chart.y.label)
    texts = [ax.title, ax.xaxis.label, *ax.get_yticklabels()]
    handles = {mark.label: artist for mark, artist in artists if mark.label and mark.kind != "note"}
    if handles:
        # Notes reach past the right edge.
        edge = 1.1 if any(mark.kind == "note" for mark in chart.marks) else 1
        # Labelled afterwards, since a legend leaves out a label that starts with an underscore.
        place: Any = {"loc": "upper left", "bbox_to_anchor": (edge, 1)} if outside else {}
        legend = ax.legend([*handles.values()], ["-"] * len(handles), fontsize="small", **place)
        for text, label in zip(legend.get_texts(), entries, strict=True):
            text.set_text(label)
        texts += legend.get_texts()
    _literal(texts)
    return ax


def _heatmap(heatmap: Heatmap, ax: "Axes | None") -> "Axes":
    size = len(heatmap.labels)
    side = min(max(3 + 0.45 * size, 4.5), 8) if heatmap.numbered else max(8, 2 + 0.1 * size)
    # The rows of many classes are too low for two lines.
    labels = [_wrapped(x, 22) if heatmap.numbered else printable(x) for x in heatmap.labels]
    side += _inches(labels)
    ax = _axes(ax, side, side)
    ax.imshow(heatmap.colors(), interpolation="nearest")
    # Label as many classes as fit, at 5 points or more.
    room = 72 * min(ax.bbox.width, ax.bbox.height) / ax.figure.dpi / size
    every = int(np.ceil(5.5 / room))
    places, names = range(0, size, every), labels[::every]
    font = min(10, 0.9 * room * every)
    ax.set_xticks(places, names, size=font, rotation=0 if size * max(map(len, names)) < 40 else 90)
    rows = range(0, len(heatmap.counts), every)
    ax.set_yticks(rows, names[: len(rows)], size=font)
    ax.set(title=_title(heatmap.title, 40), xlabel="prediction", ylabel="truth")
    centred: Any = {"ha": "center", "va": "center", "size": min(10, room / 3.5)}
    for (row, column), total in np.ndenumerate(heatmap.counts):
        if heatmap.numbered or (total and room >= 16):
            color = "white" if heatmap.dark(row, column) else "black"
            ax.text(column, row, heatmap.text(total), color=color, **centred)
    _literal([ax.title, *ax.get_xticklabels(), *ax.get_yticklabels()])
    return ax


def draw_means(beta: float, ax: "Axes | None") -> "Axes":
    """F-beta on these axes, which give up two thirds of their room to the other two means."""
    from mpl_toolkits.axes_grid1 import make_axes_locatable

    def f_beta(precision: Any, recall: Any) -> Any:
        return formulas.f1.formula(1.0, 1 / precision - 1, 1 / recall - 1, 0.0, beta)

    if ax is None:
        ax = _axes(None, 11, 4)
        ax.figure.set_layout_engine("tight")  # type: ignore[union-attr]
    # The other means lean towards recall as much as F-beta does.
    lean, divider = beta**2 / (1 + beta**2), make_axes_locatable(ax)
    means: dict[str, Callable[[Any, Any], Any]] = {
        f"F{beta:g}: harmonic mean": f_beta,
        "geometric mean": lambda precision, recall: precision ** (1 - lean) * recall**lean,
        "arithmetic mean": lambda precision, recall: precision * (1 - lean) + recall * lean,
    }
    fine = np.meshgrid(*[np.linspace(1e-6, 1, 200)] * 2)
    p, r = np.meshgrid(*[np.linspace(0.1, 0.9, 5)] * 2)
    levels, step = [0.2, 0.4, 0.6, 0.8], 1e-6
    for k, (title, mean) in enumerate(means.items()):
        panel = divider.append_axes("right", "100%", pad=0.45) if k else ax
        panel.contourf(*fine, mean(*fine), np.linspace(0, 1, 11), cmap="Blues", vmax=1.5)
        lines = panel.contour(*fine, mean(*fine), levels, colors="#1c2126", linewidths=0.6)
        # Every mean of x and x is x, and no arrow is there.
        panel.clabel(lines, fontsize="x-small", manual=[(x, x) for x in levels])
        slopes = (mean(p + step, r) - mean(p, r)) / step, (mean(p, r + step) - mean(p, r)) / step
        panel.quiver(p, r, *slopes, color="#d55e00", angles="xy", scale_units="xy", scale=11)
        panel.set(title=title, xlabel="precision", ylabel="" if k else "recall", aspect="equal")
        panel.set(xlim=(0, 1), ylim=(0, 1))
    return ax
