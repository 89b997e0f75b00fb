"""The command line's flags, each declared once for all commands."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _flag(name: str, metavar: str, text: str, panel: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel)


def _data(name: str, text: str, metavar: str = "COLUMN") -> Any:
    return _flag(name, metavar, text, "Data")


def _choice(name: str, metavar: str, text: str) -> Any:
    return _flag(name, metavar, text, "Metrics and thresholds")


def _doubt(name: str, metavar: str, text: str) -> Any:
    return _flag(name, metavar, text, "Uncertainty")


def _output(name: str, metavar: str, text: str) -> Any:
    return _flag(name, metavar, text, "Output")


Many = list[str] | None

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...", help="CSV, TSV, Parquet, JSON or xlsx; - for standard input."
    ),
]
Id = Annotated[str | None, _data("--id", "Matches the rows of several files.")]
Bins = Annotated[int | None, _data("--bins", "Stream, counting at about N thresholds.", "N")]
Sheet = Annotated[str | None, _data("--sheet", "Which sheet of a workbook to read.", "NAME")]
Encoding = Annotated[str | None, _data("--encoding", "Of a text file, such as cp1252.", "NAME")]
Truth = Annotated[str | None, _data("--truth", "The true labels. Leave out to list the columns.")]
Positive = Annotated[str | None, _data("--positive", "The positive class.", "LABEL")]
Scores = Annotated[Many, _data("--score", "A model's scores; higher means positive. Repeatable.")]
Predictions = Annotated[Many, _data("--prediction", "A model's predicted labels. Repeatable.")]
Probabilities = Annotated[
    Many,
    _data("--probabilities", "A multiclass model: p_ takes p_cat, p_dog. Repeatable.", "PREFIX"),
]
Weights = Annotated[str | None, _data("--weights", "Sampling weights.")]
Frequency = Annotated[str | None, _data("--frequency", "How many rows each row stands for.")]
Clusters = Annotated[str | None, _data("--clusters", "Marks dependent rows, such as a patient's.")]
By = Annotated[Many, _data("--by", "Also report on each value of this column. Repeatable.")]
Missing = Annotated[str, _data("--missing", "What to do with incomplete rows.", "error|drop")]

Metrics = Annotated[Many, _choice("--metric", "METRIC", "What to report. Repeatable.")]
RankBy = Annotated[str | None, _choice("--rank-by", "METRIC", "What picks the best model.")]
Thresholds = Annotated[
    Many, _choice("--threshold", "X", "A fixed threshold: 0.5 for all, or forest=0.3. Repeatable.")
]
Optimize = Annotated[
    str | None, _choice("--optimize", "METRIC", "What chooses each threshold; f1 by default.")
]
Require = Annotated[Many, _choice("--require", "LIMIT", "Such as 'recall>=0.9'. Repeatable.")]
Guarantee = Annotated[bool, _choice("--guarantee", "", "--require must hold on future data.")]
CostFp = Annotated[float, _choice("--cost-fp", "X", "The cost of a false positive.")]
CostFn = Annotated[float, _choice("--cost-fn", "X", "The cost of a false negative.")]
Prevalence = Annotated[
    float | None, _choice("--prevalence", "SHARE", "The share of positives in deployment.")
]

Level = Annotated[float, _doubt("--level", "SHARE", "The confidence level.")]
Interval = Annotated[str, _doubt("--interval", "auto|bootstrap", "How to work out intervals.")]
Resamples = Annotated[int, _doubt("--resamples", "N", "How many resamples to draw.")]
Seed = Annotated[int, _doubt("--seed", "N", "The same seed gives the same resamples.")]

Candidate = Annotated[
    str | None,
    _flag("--candidate", "MODEL", "A column of scores, or a model named under Data.", "Gate"),
]
Baseline = Annotated[str | None, _flag("--baseline", "MODEL", "The model to compare with.", "Gate")]
Margins = Annotated[
    Many,
    _flag(
        "--margin", "METRIC=X", "How much worse than the baseline is allowed. Repeatable.", "Gate"
    ),
]

Markdown = Annotated[Path | None, _output("--markdown", "PATH", "Write a pull request's comment.")]
Json = Annotated[bool, _output("--json", "", "Print JSON in place of the summary.")]
Html = Annotated[Path | None, _output("--html", "PATH", "Write the report, one offline page.")]
Curve = Annotated[Path | None, _output("--curve", "PATH", "Write the table of thresholds as CSV.")]
Grid = Annotated[
    float | None, _output("--grid", "STEP", "Use multiples of this in --curve, not every score.")
]
