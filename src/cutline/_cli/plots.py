"""`--plots`: the page's charts as PNG files."""

import re
from collections import Counter
from pathlib import Path

import matplotlib
from matplotlib import pyplot

from cutline._analysis.evaluation import Evaluation
from cutline._errors import InputError, quoted
from cutline._files.output import replacing
from cutline._report.documents.page import charts
from cutline._report.rendering.axes import draw

_DOTS_PER_INCH = 300


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        name = quoted(str(folder))
        raise InputError(f"Cannot make the folder {name}: {error.strerror}.") from error


def write_plots(result: Evaluation, folder: Path) -> None:
    """Each file is named for its chart's title."""
    matplotlib.use("agg")
    uses = Counter[str]()
    for chart in charts(result):
        name = "-".join(re.findall(r"\w+", chart.title.lower()))[:100]
        uses[name] += 1
        name += f"-{uses[name]}" if uses[name] > 1 else ""
        draw(chart, None)
        with replacing(folder / f"{name}.png") as file:
            pyplot.savefig(file.buffer, format="png", dpi=_DOTS_PER_INCH)
        pyplot.close()
