"""The manual names all that is public, and a new metric takes one definition."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import typer
from helpers import close, quiet, strict_json
from typer.testing import CliRunner

import cutline
from cutline import metrics, plot
from cutline._cli.cli import OUTCOMES, app
from cutline._cli.exits import EXITS
from cutline._metrics import formulas

MANUAL = Path(__file__).parent.parent / "docs"
# Their keys are the user's: models, classes and metrics.
NAMED = {
    "models",
    "metrics",
    "classes",
    "differences",
    "at_half",
    "at_range",
    "thresholds",
    "runs",
    "gaps",
    "rule",
}
TABLES = ["metrics", "leaderboard", "comparisons", "slices", "gaps", "bands", "thresholds"]


def rows():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.4
    scores = {name: 1 / (1 + np.exp(-rng.normal(2 * y))) for name in "ab"}
    classes = {f"p_{k}": p for k, p in enumerate(rng.dirichlet([1, 1, 1], 600).T)}
    return {"y": y, "k": np.arange(600) % 3, "site": np.arange(600) % 2, **scores, **classes}


def results():
    """Between them, they have every key."""
    data = rows()
    two = {"truth": "y", "scores": ["a", "b"], "by": "site", "resamples": 20}
    weak = {"weak": np.where(data["site"], data["a"], data["p_0"])}
    several = {
        "truth": np.column_stack([data["y"], data["site"]]),
        "scores": {name: np.column_stack([data[name], data["p_0"]]) for name in "ab"},
        "by": {"k": data["k"]},
    }
    with quiet():
        saved = cutline.evaluate(data, **two, require="recall>=0.8").decision
        return [
            cutline.evaluate(data, **two, require="recall>=0.8", guarantee=True, prevalence=0.1),
            cutline.evaluate(data, **two, threshold=0.6, bins=64),
            cutline.evaluate(data, truth="k", probabilities="p_", predictions="site", by="site"),
            cutline.evaluate(data, truth="site", scores="a", predictions="k", missing="wrong"),
            cutline.evaluate(data, **two, predictions="site", runs={"ab": ["a", "b"]}),
            cutline.evaluate(data | weak, truth="y", scores="weak", search="site", resamples=20),
            cutline.evaluate(data, **two, rule_out="npv>=0.9", rule_in="ppv>=0.9", clusters="p_0"),
            cutline.evaluate(data, by="site", decision=saved),
            cutline.evaluate(**several, require="recall>=0.8", guarantee=True, resamples=20),
            cutline.evaluate(**several, runs={"ab": ["a", "b"]}, resamples=20),
            cutline.gate(data, **two, candidate="a", baseline="b", margins={"roc_auc": 0.0}),
        ]


def keys(value, path):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{path}[]")}
    if not isinstance(value, dict) or path.endswith((".options", ".findings[].value")):
        return {path}
    named = path.endswith(".expected") or re.search(
        rf"\.({'|'.join(NAMED)}|classes\.\*|models\.\*\.runs\.\*)$", path
    )
    return {k for name, v in value.items() for k in keys(v, f"{path}.{'*' if named else name}")}


def member(title, thing):
    """A line for the name, and one for each argument, so that a new argument changes no line."""
    lines = {title}
    arguments = inspect.signature(thing).parameters.values() if inspect.isroutine(thing) else ()
    for place, each in enumerate(arguments):
        position = f" at {place}" if each.kind < each.VAR_POSITIONAL else ""
        lines.add(f"{title}({each.replace(annotation=each.empty)}){position}")
    return lines


def visible(thing):
    return [name for name in dir(thing) if name[0].isalpha()]


def surface():
    lines = {f"metric {name}" for name in [*formulas.METRICS, *formulas.ALIASES]}
    for module in (cutline, metrics, plot):
        for name in set(visible(module)) - {"metrics", "plot"}:
            lines |= member(f"{module.__name__}.{name}", getattr(module, name))
    found = results()
    objects = {
        "Confusion": cutline.Confusion.from_counts(tp=1, fp=1, fn=1, tn=1),
        "Ranking": cutline.Ranking.from_scores([0, 1], [0.2, 0.7]),
        "evaluate()": found[0],
        "gate()": found[-1],
        "Decision": found[0].decision,
        "plan()": cutline.plan("recall", limit=0.9),
    }
    for title, thing in objects.items():
        for name in visible(thing):
            lines |= member(f"{title}.{name}", getattr(thing, name))
    for result in found[:-1]:
        lines |= keys(result.to_dict(), "json evaluate")
        lines |= {f"table {name} {column}" for name in TABLES for column in result.table(name)}
    lines |= {f"table errors {column}" for k in (0, -2) for column in found[k].table("errors")}
    for name in ("calibration", "net_benefit"):
        lines |= {f"table {name} {column}" for column in found[0].table(name)}
    lines |= {f"table calibration {column}" for column in found[2].table("calibration")}
    lines |= keys(objects["plan()"].to_dict(), "json plan")
    lines |= keys(found[-1].to_dict(), "json gate")
    for name, command in typer.main.get_command(app).commands.items():
        for flag in command.params:
            default = "" if flag.default is None else f" = {flag.default}"
            lines.add(f"command {name} {flag.opts[0]}{default}")
    return lines | {f"exit {name} {code}" for name, code in (OUTCOMES | EXITS).items()}


def test_the_manual_names_all_of_it():
    pages = "".join(page.read_text(encoding="utf-8") for page in MANUAL.glob("*.md"))
    documented = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`\n]+)`", pages))))
    # The arguments of `cutline.metrics` are scikit-learn's, whose manual has them.
    lines = [
        re.sub(r"\(.*" if line.startswith("cutline.metrics") else r" ?=.*| at \d+$", "", line)
        for line in surface()
    ]
    words = {word for line in lines for word in re.findall(r"[a-zA-Z-][\w-]*", line)}

    assert words - documented <= {"command", "exit", "files", "json"}


@pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
def test_a_new_metric_takes_one_definition(monkeypatch, tmp_path):
    monkeypatch.setitem(formulas.METRICS, "omission", None)  # So that it is removed afterwards.

    @formulas.define("minimize")
    def omission(tp, fp, fn, tn):
        return fn / (fn + tn)

    data, path, page = rows(), tmp_path / "rows.csv", tmp_path / "report.html"
    path.write_text("y,a\n" + "".join(map("{},{}\n".format, data["y"], data["a"])))
    common = [str(path), "--truth", "y", "--threshold", "0.6", "--json"]
    flags = ["--score", "a", "--metric", "omission", "--metric", "npv", "--html", str(page)]

    run = CliRunner().invoke(app, ["evaluate", *common, *flags, "--bins", "64"])
    gate = CliRunner().invoke(app, ["gate", *common, "--candidate=a", "--require=omission<=0.5"])

    found = strict_json(run.stdout)["models"]["a"]["metrics"]
    assert found["omission"]["value"] == close(1 - found["npv"]["value"])
    assert found["omission"]["low"] == pytest.approx(1 - found["npv"]["high"], abs=1e-4)
    assert "omission" in page.read_text(encoding="utf-8")
    assert gate.exit_code == 0
    ours, npv, _ = cutline.Ranking.from_scores(data["y"], data["a"]).curve("omission", "npv")
    assert ours == close(1 - npv)
    chosen = (
        cutline.evaluate(data, truth="y", scores="a", optimize=name) for name in ("omission", "npv")
    )
    assert next(chosen).thresholds == next(chosen).thresholds
    many = cutline.evaluate(data, truth="k", probabilities="p_", metrics=["omission", "npv"])
    assert sum(many.models["p_"].metrics[n].value for n in ("omission", "npv")) == close(1)
