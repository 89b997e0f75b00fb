"""What cutline.evaluate reports, and how its arguments combine."""

import json
from math import inf, isnan, nan, sqrt

import numpy as np
import pandas as pd
import pytest
from helpers import MODELS, assert_mentions, close, counts, quiet, refused, values, warned

from cutline import Confusion, Ranking, evaluate

DATA = MODELS | {"guess": [1, 1, 1, 0, 0, 1, 0, 0, 0, 0]}
COUNT_DEFAULTS = {"precision", "recall", "specificity", "f1", "mcc", "accuracy"}
PETS = {
    "y": ["cat", "cat", "dog", "dog", "fox"],
    "guess": ["cat", "dog", "dog", "dog", "fox"],
    "p_fox": [0.1, 0.1, 0.1, 0.2, 0.6],
    "p_cat": [0.7, 0.4, 0.1, 0.2, 0.2],
    "p_dog": [0.2, 0.5, 0.8, 0.6, 0.2],
}


def run(scores=None, **arguments):
    return evaluate(DATA, truth="y", scores=scores, **arguments)


def from_text(tmp_path, text, name="data.csv", **arguments):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return evaluate(path, **{"truth": "y", "scores": "s"} | arguments)


def test_predicted_labels_give_counts_and_f_scores_but_no_curve():
    result = run(predictions="guess", metrics=["f1", "f2", "fowlkes_mallows"])
    model = result.models["guess"]
    assert counts(model.counts) == (3, 1, 2, 4)
    assert values(model) == close({"f1": 2 / 3, "f2": 5 / 8, "fowlkes_mallows": sqrt(0.45)})
    assert (model.threshold, model.at_half) == (None, None)
    assert not {"threshold", "at_half", "cells"} & set(result.to_dict()["models"]["guess"])


def test_the_default_metrics_are_those_that_apply():
    models = run("good", predictions="guess").models
    assert set(models["guess"].metrics) == COUNT_DEFAULTS
    assert set(models["good"].metrics) == COUNT_DEFAULTS | {"roc_auc", "average_precision"}


@pytest.mark.parametrize(("kind", "name"), [("predictions", "guess"), ("probabilities", "p_")])
def test_many_classes_give_cells_classes_and_a_macro_average(kind, name):
    result = evaluate(PETS, truth="y", **{kind: name})
    model = result.models[name]
    cells = [["cat", "cat", 1], ["cat", "dog", 1], ["dog", "dog", 2], ["fox", "fox", 1]]
    assert result.to_dict()["models"][name]["cells"] == cells
    assert {c: m["f1"].value for c, m in model.classes.items()} == close(
        {"cat": 2 / 3, "dog": 0.8, "fox": 1}
    )
    assert values(model)["f1"] == close(37 / 45)
    assert (model.counts, result.positive) == (None, None)
    assert_mentions(str(result), "cat", "dog", "fox")


def test_probabilities_may_be_arrays_by_label():
    arrays = {label: PETS[f"p_{label}"] for label in ("dog", "fox", "cat")}
    model = evaluate(truth=PETS["y"], probabilities={"m": arrays}).models["m"]
    assert values(model) == values(evaluate(PETS, truth="y", probabilities="p_").models["p_"])


def test_a_class_without_a_probability_column_is_refused():
    with refused("fox"):
        evaluate(PETS, truth="y", probabilities={"m": {"cat": "p_cat", "dog": "p_dog"}})


def test_the_f1_gradient_says_what_holds_f1_back():
    result = run(predictions="guess")
    gradient, p, r = result.models["guess"].f1_gradient, 0.75, 0.6
    assert gradient.precision == close(2 * r**2 / (p + r) ** 2)
    assert gradient.recall == close(2 * p**2 / (p + r) ** 2)
    assert_mentions(
        result.summary(full=True), r"recall\s+holds|(held\s+back|limited)\s+by[^.]*?recall"
    )


def test_the_threshold_table_has_every_score_highest_first():
    table = evaluate(truth=[1, 0, 1, 0], scores={"m": [0.5, 0.5, 0.9, 0.1]}).table("thresholds")
    expected = {
        "threshold": [inf, 0.9, 0.5, 0.1],
        "tp": [0, 1, 2, 2],
        "fp": [0, 0, 1, 2],
        "fn": [2, 1, 0, 0],
        "tn": [2, 2, 1, 0],
        "fpr": [0, 0, 0.5, 1],
        "recall": [0, 0.5, 1, 1],
        "precision": [nan, 1, 2 / 3, 0.5],
        "f1": [0, 2 / 3, 0.8, 2 / 3],
        "specificity": [1, 1, 0.5, 0],
        "npv": [0.5, 2 / 3, 1, nan],
        "lr_pos": [nan, inf, 2, 1],
        "lr_neg": [1, 0.5, 0, nan],
    }
    assert list(table) == ["model", *expected]
    assert list(table["model"]) == ["m"] * 4
    for name, column in expected.items():
        assert list(table[name]) == close(column), name


@pytest.mark.parametrize(
    ("grid", "thresholds", "tp"),
    [
        (0.1, [k / 10 for k in range(10, 0, -1)], [0, 0, 0, 1, 1, 1, 1, 2, 2, 2]),
        ([0.3, 0.75], [0.75, 0.3], [0, 2]),
    ],
)
def test_a_grid_uses_exact_decimals(grid, thresholds, tp):
    table = evaluate(truth=[1, 1, 0], scores={"m": [0.7, 0.3, 0.2]}).table("thresholds", grid=grid)
    assert (list(table["threshold"]), list(table["tp"])) == (thresholds, tp)


@pytest.mark.parametrize("name", ["metrics", "comparisons", "thresholds"])
def test_a_table_is_a_dict_of_columns(name):
    assert len(pd.DataFrame(run(["good", "weak"]).table(name))) > 0


def test_the_default_threshold_has_the_best_f1_and_half_is_shown_beside_it():
    result = run("good")
    model = result.models["good"]
    assert (model.threshold.value, model.threshold.source) == (5 / 11, "chosen")
    assert counts(model.counts) == (5, 1, 0, 4)
    assert model.at_half["f1"] == close(0.8)
    assert_mentions(result.summary(full=True), r"threshold +0\.4\b", r"\b0\.5\b")


def test_half_is_not_shown_for_scores_that_are_not_probabilities():
    assert evaluate(truth=[0, 1], scores={"m": [-2.0, 3.0]}).models["m"].at_half is None


def test_chosen_thresholds_can_be_confirmed_as_given_ones():
    chosen = run(["good", "weak"])
    for name, model in run(["good", "weak"], threshold=chosen.thresholds).models.items():
        assert model.threshold.source == "given"
        assert counts(model.counts) == counts(chosen.models[name].counts)


def test_a_model_left_out_of_the_thresholds_gets_its_best_f1():
    result = run(["good", "weak"], threshold={"weak": 0.5})
    assert dict(result.thresholds) == {"good": 5 / 11, "weak": 0.5}


@pytest.mark.parametrize(
    ("arguments", "cells"),
    [
        ({"optimize": "precision", "require": "recall>=0.99"}, (5, 5, 0, 0)),
        ({"optimize": "recall", "require": ["fpr<=0.2", "precision >= 0.5"]}, (4, 0, 1, 5)),
        ({"optimize": "precision", "require": "recall>=0.8"}, (4, 0, 1, 5)),
        ({"optimize": "cost", "cost_fp": 1, "cost_fn": 10}, (5, 5, 0, 0)),
        ({"optimize": "cost", "cost_fp": 10, "cost_fn": 1}, (4, 0, 1, 5)),
    ],
)
def test_requirements_and_costs_move_the_threshold(arguments, cells):
    with quiet():
        assert counts(run("sharp", **arguments).models["sharp"].counts) == cells


def test_an_infeasible_model_has_no_threshold_and_is_never_best():
    with quiet():
        result = run(["sharp", "weak"], require=["recall>=1", "fpr<=0.4"], rank_by="roc_auc")
    assert result.verdict.best == "weak"
    sharp = result.to_dict()["models"]["sharp"]
    assert sharp["threshold"]["source"] == "infeasible"
    assert "value" not in sharp["threshold"]
    assert "counts" not in sharp


def test_no_model_is_best_when_all_are_infeasible():
    with quiet():
        result = run(["sharp", "weak"], require=["recall>=1", "fpr<=0"])
    assert result.to_dict()["verdict"]["best"] is None
    assert_mentions(str(result), "recall")


@pytest.mark.parametrize(
    ("arguments", "metric", "best"),
    [
        ({}, "roc_auc", "sharp"),
        ({"predictions": "guess"}, "f1", "sharp"),
        ({"require": "recall>=1"}, "f1", "weak"),
        ({"optimize": "npv"}, "npv", "weak"),
        ({"rank_by": "recall"}, "recall", "weak"),
        ({"rank_by": "fnr"}, "fnr", "weak"),
    ],
)
def test_the_ranking_metric_follows_the_arguments(arguments, metric, best):
    with quiet():
        result = run(["weak", "sharp"], **arguments)
    assert (result.verdict.metric, result.verdict.best) == (metric, best)
    assert best in str(result).strip().splitlines()[0]


def test_metrics_named_anywhere_are_reported():
    model = run("good", metrics="ks", rank_by="brier", optimize="f2", require="npv>=0.5")
    assert set(model.models["good"].metrics) == {"ks", "brier", "f2", "npv"}


@pytest.mark.parametrize(("scores", "side"), [(["good", "weak"], "a"), (["weak", "good"], "b")])
def test_an_enclosing_curve_is_named(scores, side):
    result = run(scores)
    assert (result.comparisons[0].dominance, result.verdict.best) == (side, "good")
    assert_mentions(result.summary(full=True), "enclose")


def test_crossing_curves_say_where_each_leads_and_go_by_area():
    result = run(["weak", "sharp"])
    (comparison,) = result.comparisons
    assert (comparison.dominance, list(comparison.crossings)) == ("cross", close([0.4]))
    assert comparison.differences["roc_auc"].value == close(-0.2)
    assert result.verdict.best == "sharp"
    assert_mentions(result.summary(full=True), "cross", r"0\.40*\b|\b40(\.0)?%")


def test_many_crossings_are_told_briefly():
    # Each block of four rows is ranked PNNP by one model and NPPN by the other.
    y, a = np.tile([1, 0, 0, 1], 200), -np.arange(800.0)
    result = evaluate(truth=y, scores={"a": a, "b": a.reshape(-1, 2)[:, ::-1].ravel()})
    assert len(result.comparisons[0].crossings) == 399
    assert len(result.verdict.text) < 1000
    assert len(str(result).splitlines()) < 60


@pytest.mark.parametrize(("other", "said"), [([1] * 8 + [0] * 4, True), ([1] * 4 + [0] * 8, False)])
def test_equal_f1_from_opposite_precision_and_recall_is_pointed_out(other, said):
    predictions = {"careful": [1, 1] + [0] * 10, "other": other}
    result = evaluate(truth=[1] * 4 + [0] * 8, predictions=predictions)
    assert ("cannot choose" in " ".join(str(result).split())) is said


def test_prevalence_moves_precision_but_not_auc_or_the_counts():
    seen, rare = (run("good", threshold=0.5, prevalence=p) for p in (None, 0.1))
    assert (rare.prevalence, rare.assumed_prevalence, seen.assumed_prevalence) == (0.5, 0.1, None)
    assert counts(rare.models["good"].counts) == counts(seen.models["good"].counts)
    expected = {
        "roc_auc": 0.96,
        "recall": 0.8,
        "precision": 4 / 13,
        "f1": 4 / 9,
        "average_precision": 0.8 + 0.2 * 5 / 14,
    }
    assert {name: values(rare.models["good"])[name] for name in expected} == close(expected)


def test_prevalence_moves_the_best_threshold():
    assert run("good", prevalence=0.1).thresholds["good"] == 7 / 11


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "ks", "brier", "log_loss"])
def test_prevalence_equals_weighting_the_classes(name):
    y, s = DATA["y"], DATA["weak"]
    weighted = Ranking.from_scores(y, s, weights=[1] * 5 + [9] * 5)
    assert Ranking.from_scores(y, s).metric(name, prevalence=0.1) == close(weighted.metric(name))
    c = Confusion.from_counts(tp=3, fp=2, fn=2, tn=3)
    assert c.metric("mcc", prevalence=0.1) == close(weighted.at(0.5).metric("mcc"))


def test_json_is_strict_about_undefined_and_infinite_values():
    with warned("precision"):
        result = run(["good", "weak"], threshold={"good": inf, "weak": -inf})
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (document["schema"], document["rows"], document["labels"]) == (1, 10, [0, 1])
    assert isnan(values(result.models["good"])["precision"])
    assert document["models"]["good"]["metrics"]["precision"]["value"] is None
    thresholds = [model["threshold"]["value"] for model in document["models"].values()]
    assert thresholds == ["Infinity", "-Infinity"]
    assert_mentions(" ".join(result.warnings), "precision", "good")
    assert document["warnings"] == list(result.warnings)


def test_flagging_nothing_is_not_offered_when_a_score_is_infinite():
    with quiet():
        result = evaluate(truth=[0, 0, 1], scores={"m": [inf, 2, 1]}, optimize="specificity")
    assert counts(result.models["m"].counts) == (0, 1, 1, 1)
    assert list(result.table("thresholds")["threshold"]) == [inf, 2, 1]


def test_a_result_is_immutable():
    result = run("good")
    with pytest.raises(AttributeError):
        result.models["good"].metrics["f1"].value = 0
    with pytest.raises(TypeError):
        result.models["other"] = None


def test_dropping_removes_a_row_for_every_model_and_says_so():
    data = {"y": [1, 0, None, 1, 0], "a": [0.9, 0.1, 0.5, 0.2, 0.3], "b": [0.8, 0.2, 0.5, nan, 0.4]}
    with refused("position 2"):
        evaluate(data, truth="y", scores="a")
    with quiet():
        result = evaluate(data, truth="y", scores=["a", "b"], missing="drop")
    assert (result.rows, result.dropped, values(result.models["a"])["roc_auc"]) == (3, 2, 1)
    assert_mentions(str(result), "dropped")


@pytest.mark.parametrize(
    ("arguments", "patterns"),
    [
        ({"scores": "shrap"}, ["shrap", "sharp"]),
        ({"scores": None}, ["scores"]),
        ({"metrics": "precsion"}, ["precsion", "precision"]),
        ({"optimize": "roc_auc"}, ["roc_auc"]),
        ({"require": "recall=0.9"}, [">="]),
        ({"require": "recal>=0.9"}, ["recall"]),
        ({"threshold": 0.5, "optimize": "f1"}, ["threshold", "optimize"]),
        ({"threshold": 0.5, "require": "recall>=0.9"}, ["threshold", "require"]),
        ({"threshold": {"god": 0.5}}, ["god", "good"]),
        ({"threshold": nan}, ["threshold"]),
        ({"prevalence": 0}, ["prevalence"]),
        ({"prevalence": 1}, ["prevalence"]),
        ({"positive": 2}, ["2", "positive"]),
        ({"missing": "skip"}, ["drop"]),
        ({"frequency": "weak"}, ["frequency"]),
        ({"optimize": "cost", "cost_fp": -1, "cost_fn": 1}, ["cost_fp"]),
        ({"predictions": "guess", "rank_by": "roc_auc"}, ["roc_auc", "guess"]),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, patterns):
    with refused(*patterns):
        run(**{"scores": "good"} | arguments)


def test_binary_arguments_are_refused_for_many_classes():
    with refused("prevalence"):
        evaluate(PETS, truth="y", predictions="guess", prevalence=0.1)
    with refused("cat", "dog", "fox"):
        evaluate(PETS, truth="y", scores="p_cat", positive="cat")


def test_no_rows_are_refused():
    with refused("rows|empty"):
        evaluate(truth=[], scores={"m": []})


def test_a_late_fraction_in_a_column_of_integers_is_kept(tmp_path):
    result = from_text(tmp_path, "y,s\n" + "0,0\n1,2\n" * 15_000 + "1,0.73\n")
    assert result.thresholds["s"] == 0.73


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("#1", "#2"), ("NA", "EU"), ("é", "猫")])
def test_text_labels_in_a_file_stay_text(tmp_path, yes, no):
    result = from_text(tmp_path, f"y,s\n{yes},0.9\n{no},0.2\n", positive=yes)
    assert (result.rows, set(result.labels), result.positive) == (2, {yes, no}, yes)


@pytest.mark.parametrize("name", ["p[1].csv", "p*.csv", "it's.csv", "y=0/p.csv"])
def test_a_path_is_taken_literally(tmp_path, name):
    (tmp_path / "p1.csv").write_text("y,s\n1,0.1\n0,0.8\n")
    result = from_text(tmp_path, "y,s\n1,0.9\n0,0.2\n", name)
    assert (result.rows, values(result.models["s"])["roc_auc"]) == (2, 1)


def test_integer_scores_in_a_file_are_not_rounded(tmp_path):
    assert from_text(tmp_path, f"y,s\n0,{2**53}\n1,{2**53 + 1}\n").thresholds["s"] == 2**53 + 1


@pytest.mark.parametrize("row", ["0,", ",0.5", "0,high", "0,nan"])
def test_a_bad_cell_in_a_file_is_refused_with_its_place(tmp_path, row):
    with refused("row 3|line 4"):
        from_text(tmp_path, f"y,s\n1,0.9\n0,0.2\n{row}\n1,0.7\n")
