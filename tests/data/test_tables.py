"""`where`, parts, queries, and several labels as people store them, against plain frames."""

import csv
import json
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import close, quiet, refused, values, warned, written
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import cohens_kappa
from typer.testing import CliRunner

from cutline import Confusion, evaluate, sample
from cutline._cli.cli import app

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=300)
FRAME = pd.DataFrame({"y": Y, "s": RANDOM.normal(Y).round(3), "n": np.arange(300)})
FRAME["split"] = RANDOM.choice(["Train", "test"], 300)
FRAME["day"] = pd.date_range("2026-08-01", periods=300, freq="7h")
MODEL = {"truth": "y", "scores": "s", "threshold": 0.5}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def metrics(data, **options):
    (model,) = evaluate(data, **MODEL | options).models.values()
    return close(values(model))


def in_parts(frame):
    for k in range(3):
        written(frame[k::3].to_csv(index=False), f"parts/part-{k}.csv")
    written("Some notes.", "parts/README.md")
    return "parts"


def joined(frame):
    return [
        written(frame[["n", "y"]].to_csv(), "a"),
        written(frame.drop(columns="y")[::-1].to_parquet(), "b"),
    ]


def in_sqlite(frame):
    frame.to_sql("rows", connection := sqlite3.connect("rows.db"), index=False)
    return connection.execute("select * from rows")


class Stream:
    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.table(frame).__arrow_c_stream__


FORMS = {
    "pandas": lambda frame: frame.set_index(frame.n + 7),
    "polars": lambda frame: pl.from_pandas(frame).lazy(),
    "lists": lambda frame: frame.to_dict("list"),
    "dicts": lambda frame: frame.to_dict("records"),
    "csv": lambda frame: written(frame.to_csv(date_format="%d.%m.%Y %H:%M")),
    "parts": in_parts,
    "pattern": lambda frame: f"{in_parts(frame)}/part-*",
    "joined": joined,
    "sqlite": in_sqlite,
    "relation": duckdb.from_df,
    "cursor": lambda frame: duckdb.connect().execute("select * from frame"),
    "stream": Stream,
}
CONDITIONS = {
    ("split=TEST",): FRAME.split == "test",
    ("split != test", "n<200"): (FRAME.split != "test") & (FRAME.n < 200),
    ("day>=2026-09-01", "day<=2026-09-30"): FRAME.day.dt.month == 9,
    ("day=2026-10",): FRAME.day.dt.month == 10,
}


@pytest.mark.parametrize("where", CONDITIONS, ids=" ".join)
@pytest.mark.parametrize("form", FORMS)
def test_any_table_keeps_the_rows_that_pandas_keeps(form, where):
    options = {"id": "n"} if form == "joined" else {}

    assert (
        metrics(FORMS[form](FRAME), where=list(where), **options)
        == metrics(FRAME[CONDITIONS[where]]).expected
    )


def test_where_under_bins_and_dask():
    dask = pytest.importorskip("dask.dataframe")
    right = metrics(FRAME[FRAME.split == "test"]).expected

    assert metrics(written(FRAME.to_csv()), where="split=test", bins=999) == right
    assert metrics(dask.from_pandas(FRAME, 3), where="split=test") == right


def test_rows_that_are_left_out_may_hold_anything_and_the_others_keep_their_lines():
    path = written("y,s,use\nlater,?,0\n1,0.9,1\n0,0.2,1\n1,bad,2\n")

    with quiet():
        assert evaluate(path, **MODEL, where="use=1").rows == 2
    with refused("'bad'", "line 5"):
        evaluate(path, **MODEL, where="use>0")


def test_a_condition_without_effect_is_not_passed_over():
    with warned("Every row meets 'split!=trian'"):
        evaluate(FRAME, **MODEL, where="split!=trian")
    with refused("No row", "'Train' and 'test'"):
        evaluate(FRAME, **MODEL, where="split=tset")
    with refused("a day as in"):
        evaluate(FRAME, **MODEL, where="day>9/1/2026")


def test_apply_and_sample_take_parts_and_where():
    evaluate(FRAME, **MODEL).decision.save("d.json")
    lines = "apply d.json parts --out a.csv", "sample parts --score s --budget 40 --out b.csv"
    in_parts(FRAME)

    for line in lines:
        assert CliRunner().invoke(app, [*line.split(), "--where", "split=test"]).exit_code == 0
    applied, drawn = pd.read_csv("a.csv").sort_values("n"), pd.read_csv("b.csv")

    kept = FRAME[FRAME.split == "test"]
    assert (list(applied.n), list(applied.decision)) == (list(kept.n), list(kept.s >= 0.5))
    assert (set(drawn.split), drawn.cutline_weight.sum()) == ({"test"}, close(len(kept)))
    chosen = sample(FRAME, scores="s", budget=40, where="split=test", id="n")
    assert list(chosen["row"]) == list(chosen["n"])
    refusal = CliRunner().invoke(
        app, ["apply", "d.json", "parts/*.csv", "--out", "parts/part-1.csv"]
    )
    assert "is the input" in refusal.stderr


def test_parts_with_other_columns_are_refused():
    written("y,t\n1,0.3\n", f"{in_parts(FRAME[['y', 's']])}/part-9.csv")

    with refused("not one table", "part-9.csv"):
        evaluate("parts", **MODEL)


def test_a_database_is_recognised():
    in_sqlite(FRAME)
    duckdb.connect("rows.duckdb").execute("create table t as select 1").close()

    for path, program in {"rows.db": "sqlite3", "rows.duckdb": "duckdb"}.items():
        with refused(f"{program} -csv -header '{path}' .* cutline evaluate -"):
            evaluate(path, **MODEL)


def test_a_confusion_is_a_table():
    matrix = Confusion.from_labels(FRAME.split, np.where(Y, "test", FRAME.split), positive="test")

    assert evaluate(matrix).models["prediction"].metrics["f1"] == matrix.estimate("f1")


TAGS = ["law", "sport", "tech"]
TRUE = RANDOM.random((200, 3)) < 0.4
SCORES = (0.3 * TRUE + 0.7 * RANDOM.random((200, 3))).round(3)
PLAIN = dict(zip(TAGS, TRUE.T, strict=True)) | {f"p_{x}": SCORES[:, k] for k, x in enumerate(TAGS)}


def tagged(flags):
    return [[tag for tag, on in zip(TAGS, row, strict=True) if on] for row in flags]


@pytest.mark.parametrize(
    ("truth", "model", "options"),
    [
        (tagged(TRUE), {"predictions": tagged(SCORES >= 0.5)}, {}),
        (tagged(TRUE), {"scores": [dict(zip(TAGS, x, strict=True)) for x in SCORES.tolist()]}, {}),
        (tagged(TRUE), {"scores": SCORES.tolist()}, {"labels": TAGS}),
        ((1 * TRUE).tolist(), {"probabilities": SCORES.tolist()}, {"labels": TAGS}),
        (
            [";".join(x) for x in tagged(TRUE)],
            {"predictions": [" ".join(x) for x in tagged(SCORES >= 0.5)]},
            {"labels": TAGS},
        ),
    ],
)
def test_labels_in_one_cell_are_measured_saved_applied_and_confirmed(truth, model, options):
    ((argument, cells),) = model.items()
    path = written(
        "\n".join(json.dumps({"y": y, "m": m}) for y, m in zip(truth, cells, strict=True))
    )
    options = options | ({} if argument == "predictions" else {"threshold": 0.5})
    right = evaluate(PLAIN, truth=TAGS, scores="p_", threshold=0.5).models["p_"].metrics["f1"]

    result = evaluate(path, truth="y", **{argument: "m"}, **options)
    result.decision.save("d.json")

    assert (result.labels, result.models["m"].metrics["f1"]) == (tuple(TAGS), right)
    assert evaluate(path, decision="d.json").models["m"].metrics["f1"] == right
    assert (result.decision.predict(path) == (SCORES >= 0.5)).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w"},
        {"frequency": "w"},
        {"clusters": "c"},
        {"interval": "bootstrap"},
        {"threshold": None},
    ],
    ids=str,
)
def test_each_label_is_measured_where_it_is_known(options):
    table = (
        pd.DataFrame(PLAIN).astype(float).assign(w=1 + np.arange(200) % 3, c=np.arange(200) // 4)
    )
    table[TAGS] = table[TAGS].mask(np.random.default_rng(1).random((200, 3)) < 0.3)
    options = {
        "threshold": 0.5,
        "metrics": ["roc_auc", "average_precision", "f1", "specificity"],
    } | options

    with warned("measured on the rows where it is known"):
        result = evaluate(table, truth=TAGS, scores="p_", missing="drop", **options)

    model = result.models["p_"]
    for tag in TAGS:
        with quiet():
            alone = evaluate(table.dropna(subset=tag), truth=tag, scores=f"p_{tag}", **options)
        for name, own in alone.models[f"p_{tag}"].metrics.items():
            assert model.classes[tag][name].value == close(own.value)
            assert model.classes[tag][name].se == pytest.approx(own.se, 0.12)
    for name in options["metrics"]:
        own = [model.classes[tag][name] for tag in TAGS]
        assert model.metrics[name].value == close(np.mean([each.value for each in own]))
        assert model.metrics[name].se == pytest.approx(np.linalg.norm([x.se for x in own]) / 3, 0.3)
    errors = result.table("errors")
    assert not any(
        np.isnan(table[x][row]) for x, row in zip(errors["class"], errors["row"], strict=True)
    )


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), weights=st.sampled_from(["linear", "quadratic"]))
def test_weighted_kappas_are_scikit_learns_with_statsmodels_error(seed, weights):
    random, name = np.random.default_rng(seed), f"kappa_{weights}"
    true = np.arange(400) % 5
    said = np.clip(true + random.integers(-1, 3, 400), 0, 4)
    matrix = Confusion.from_labels(true, said)

    plain, drawn = (
        evaluate(truth=true, predictions={"m": said}, metrics=name, interval=x)
        .models["m"]
        .metrics[name]
        for x in ("auto", "bootstrap")
    )

    assert (
        matrix.metric(name) == close(plain.value) == cohen_kappa_score(true, said, weights=weights)
    )
    assert plain.se == pytest.approx(cohens_kappa(matrix.matrix, wt=weights).std_kappa, 0.002)
    assert drawn.se == pytest.approx(plain.se, 0.12)


def test_classes_that_are_words_need_an_order_for_a_weighted_kappa():
    with refused("order", "labels"):
        evaluate(truth=["low", "mid", "high"], predictions=["low"] * 3, metrics="kappa_linear")


def test_merged_cells_are_filled_and_a_formula_without_a_value_is_named():
    FRAME.sort_values("split").set_index(["split", "n"]).to_excel("a.xlsx")
    assert [each.value for each in evaluate("a.xlsx", **MODEL, by="split").slices] == [
        "Train",
        "test",
    ]

    book = openpyxl.Workbook()
    for row in (["y", "s"], [1, 0.9], [0, "=1/4"]):
        book.active.append(row)
    book.save("b.xlsx")
    with refused("formula with no stored value", "row 3"):
        evaluate("b.xlsx", **MODEL)


def test_ordered_categories_keep_their_order():
    dask = pytest.importorskip("dask.dataframe")
    frame = FRAME.assign(band=pd.qcut(FRAME.s, 3, ["low", "mid", "high"]))

    for data in written(frame.to_parquet()), dask.from_pandas(frame, 2):
        with quiet():
            assert [x.value for x in evaluate(data, **MODEL, by="band").slices] == [
                "low",
                "mid",
                "high",
            ]
        assert metrics(data, scores="band") == metrics(frame, scores="band").expected


@pytest.mark.parametrize(
    "cell", ["02JAN2025:10:30:00", "1735813800", "1735813800000", "1735813800.5", "202501", "2025"]
)
def test_more_spellings_of_a_date(cell):
    with quiet():
        result = evaluate(written(f"y,s,t\n1,1,{cell}\n0,0,{cell}\n"), **MODEL, by="t:month")

    assert result.slices[0].value == "2025-01"


def test_under_wrong_another_case_and_an_absent_row_are_named():
    rows = {"id": [1, 2, 3, 1, 2], "m": list("aaabb"), "y": ["tech", "law", "art", "tech", "law"]}
    rows["said"] = ["Tech", "law", "art", "tech", "law"]
    options = {
        "truth": "y",
        "predictions": "said",
        "id": "id",
        "model_column": "m",
        "missing": "wrong",
    }

    with warned("recode={'Tech': 'tech'}", "'b' is absent for 1 of the ids"):
        result = evaluate(rows, **options, metrics="accuracy")

    assert [model.metrics["accuracy"].value for model in result.models.values()] == close(
        [2 / 3] * 2
    )


def test_a_recoded_score_is_recoded_when_applied():
    frame = FRAME.assign(s=(FRAME.s.rank() / 301).mask(FRAME.n < 9, -99))
    with quiet():
        decision = evaluate(frame, **MODEL, recode={"s": {-99: None}}, missing="drop").decision

    with refused("missing value"):
        decision.predict(frame)
    with refused("code for missing"):
        decision.predict(frame.replace(-99, 999))


def test_a_long_cell_leaves_the_csv_modules_limit_alone():
    before = csv.field_size_limit()
    Path("a.csv").write_text(f"y,s,text\n1,0.9,{'x' * 200_000}\n0,0.1,\n")

    with quiet():
        assert evaluate("a.csv", **MODEL).rows == 2
    assert csv.field_size_limit() == before == 131_072


def test_whole_rows_are_not_judged_where_some_labels_are_unknown():
    table = pd.DataFrame(PLAIN).astype(float)
    table.loc[::3, "law"] = None
    options = {"truth": TAGS, "scores": "p_", "missing": "drop"}

    with quiet():
        assert "subset_accuracy" not in evaluate(table, **options).models["p_"].metrics
    with refused("needs every label"):
        evaluate(table, **options, metrics="subset_accuracy")


def test_a_condition_counts_the_rows_that_have_no_value():
    frame = FRAME.assign(n=FRAME.n.mask(FRAME.n < 7), day=FRAME.day.mask(FRAME.n < 9))

    with warned("'n<200' leaves out.*: 7 of", "'day<2026-10' leaves out.*: 9 of"):
        evaluate(frame, **MODEL, where=["n<200", "day<2026-10"])


def test_a_cursor_that_was_read_before_says_so():
    cursor = in_sqlite(FRAME)
    cursor.fetchall()

    with refused("execute it again"):
        evaluate(cursor, **MODEL)


def test_a_declared_class_may_be_called_none():
    grades = ["none", "mild", "severe"]

    assert not evaluate(truth=grades * 9, predictions=grades * 9, labels=grades).warnings


def test_a_code_for_missing_is_told_from_a_markers_real_values():
    marker = np.append(FRAME.s[1:].abs() * 10, 999)

    with refused("999", "code for missing"):
        evaluate(FRAME.assign(s=marker), **MODEL)
    with quiet():
        assert evaluate(FRAME.assign(s=np.append(marker[:-1] * 20, 999)), **MODEL).rows == 300
