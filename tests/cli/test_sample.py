"""`cutline.sample` and its command."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from helpers import close, quiet, refused, values, warned
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from typer.testing import CliRunner

from cutline import evaluate, sample
from cutline._api import sample as module
from cutline._cli.cli import app

MODELS = [
    {"scores": "a", "threshold": 0.5},
    {"scores": ["a", "b"], "judge": "judge"},
    {
        "scores": ["a", "b"],
        "lower_is_positive": "b",
        "threshold": {"a": 0.5, "b": 0.1},
        "by": "site",
    },
    {"predictions": ["said", "judge"]},
    {"probabilities": "p_"},
]


def pool(seed=0, rows=5000):
    random = np.random.default_rng(seed)
    y = 1 * (random.random(rows) < 0.05)
    a, b = expit(random.normal(3 * y - 2.5, size=(2, rows))).round(4)
    table = {"case": [f"c{k}" for k in range(rows)], "y": y, "a": a, "b": b, "said": 1 * (a >= 0.5)}
    table |= {"judge": y ^ (random.random(rows) < 0.05), "site": random.choice(list("xyz"), rows)}
    return pd.DataFrame(table | {"p_0": 1 - a, "p_1": a})


@settings(max_examples=20)
@given(st.sampled_from(MODELS), st.integers(0, 2**32), st.integers(40, 400), st.integers(1, 6000))
def test_a_larger_budget_keeps_the_rows_and_the_weights_add_up(models, seed, budget, more):
    rows = pool(seed % 5)

    small, large = (
        pd.DataFrame(sample(rows, **models, budget=n, seed=seed)) for n in (budget, budget + more)
    )

    assert (small.row.nunique(), large.row.nunique()) == (budget, min(budget + more, 5000))
    assert len(small.merge(large, on=["row", "cutline_stratum"])) == budget
    sizes = [each.groupby("cutline_stratum").cutline_weight.sum() for each in (small, large)]
    assert list(sizes[0]) == close(list(sizes[1]))
    assert sizes[0].sum() == close(5000)


def test_every_row_has_the_chance_that_its_weight_says():
    scores, totals = np.linspace(0, 1, 400), np.zeros(400)
    for seed in range(300):
        chosen = sample(scores=scores, threshold=0.9, budget=120, seed=seed)
        totals[chosen["row"]] += chosen["cutline_weight"] / 300

    assert totals.reshape(20, -1).mean(axis=1) == pytest.approx(1, abs=0.15)


def test_no_stratum_lies_across_a_threshold():
    rows = pool()

    chosen = sample(rows, scores=["a", "b"], threshold=0.5, budget=200)

    for name in "ab":
        flagged = chosen["cutline_weight"] @ (rows[name].to_numpy()[chosen["row"]] >= 0.5)
        assert flagged == close((rows[name] >= 0.5).sum())


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_writes_the_rows_that_python_chooses(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(module, "_PART_ROWS", 1000)
    rows, path, out = pool(), tmp_path / f"pool.{suffix}", tmp_path / "out.csv"
    getattr(rows, f"to_{suffix}")(path, index=False)
    chosen = sample(rows, scores="a", threshold=0.5, by="site", judge="judge", budget=150)
    monkeypatch.setattr(module, "_PART_CELLS", 8000)

    flags = ["--score", "a", "--threshold", 0.5, "--by", "site", "--judge", "judge"]
    done = run("sample", path, *flags, "--budget", 150, "--out", out)

    expected = rows.iloc[chosen.pop("row")].assign(**chosen).reset_index(drop=True)
    assert done.exit_code == 0, done.output
    pd.testing.assert_frame_equal(pd.read_csv(out), expected, check_dtype=False)
    assert not expected.cutline_stratum.is_monotonic_increasing


def test_labels_by_id_come_back_to_the_pool_though_some_are_skipped(tmp_path):
    rows, files = pool(), [tmp_path / "pool.csv", tmp_path / "labels.csv"]
    rows.drop(columns="y").to_csv(files[0], index=False)
    options = {"truth": "y", "scores": "a", "threshold": 0.5}

    run(
        "sample",
        files[0],
        "--score",
        "a",
        "--threshold",
        0.5,
        "--budget",
        400,
        "--id",
        "case",
        "--out",
        files[1],
    )
    sent = pd.read_csv(files[1])
    whole = sent.merge(rows)
    whole.loc[::10, "y"] = None
    whole[[*sent, "y"]].to_csv(files[1], index=False)
    with warned("40 of the 400 sampled rows came back"):
        joined = evaluate(files, id="case", **options)
    with quiet():
        alone = evaluate(whole, **options)

    assert "cutline_weight" in str(joined)
    assert list(sent) == ["case", "cutline_stratum", "cutline_weight"]
    assert (joined.rows, joined.labelled, joined.dropped) == (5000, 360, 0)
    assert values(joined.models["a"]) == close(values(alone.models["a"]))
    precision, counts = joined.models["a"].metrics["precision"], joined.models["a"].counts
    assert precision.low < rows.y[rows.said == 1].mean() < precision.high
    assert counts.tp + counts.fp == close(rows.said.sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": "a"}, "budget=500"),
        ({"scores": "a", "budget": 3}, "Raise budget to"),
        ({"budget": 50}, "at least one model"),
        ({"scores": "a", "budget": 50, "threshold": {"b": 0.5}}, "'b', which has no scores"),
        ({"scores": "a", "budget": 50, "id": "site"}, "repeats a value"),
    ],
)
def test_what_cannot_be_sampled_is_refused(options, message):
    with refused(message):
        sample(pool(), **options)


def test_a_labelled_sample_is_not_overwritten(tmp_path):
    path, out = tmp_path / "pool.csv", tmp_path / "out.csv"
    pool().drop(columns="y").to_csv(path, index=False)
    command = "sample", path, "--score", "a", "--budget", 50, "--out", out

    assert (run(*command).exit_code, run(*command).exit_code) == (0, 0)
    pd.read_csv(out).assign(y=1).to_csv(out, index=False)

    assert run(*command).exit_code == 2
    assert pd.read_csv(out).y.sum() == 50


def test_a_sample_that_was_cut_or_added_to_is_noticed():
    rows, options = pool(), {"truth": "y", "scores": "a", "threshold": 0.5}
    small, large = (sample(rows, scores="a", threshold=0.5, budget=n) for n in (300, 500))
    first, second = (rows.iloc[each["row"]].assign(**each) for each in (small, large))

    with warned("seem to have been removed"):
        evaluate(first[20:], **options)
    with refused("appended to another"):
        evaluate(pd.concat([first, second[~second.row.isin(first.row)]]), **options)
    with refused("Keep both"):
        evaluate(first.drop(columns="cutline_weight"), **options)


def test_labels_that_lost_the_samples_columns_cannot_pass_for_random_ones(tmp_path):
    rows, files = pool(), [tmp_path / "pool.csv", tmp_path / "labels.csv"]
    rows.drop(columns="y").to_csv(files[0], index=False)
    chosen = sample(rows, scores="a", threshold=0.5, budget=400)
    rows.iloc[chosen["row"]][["case", "y"]].to_csv(files[1], index=False)

    for options in ({"missing": "drop"}, {"judge": "judge"}):
        with refused("no random sample", "cutline_weight"):
            evaluate(files, id="case", truth="y", scores="a", **options)


def test_a_samples_decision_knows_the_share_that_it_flags():
    rows = pool(rows=50_000)
    chosen = sample(rows, scores="a", threshold=0.5, budget=300)

    with quiet():
        result = evaluate(
            rows.iloc[chosen["row"]].assign(**chosen), truth="y", scores="a", threshold=0.5
        )

    whole = evaluate(rows, truth="y", scores="a", threshold=0.5)
    assert result.decision.shares["1"] == pytest.approx(whole.decision.shares["1"], rel=0.01)


def test_where_gives_positions_among_all_the_rows_of_a_cursor():
    table = pd.DataFrame({"a": np.linspace(0, 1, 600), "site": np.arange(600) % 3})
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("pool", database)
        cursor = database.execute("SELECT * FROM pool")

        rows = sample(cursor, scores="a", where="site=2", budget=50)["row"]

    assert table.site[rows].tolist() == [2] * 50
