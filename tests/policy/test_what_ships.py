"""What is measured is what ships: every way of using a policy gives each row the same action."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import quiet
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from cutline import Decision, InputError, evaluate
from cutline._cli.cli import app

ROWS = 16
PETS = ["cat", "dog", "fox"]
TWO = {"truth": "y", "positive": "ill"}
BAND = {"rule_out": "recall>=0.8", "rule_in": "fpr<=0.2"}
LOW = {"scores": "s", "lower_is_positive": "s"}
POLICIES = {
    "threshold": TWO | {"scores": "s"},
    "given": TWO | {"scores": "s", "threshold": 0.7},
    "lower": TWO | LOW | {"require": "recall>=0.7"},
    "integers": TWO | {"scores": "points"},
    "confidence": TWO | {"scores": "s", "probability_of": {"s": "said"}},
    "predicted": TWO | {"predictions": "said"},
    "two probabilities": TWO | {"probabilities": "q_"},
    "band": TWO | {"scores": "s"} | BAND,
    "lower band": TWO | LOW | BAND,
    "given band": TWO | {"scores": "s", "threshold": (0.3, 0.7)},
    "calibrated": TWO | {"scores": "s", "calibrate": "logistic"},
    "calibrated and given": TWO | {"scores": "s", "calibrate": "intercept", "threshold": 0.4},
    "calibrated band": TWO | {"scores": "s", "calibrate": "intercept"} | BAND,
    "calibrated lower": TWO
    | {"scores": "q_well", "lower_is_positive": "q_well", "calibrate": "intercept"},
    "temperature": {"truth": "pet", "probabilities": "p_", "calibrate": "logistic"},
    "abstention": {"truth": "pet", "probabilities": "p_", "abstain": "accuracy>=0.7"},
    "abstention by confidence": {
        "truth": "pet",
        "probability_of": {"s": "guess"},
        "abstain": "accuracy>=0.4",
    },
    "own limits": {"truth": PETS, "scores": "p_", "require": ["recall>=0.5", "dog:recall>=0.9"]},
    "most probable": {"truth": "pet", "probabilities": "p_"},
    "predicted class": {"truth": "pet", "predictions": "guess"},
    "each label": {"truth": PETS, "scores": "p_"},
    "each lower label": {"truth": PETS, "scores": "p_", "lower_is_positive": "p_"},
    "some labels given": {"truth": PETS, "scores": "p_", "threshold": {"dog": 0.3}},
    "predicted labels": {"truth": PETS, "predictions": "says_"},
}
FORMS = {
    "pandas": lambda table, folder: table,
    "dict": lambda table, folder: {name: column.to_numpy() for name, column in table.items()},
    "polars": lambda table, folder: pl.from_pandas(table),
    "arrow": lambda table, folder: pa.Table.from_pandas(table),
    "csv": lambda table, folder: saved(table, folder / "rows.csv"),
    "parquet": lambda table, folder: saved(table, folder / "rows.parquet"),
}


def saved(table, path):
    getattr(table, f"to_{path.suffix[1:]}")(path, index=False)
    return str(path)


def rows(seed, dtype):
    """With many ties, and with the columns in any order."""
    random = np.random.default_rng(seed)
    ill, pet = random.permutation(ROWS) < 7, random.permutation(ROWS) % 3
    score = (random.integers(7, size=ROWS) + 3 * ill) / 10
    tenths = random.multinomial(7, [1 / 3] * 3, ROWS) + 3 * np.eye(3)[(pet + (score > 0.6)) % 3]
    table = {"row": np.arange(ROWS), "y": np.where(ill, "ill", "well"), "pet": np.take(PETS, pet)}
    table |= {"s": score.astype(dtype), "points": 2**53 + (10 * score).astype(int)}
    table |= {"q_ill": score.astype(dtype), "q_well": (1 - score).astype(dtype)}
    table |= {"said": random.choice(["ill", "well"], ROWS), "guess": random.choice(PETS, ROWS)}
    for k, name in enumerate(PETS):
        table[name] = 1 * (pet == k)
        table[f"p_{name}"] = (tenths[:, k] / 10).astype(dtype)
        table[f"says_{name}"] = random.integers(2, size=ROWS)
    return pd.DataFrame(table)[random.permutation(list(table))]


def counted(result):
    """Each row's action, as the evaluation counted it in a slice of its own."""
    actions = []
    for piece in result.slices:
        (model,) = piece.models.values()
        if model.cells:
            actions.append(model.cells[0][1])
        elif model.classes:
            actions.append([name for name in PETS if model.classes[name]["flagged"].value])
        else:
            counts = (model.review or model).counts
            ruled_out = counts.fn + counts.tn
            actions.append("ill" if counts.tp + counts.fp else "well" if ruled_out else "review")
    return actions


def predicted(decision, data):
    answers = decision.predict(data).tolist()
    if decision.task != "multilabel":
        return answers
    return [sorted(np.compress(flags, decision.labels)) for flags in answers]


@pytest.mark.parametrize("policy", POLICIES)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 2**32),
    dtype=st.sampled_from(["float64", "float32"]),
    form=st.sampled_from(sorted(FORMS)),
    later_form=st.sampled_from(sorted(FORMS)),
    file_form=st.sampled_from(["csv", "parquet"]),
    order=st.permutations(PETS),
)
def test_every_use_of_a_policy_agrees_row_for_row(
    policy, seed, dtype, form, later_form, file_form, order
):
    table, options = rows(seed, dtype), POLICIES[policy]
    if options["truth"] == PETS:
        options = options | {"truth": order}
    elif options["truth"] == "pet" and seed % 2:
        options = options | {"labels": order}
    metric = "reviewed" if "abstain" in options else "flagged"
    by_row = {"by": "row", "metrics": metric, "rank_by": metric, "resamples": 2}
    with tempfile.TemporaryDirectory() as name, quiet():
        folder = Path(name)
        data, later, file = (FORMS[each](table, folder) for each in (form, later_form, file_form))
        try:
            result = evaluate(data, **options, **by_row)
        except InputError as error:
            # So few rows may have no slope to fit.
            assume(not re.search("No update fits|calibration slope of|to cross-fit", str(error)))
            raise
        assume(result.decision is not None)
        result.decision.save(path := folder / "decision.json")
        out = folder / "out.csv"

        run = CliRunner().invoke(app, ["apply", str(path), file, "--out", str(out)])
        applied = list(pd.read_csv(out).decision)
        if result.task == "multilabel":
            applied = [sorted(json.loads(text)) for text in applied]

        assert run.exit_code == 0
        assert predicted(result.decision, data) == counted(result)
        assert predicted(Decision.load(path), later) == counted(result)
        assert applied == counted(result)
        assert counted(evaluate(later, decision=path, **by_row)) == counted(result)
