"""Every task by every pair of features, recorded so that two versions can be compared.

    PYTHONPATH=old/src python -m studies.matrix record old.json
    python -m studies.matrix compare old.json

A change of structure should move nothing here. Only the public interface is used.
"""

import argparse
import json
import math
import re
import tempfile
import warnings
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np

import cutline

ROWS = 360
LABELS = ["cat", "dog", "fox"]
MODELS = {"a": 2.0, "b": 1.4, "c": 1.7}
TABLES = ["metrics", "leaderboard", "comparisons", "slices", "gaps", "errors", "thresholds"]


def rows():
    random = np.random.default_rng(5)
    sick = random.random(ROWS) < 0.35
    pet = random.integers(3, size=ROWS)
    tags = random.random((3, ROWS)) < 0.3
    data = {
        "case": np.arange(ROWS),
        "y": np.where(sick, "ill", "well"),
        "pet": np.array(LABELS)[pet],
        "w": random.uniform(0.5, 2, ROWS),
        "n": random.integers(1, 4, ROWS),
        "patient": random.integers(90, size=ROWS),
        "site": random.choice(["north", "south", "east"], ROWS),
        "day": np.datetime64("2026-01-01") + random.integers(118, size=ROWS),
        "age": random.integers(18, 90, ROWS),
        "amount": random.lognormal(1, 0.7, ROWS),
        "patchy": np.where(random.random(ROWS) < 0.05, None, "known"),
    }
    data |= dict(zip(LABELS, tags.astype(int), strict=True))
    for name, skill in MODELS.items():
        data[name] = 1 / (1 + np.exp(1.5 - random.normal(skill * sick)))
        odds = np.exp(random.normal(skill * (pet == np.arange(3)[:, None])))
        for k, label in enumerate(LABELS):
            data[f"{name}p_{label}"] = odds[k] / odds.sum(axis=0)
            data[f"{name}s_{label}"] = 1 / (1 + np.exp(1 - random.normal(skill * tags[k])))
            data[f"says_{label}"] = (data[f"{name}s_{label}"] > 0.5).astype(int)
        data["guess"] = np.array(LABELS)[odds.argmax(axis=0)]
        data["call"] = np.where(data[name] > 0.4, "ill", "well")
    return data


TASKS = {
    "binary": {"truth": "y", "positive": "ill", "scores": ["a", "b", "c"]},
    "multiclass": {"truth": "pet", "probabilities": ["ap_", "bp_", "cp_"]},
    "multilabel": {"truth": LABELS, "scores": ["as_", "bs_", "cs_"]},
}
PREDICTIONS = {"binary": "call", "multiclass": "guess", "multilabel": "says_"}


def features(task):
    first, second, third = TASKS[task].get("scores") or TASKS[task]["probabilities"]
    return {
        "plain": {},
        "weights": {"weights": "w"},
        "frequency": {"frequency": "n"},
        "clusters": {"clusters": "patient"},
        "slices": {"by": "site"},
        "reference": {"by": "site", "reference": {"site": "north"}},
        "periods": {"by": "day:month"},
        "dropped": {"by": "patchy", "missing": "drop"},
        "search": {"search": ["age", "site"]},
        "prevalence": {"prevalence": 0.1},
        "threshold": {"threshold": 0.4},
        "optimize": {"optimize": "youden"},
        "require": {"require": "recall>=0.8"},
        "unmet": {"require": ["recall>=0.9", "precision>=0.62"]},
        "guarantee": {"require": "recall>=0.7", "guarantee": True},
        "band": {"rule_out": "npv>=0.95", "rule_in": "precision>=0.85"},
        "sure band": {"rule_out": "recall>=0.9", "rule_in": "fpr<=0.1", "guarantee": True},
        "costs": {"optimize": "cost", "cost_fn": 4},
        "row costs": {"optimize": "cost", "cost_fn": "amount"},
        "runs": {"runs": {"net": [second, third]}},
        "bins": {"bins": 64},
        "lower": {"lower_is_positive": second},
        "labels": {"predictions": PREDICTIONS[task]},
        "risks": {"metrics": ["brier", "calibration_slope", "roc_auc"]},
        "bootstrap": {"interval": "bootstrap"},
        "wald": {"interval": "wald"},
        "diagnostic": {"preset": "diagnostic"},
        "risk": {"preset": "risk"},
        "gate": {"candidate": first, "baseline": second, "margins": {"roc_auc": 0.05}},
        "confirm": {},
    }


def calls():
    for task in TASKS:
        for (one, first), (other, second) in combinations(features(task).items(), 2):
            yield f"{task}: {one}, {other}", TASKS[task] | {"resamples": 40} | first | second


def attempt(function, *arguments, **options):
    """What it gives, why it refuses, or how it crashes."""
    try:
        return function(*arguments, **options)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def table(result, name):
    return {key: [str(x) for x in column[:40]] for key, column in result.table(name).items()}


def outcome(name, options, data, folder):
    if "candidate" in options:
        result = cutline.gate(data, **options)
        return {"json": result.to_dict(), "text": str(result), "markdown": result.to_markdown()}
    result = cutline.evaluate(data, **options)
    if name.endswith("confirm"):
        if result.decision is None:
            return "no decision"
        kept = ("weights", "frequency", "clusters", "by", "resamples")
        again = {key: options[key] for key in kept if key in options}
        result = cutline.evaluate(data, decision=result.decision, **again)
    found = {"json": result.to_dict(), "text": str(result), "full": result.summary(full=True)}
    found["markdown"] = result.to_markdown()
    found["flat"] = result.flat()
    found["tables"] = {each: attempt(table, result, each) for each in TABLES}
    result.to_html(page := Path(folder, "report.html"))
    markup = r"(?s)<(script|style|svg).*?</\1>|<[^>]*>"
    found["page"] = " ".join(re.sub(markup, " ", page.read_text(encoding="utf-8")).split())
    if result.decision is not None:
        result.decision.save(saved := Path(folder, "decision.json"))
        found["decision"] = json.loads(saved.read_text(encoding="utf-8"))
        found["answers"] = str(result.decision.predict(data).tolist())
    return found


def differences(old, new, path=""):
    """Each path at which they differ, with the two values."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from differences(*pair, f"{path}/*")
    elif old != new and not _same_number(old, new):
        yield path, old, new


def _same_number(old, new):
    try:
        old, new = float(old), float(new)
    except (TypeError, ValueError):
        return False
    return math.isclose(old, new, rel_tol=1e-7, abs_tol=1e-12) or (old != old and new != new)


def _from_first_difference(old, new):
    old, new = str(old), str(new)
    same = next((k for k, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(old))
    start = max(same - 40, 0)
    return f"{old[start : start + 200]!r}\n      -> {new[start : start + 200]!r}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the calls' names")
    parser.add_argument("--every", type=int, default=1, help="take every nth of those")
    parser.add_argument("--ignore", default="^$", help="a pattern for paths in the results")
    given = parser.parse_args()
    warnings.simplefilter("ignore", cutline.CutlineWarning)
    chosen = [call for call in calls() if re.search(given.only, call[0])][:: given.every]
    data = rows()
    with tempfile.TemporaryDirectory() as folder:
        found = {name: attempt(outcome, name, options, data, folder) for name, options in chosen}
    if given.action == "record":
        given.path.write_text(json.dumps(found), encoding="utf-8")
        return 0
    recorded = json.loads(given.path.read_text(encoding="utf-8"))
    moved = Counter()
    for name, now in json.loads(json.dumps(found)).items():
        for path, old, new in differences(recorded[name], now):
            if isinstance(recorded[name], str) and isinstance(now, str):
                path = "/refusal"
            if re.search(given.ignore, path):
                continue
            moved[path] += 1
            if moved[path] <= (2 if path else len(found)):
                print(f"{name}: {path}\n      {_from_first_difference(old, new)}")
    print(f"{len(found):,} calls; {moved.total():,} values moved: {dict(moved.most_common(30))}")
    return int(bool(moved))


if __name__ == "__main__":
    raise SystemExit(main())
