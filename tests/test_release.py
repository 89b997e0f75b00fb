"""A program written against release c6be553 still finds its keys, point values and exit codes.

`release.json` was written by running this file with that release's `src` on PYTHONPATH. It holds
"*" where a key must be there but its value may be corrected: intervals, most p-values, expected
values, ranges and wording. Do not record it again from newer code.
"""

import csv
import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from helpers import quiet
from typer.testing import CliRunner

import cutline
from cutline._cli.cli import app

RECORD = Path(__file__).with_name("release.json")
POINTS = {"value", "cells", "rows", "dropped", "prevalence"}
POINTS |= {"schema", "labels", "positive", "assumed_prevalence", "source", "by", "a", "b", "best"}
POINTS |= {"metric", "kind", "bound", "limit", "outcome"}
# Whether these appear depends on a test's result.
SOMETIMES = {"rows_needed", "dominance_shown", "verdict.expected"}


def row(draw, k):
    y, pet = int(draw() < 0.4), "xyz"[k % 3]
    a, b = round(0.35 * y + 0.65 * draw(), 2), round(0.15 * y + 0.85 * draw(), 2)
    odds = {name: draw() + 0.5 * (name == pet) for name in "xyz"}
    return {
        **{"y": y, "word": "ill" if y else "well", "a": a, "b": b, "pet": pet},
        **{"a10": round(a, 1), "b10": round(b, 1), "hard": int(a > 0.5), "soft": int(b > 0.5)},
        **{f"p_{name}": each / sum(odds.values()) for name, each in odds.items()},
        "guess": pet if draw() < 0.6 else "xyz"[int(3 * draw())],
        **{"w": 0.5 + draw(), "n": 1 + int(3 * draw()), "patient": k // 4, "site": k % 2},
    }


# Unlike NumPy's generators, `random()` is promised to give the same numbers in every version.
_draw = random.Random(0).random
ROWS = [row(_draw, k) for k in range(400)]
DATA = {name: [each[name] for each in ROWS] for name in ROWS[0]}

ONE = {"truth": "y", "scores": "a"}
TWO = {"truth": "y", "scores": ["a", "b"], "metrics": ["roc_auc", "precision"]}
MANY = {"truth": "pet", "probabilities": "p_", "predictions": "guess", "metrics": "f1"}
GATE = {"truth": "y", "candidate": "a", "baseline": "b", "margins": {"roc_auc": 0.01}}
CALLS = {
    "defaults": {"truth": "word", "positive": "ill", "scores": ["a", "b"]},
    "labels": {"truth": "y", "predictions": ["hard", "soft"], "metrics": "accuracy"},
    "slices": TWO | {"threshold": 0.5, "by": "site"},
    "weights": TWO | {"weights": "w", "optimize": "mcc"},
    "frequency": TWO | {"frequency": "n", "threshold": {"a": 0.5, "b": 0.4}},
    "clusters": TWO | {"clusters": "patient", "threshold": 0.5},
    "prevalence": TWO | {"prevalence": 0.1, "metrics": ["average_precision", "brier"]},
    "bins": TWO | {"scores": ["a10", "b10"], "bins": 64},
    "costs": ONE | {"optimize": "cost", "cost_fn": 5, "metrics": ["log_loss", "ks"]},
    "guarantee": ONE | {"require": "recall>=0.8", "guarantee": True, "metrics": "specificity"},
    "many classes": MANY,
    "many probabilities": MANY | {"predictions": None, "metrics": ["roc_auc", "log_loss", "mcc"]},
    "many in slices": MANY | {"probabilities": None, "weights": "w", "by": "site"},
    "gate passes": GATE | {"require": "recall>=0.4", "threshold": 0.5, "by": "site"},
    "gate fails": GATE | {"candidate": "b", "baseline": "a"},
}
COMMANDS = [
    "evaluate --truth y --score a --resamples 20",
    "evaluate --truth y --score absent",
    "evaluate --no-such-flag",
    "gate --truth y --candidate a --baseline b --margin roc_auc=0.01",
    "gate --truth y --candidate b --baseline a --margin roc_auc=0.01",
    "gate --truth y --candidate a --require roc_auc>=0.91",
    "gate --truth y --candidate a",
]


def run(call):
    function = cutline.gate if "candidate" in call else cutline.evaluate
    with quiet():
        return function(DATA, **call, resamples=20).to_dict()


def exit_code(command, folder):
    with (path := Path(folder, "rows.csv")).open("w", newline="") as file:
        csv.writer(file).writerows([DATA, *(each.values() for each in ROWS)])
    return CliRunner().invoke(app, [*command.split(), str(path)]).exit_code


def leaves(value, path=""):
    if not value or not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: v for key, item in items for at, v in leaves(item, f"{path}/{key}").items()}


def look_up(value, path):
    for key in path.split("/")[1:]:
        value = value[int(key) if isinstance(value, list) else key]
    return value


@pytest.mark.parametrize("name", CALLS)
def test_the_keys_and_point_values_are_the_releases(name):
    found = run(CALLS[name])
    for path, value in leaves(json.loads(RECORD.read_text())[name]).items():
        now = look_up(found, path)
        if isinstance(value, float):
            # Some p-values are tiny, so only 0 gets an absolute tolerance.
            assert now == pytest.approx(value, rel=1e-9, abs=0 if value else 1e-13), path
        elif value != "*":
            assert now == value, path


@pytest.mark.parametrize("command", COMMANDS)
def test_the_exit_codes_are_the_releases(command, tmp_path):
    assert exit_code(command, tmp_path) == json.loads(RECORD.read_text())[command]


def promised(value, call, path=("",)):
    """The part of a result that is recorded."""
    if isinstance(value, dict):
        kept = [key for key in value if not {key, f"{path[-1]}.{key}"} & SOMETIMES]
        return {key: promised(value[key], call, (*path, key)) for key in kept}
    if isinstance(value, list) and path[-1] in ("comparisons", "slices", "checks"):
        return [promised(item, call, path) for item in value]
    plain = not call.keys() & {"weights", "frequency", "clusters", "prevalence", "bins"}
    delong = path[-2:] in [("roc_auc", "se"), ("roc_auc", "p")] and call["truth"] != "pet"
    point = path[-1] in POINTS or path[-2] in ("counts", "at_half", "f1_gradient")
    if point or (plain and (delong or path[-1] == "mcnemar_p")):
        return float(f"{value:.11g}") if isinstance(value, float) else value
    return "*"


if __name__ == "__main__":
    record = {name: promised(run(call), call) for name, call in CALLS.items()}
    with TemporaryDirectory() as folder:
        record |= {command: exit_code(command, folder) for command in COMMANDS}
    lines = (f'"{key}":{json.dumps(v, separators=(",", ":"))}' for key, v in record.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
