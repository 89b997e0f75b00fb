"""Saying what the columns are: each form gives what the plain table of the same rows gives."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_mentions, close, counts, findings, refused, values, warned
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer

from cutline import evaluate, gate

SCORES = {"roc_auc": 0.8993, "average_precision": 0.8883}
LABELS = {"f1": 0.8182, "accuracy": 0.8333}
THREE = {"roc_auc": 0.9375, "f1": 0.7897, "accuracy": 0.7917}
TREES = ["ash", "elm", "oak"]
quiet = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


def only(result):
    (model,) = result.models.values()
    return model


def rows(size=120, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, size)
    a, b = (1 / (1 + np.exp(0.6 - random.normal(k * y))) for k in (1.5, 1))
    return pd.DataFrame({"id": np.arange(size), "y": y, "a": a.round(3), "b": b.round(3)})


def long(wide):
    stacked = wide.melt(["id", "y"], var_name="model", value_name="p")
    return stacked.sample(frac=1, random_state=0).reset_index(drop=True)


LONG = {"truth": "y", "id": "id", "model_column": "model"}
CONFIDENCE = {"scores": "prediction_score", "probability_of": "prediction_score=prediction_label"}
NESTED = {"truth": "gold", "positive": "POSITIVE"}
SAVED = [
    ("pycaret.csv", {"truth": "churn", **CONFIDENCE}, SCORES),
    (
        "label-names.jsonl",
        {"truth": "gold", "predictions": "label", "recode": ["LABEL_0=0", "LABEL_1=1"]},
        LABELS,
    ),
    (
        "outliers.csv",
        {"truth": "fault", "predictions": "flag", "recode": ["flag:1=0", "flag:-1=1"]},
        LABELS,
    ),
    (
        "outliers.csv",
        {"truth": "fault", "predictions": "flag", "recode": {"flag": {1: 0, -1: 1}}},
        LABELS,
    ),
    (
        "ignored-rows.csv",
        {"truth": "label", "predictions": "pred", "recode": "-100=", "missing": "drop"},
        {"accuracy": 0.75},
    ),
    ("list-in-cell.csv", {"truth": "label", "scores": "probs[1]"}, SCORES),
    ("nested.jsonl", {**NESTED, "scores": "scores.POSITIVE"}, SCORES),
    ("nested.jsonl", {**NESTED, "predictions": "output.label"}, LABELS),
    (
        "nested.jsonl",
        {**NESTED, "scores": "output.score", "probability_of": {"output.score": "output.label"}},
        SCORES,
    ),
    ("nested.jsonl", {**NESTED, "probabilities": "scores"}, SCORES),
    ("list-three-classes.jsonl", {"truth": "label", "probabilities": "probs"}, THREE),
    ("tidymodels-three-classes.csv", {"truth": "species", "probabilities": ".pred_"}, THREE),
    ("brackets.csv", {"truth": "actual", "probabilities": "probability({label})"}, THREE),
    (
        "coded-truth.csv",
        {"truth": "y_true", "probabilities": "prob_", "recode": ["0=ash", "1=elm", "2=oak"]},
        THREE,
    ),
    (
        "coded-truth.csv",
        {"truth": "y_true", "probabilities": "prob_", "recode": {"ash": 0, "elm": 1, "oak": 2}},
        THREE,
    ),
]


@quiet
@pytest.mark.parametrize("how", ["file", "frame", "bins"])
@pytest.mark.parametrize(("name", "options", "right"), SAVED)
def test_what_tools_save_gives_the_right_values(saved, name, options, right, how):
    data = saved / name
    if how == "frame":
        data = pd.read_json(data, lines=True) if name.endswith("l") else pd.read_csv(data)

    found = values(only(evaluate(data, **options, bins=1000 if how == "bins" else None)))

    assert {name: found[name] for name in right} == pytest.approx(right, abs=5e-5)


@pytest.mark.parametrize("bins", [None, 100])
def test_likely_miscodings_are_warned_of(saved, bins):
    with warned("prediction_label.*probability_of"):
        evaluate(saved / "pycaret.csv", truth="churn", scores="prediction_score", bins=bins)
    with warned("'output.label'.*probability_of"):
        evaluate(saved / "nested.jsonl", **NESTED, scores="output.score", bins=bins)
    with warned("never gives 0.*true 0 and 1.*recode"):
        flag = {"predictions": "flag", "candidate": "flag", "require": "accuracy>=0.5"}
        gate(saved / "outliers.csv", truth="fault", **flag, bins=bins)
    with warned("-100.*recode"):
        evaluate(saved / "ignored-rows.csv", truth="label", predictions="pred", bins=bins)
    with refused("LABEL_0.*'0' and '1'.*recode"):
        evaluate(saved / "label-names.jsonl", truth="gold", predictions="label", bins=bins)


def test_high_scores_with_no_predicted_labels_beside_them_are_not_doubted():
    assert evaluate(rows().assign(a=lambda d: 0.5 + d.a / 2), truth="y", scores="a").warnings == ()


def test_classes_that_are_coded_differently_from_their_probabilities_are_refused(saved):
    with refused("'ash', 'elm' and 'oak'.*0, 1 and 2.*recode"):
        evaluate(saved / "coded-truth.csv", truth="y_true", probabilities="prob_")
    with refused("0, 1 and 2.*'ash'.*labels, in the order"):
        evaluate(truth=TREES, probabilities=np.eye(3))
    with refused("0 and 1.*1 and 2.*labels, in the order"):
        evaluate(truth=[1, 2], probabilities=np.eye(2), positive=2)
    with refused("in the order 'oak', 'elm' and 'ash'"):
        recode = dict(enumerate(TREES[::-1]))
        evaluate(truth=[0, 1, 2], probabilities=np.eye(3), recode=recode, labels=TREES)
    with refused("3 probabilities.*2 classes"):
        evaluate(truth=TREES, probabilities=np.eye(3), labels=TREES[:2])
    with refused("'oak', which is not among", "position 2"):
        evaluate(truth=TREES, predictions=TREES, labels=["ash", "elm", "fir"])


@quiet
@pytest.mark.parametrize(
    "write",
    [
        lambda p: p,
        lambda p: list(p),
        lambda p: pd.Series(p.tolist()),
        lambda p: pl.Series(p),
        lambda p: pa.array(p.tolist()),
        lambda p: [json.dumps(each) for each in p.tolist()],
        lambda p: [str(each) for each in p],
        lambda p: [str(list(each)) for each in p],
        lambda p: [f"tensor({each})" for each in p.tolist()],
        lambda p: [{"type": 0, "size": 3, "indices": [0, 1, 2], "values": v} for v in p.tolist()],
    ],
)
def test_a_list_column_holds_the_classes_in_the_order_given(write):
    random, order = np.random.default_rng(0), ["oak", "ash", "elm"]
    y, p = random.choice(order, 60), random.multinomial(100, [0.3, 0.3, 0.4], 60) / 100
    data = {"y": y, "oak": y == "oak", "p": write(p)}

    found = evaluate(data, truth="y", probabilities="p", labels=order)
    one = evaluate(data, truth="oak", scores="p[0]")

    assert found.labels == tuple(order)
    assert values(only(found))["roc_auc"] == close(
        peer.roc_auc_score(y, p[:, [1, 2, 0]], multi_class="ovr")
    )
    assert values(only(one))["roc_auc"] == close(peer.roc_auc_score(y == "oak", p[:, 0]))


@quiet
def test_an_answer_that_is_not_json_lacks_the_part():
    data = {"y": ["a", "b", "b"], "o": ['{"label": "a"}', "Sorry", '{"label": "b']}

    found = evaluate(data, truth="y", positive="a", predictions="o.label", missing="wrong")

    assert counts(only(found).counts) == (1, 2, 0, 0)


@quiet
@pytest.mark.parametrize(
    ("data", "given"),
    [
        ({"y": [0, 1], "a": [1, 0]}, {"probabilities": {"m": {0: "a"}}, "positive": 0}),
        ({"y": list("012")}, {"probabilities": {"m": dict(enumerate(np.eye(3)))}}),
        ({"y": list("01x"), "p_0": [1, 0, 0], "p_1": [0, 1, 0], "p_x": [0, 0, 1]}, {}),
        ({"y": [0, 1], "p*0": [1, 0], "p*1": [0, 1]}, {"probabilities": "p*"}),
        ({"y": [0, 1], "s": [0.6, 0.9], "labels": 2}, {"probabilities": None, "scores": "s"}),
        ({"y": [0, 1], "p_0": [1, 0], "p_1": [0, 1], "p_label": [0, 1]}, {}),
    ],
)
def test_unusual_but_clear_probabilities_are_taken(data, given):
    result = evaluate(data, truth="y", **{"probabilities": "p_"} | given)

    assert values(only(result))["roc_auc"] == 1


def test_bad_parts_are_refused_with_their_place():
    data = {"y": [0, 1], "p": [[0.1, 0.9], [0.2]], "o": [{"cat": 0.1}, {"cat": 0.2}], "n": [1, 2]}

    with refused(r"'p\[1\]' has a missing value at position 1"):
        evaluate(data, truth="y", scores="p[1]")
    with refused("position 1.*one for each class"):
        evaluate(data, truth="y", probabilities="p")
    with refused("no cell with a part 'cut'.*'cat'"):
        evaluate(data, truth="y", scores="o.cut")
    with refused("no cell with a part 0. It holds 1"):
        evaluate(data, truth="y", scores="n[0]")


@quiet
def test_patterns_name_models_and_a_column_of_that_very_name_wins():
    data = rows().rename(columns={"a": "gpt-a", "b": "gpt-b", "y": "gpt-truth"})
    seeds = {f"seed{k}_{c}": np.eye(3)[j] for k in (1, 2) for j, c in enumerate(["a_1", "b", "c"])}

    assert list(evaluate(data, truth="gpt-truth", scores="GPT*").models) == ["gpt-a", "gpt-b"]
    assert list(evaluate(data.assign(**{"gpt*": 1}), truth="gpt-truth", scores="gpt*").models) == [
        "gpt*"
    ]
    found = evaluate(seeds | {"y": ["a_1", "b", "c"]}, truth="y", probabilities="seed*_{label}")
    assert {n: values(m)["accuracy"] for n, m in found.models.items()} == {"seed1_": 1, "seed2_": 1}
    with refused("no column like 'llama\\*'"):
        evaluate(data, truth="gpt-truth", scores="llama*")


@quiet
def test_recode_renames_all_at_once_and_merges_probabilities():
    data = {"y": ["<=50K", ">50K", "a:b"], "p": [">50K", "<=50K", "a:b"]}
    swapped = evaluate(
        data, truth="y", predictions="p", recode=["p:<=50K=>50K", "p:>50K=<=50K", "a:b=c"]
    )
    p = np.array([[0.5, 0.3, 0.2], [0.1, 0.4, 0.5], [0.4, 0.3, 0.3]])
    merged = evaluate(truth=[0, 1, 2], probabilities=p, recode={2: 1})

    assert (swapped.labels, values(only(swapped))["accuracy"]) == (("<=50K", ">50K", "c"), 1)
    assert only(merged).threshold.value == close(0.6)
    with refused("'q', which is no column"):
        evaluate(data, truth="y", predictions="p", recode={"q": {"a": "b"}})
    with refused("renames 'a' twice"):
        evaluate(data, truth="y", predictions="p", recode=["a=b", "a=c"])


@quiet
@pytest.mark.parametrize("bins", [None, 50])
def test_the_probability_of_the_predicted_class_gives_the_plain_scores_result(bins):
    data = rows(2000).assign(
        said=lambda d: d.a >= 0.5, sure=lambda d: np.maximum(d.a, 1 - d.a).round(3)
    )

    found = evaluate(data, truth="y", scores={"a": "sure"}, probability_of={"a": "said"}, bins=bins)

    assert found.models == evaluate(data, truth="y", scores="a", bins=bins).models


@quiet
@pytest.mark.parametrize("bins", [None, 1000])
def test_long_format_is_the_wide_table(tmp_path, bins):
    long(wide := rows()).to_csv(path := tmp_path / "long.csv", index=False)
    plain = findings(evaluate(wide, truth="y", scores=["a", "b"], bins=bins))
    margins = {"candidate": "a", "baseline": "b", "margins": {"roc_auc": 0.01}, "bins": bins}

    for data in (path, long(wide), pl.from_pandas(long(wide))):
        assert findings(evaluate(data, **LONG, scores="p", bins=bins)) == plain
        assert gate(data, **LONG, scores="p", **margins) == gate(wide, truth="y", **margins)


@quiet
def test_saved_long_and_unkeyed_files_give_the_right_values(saved):
    stacked = evaluate(saved / "long.csv", **LONG | {"truth": "y_true"}, scores="y_prob")
    paths = [saved / "forest.csv", saved / "linear.csv"]
    paired = evaluate(paths, truth="target", scores="*:prediction", pair_by_order=True)

    found = [values(m)["roc_auc"] for each in (stacked, paired) for m in each.models.values()]
    assert (stacked.rows, found) == (12, pytest.approx([0.8333, 0.75, 0.8993, 0.7917], abs=5e-5))


def test_files_that_are_not_the_same_rows_are_not_paired_by_order(tmp_path):
    data, paths = rows(), [tmp_path / "a.csv", tmp_path / "b.csv"]
    data[["y", "a"]].to_csv(paths[0], index=False)
    for other, cause in ((data[:-1], "120.*119"), (data[::-1], "'y', and they differ")):
        other[["y", "b"]].to_csv(paths[1], index=False)
        with refused(cause):
            evaluate(paths, truth="y", scores=["a", "b"], pair_by_order=True)


def test_long_format_says_which_pair_is_repeated_absent_or_at_odds():
    data = long(rows())
    seven = (data.id == 7) & (data.model == "b")

    with refused("repeats the id 7 for the model 'b'"):
        evaluate(pd.concat([data, data[seven]], ignore_index=True), **LONG, scores="p")
    with refused("'b' has no row for the id 7"):
        evaluate(data[~seven], **LONG, scores="p")
    with refused("'y' differs between the rows of the id 7"):
        evaluate(data.assign(y=data.y ^ seven), **LONG, scores="p")
    with warned("Dropped 1 of 120"):
        assert evaluate(data[~seven], **LONG, scores="p", missing="drop").rows == 119
    with warned("'b' is absent for 1 of the ids"):
        said = evaluate(data[~seven].assign(p=data.y), **LONG, predictions="p", missing="wrong")
    assert [values(each)["accuracy"] for each in said.models.values()] == close([1, 119 / 120])


@quiet
@pytest.mark.parametrize("bins", [None, 10])
def test_no_answer_is_the_mistake_that_the_row_allows(tmp_path, bins):
    (path := tmp_path / "a.csv").write_text(
        "y,p,w\n1,1,1\n1,,1\n0,I cannot say,2\n0,0.0,1\n1,2,3\n"
    )

    model = only(
        evaluate(path, truth="y", predictions="p", weights="w", missing="wrong", bins=bins)
    )

    assert (counts(model.counts), model.answered) == ((1, 2, 4, 1), close(0.25))
    with refused("'y'.* missing value"):
        evaluate({"y": [0, 1, None], "p": [0, 1, 1]}, truth="y", predictions="p", missing="wrong")
    with refused("share none"):
        evaluate(truth=[0, 1], predictions=["no", "yes"], missing="wrong")


@quiet
@given(st.integers(0, 10_000), st.sampled_from([None, 10]), st.sampled_from(["auto", "bootstrap"]))
def test_no_answer_among_many_classes_agrees_with_scikit_learn(seed, bins, interval):
    random = np.random.default_rng(seed)
    y = np.arange(90) % 3
    a, b = (np.where(random.random(90) < 0.6, y, random.integers(0, 5, 90)) for _ in range(2))
    names = ["accuracy", "mcc", "kappa", "f1", "precision_micro", "f1_micro", "recall_weighted"]
    options = {"missing": "wrong", "bins": bins, "interval": interval, "resamples": 50}

    result = evaluate(truth=y, predictions={"a": a, "b": b}, metrics=names, **options)

    a, known = np.minimum(a, 3), {"labels": [0, 1, 2]}
    assert result.labels == (0, 1, 2)
    assert list(values(result.models["a"]).values())[:7] == close(
        [
            peer.accuracy_score(y, a),
            peer.matthews_corrcoef(y, a),
            peer.cohen_kappa_score(y, a),
            peer.f1_score(y, a, average="macro", **known),
            peer.precision_score(y, a, average="micro", **known),
            peer.f1_score(y, a, average="micro", **known),
            peer.recall_score(y, a, average="weighted", **known),
        ]
    )


@pytest.mark.parametrize("bins", [None, 100])
def test_dropping_says_when_it_changes_who_is_evaluated(bins):
    data = rows(1000)
    chance = np.random.default_rng(1).random(1000) < 0.1

    def note(a, b):
        gaps = data.assign(a=data.a.mask(a), b=data.b.mask(b))
        with warned("Dropped"):
            return evaluate(gaps, truth="y", scores=["a", "b"], missing="drop", bins=bins).warnings[
                0
            ]

    assert "changes who" not in note(chance, chance)
    assert_mentions(note(chance, chance & False), "'a' alone caused", "missing='wrong'")
    assert_mentions(note(*[chance & (data.y == 1)] * 2), "class 1 is 100% of the dropped")


@quiet
def test_many_parts_of_a_files_lists_are_each_their_own(tmp_path):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(2, size=80), rng.random((80, 6))
    pd.DataFrame({"y": y, "s": scores.tolist()}).to_csv(path := tmp_path / "lists.csv", index=False)
    names = [f"s[{k}]" for k in range(6)]
    found = evaluate(path, truth="y", scores=names)
    apart = evaluate(truth=y, scores=dict(zip(names, scores.T, strict=True)))

    assert found.to_dict()["models"] == apart.to_dict()["models"]


def test_a_part_may_first_appear_after_many_rows():
    data = rows(1000)
    cells = [{"note": "pending"} if k < 300 else {"y": y} for k, y in enumerate(data.y)]

    with warned("Dropped 300"):
        late = evaluate({"o": cells, "a": data.a}, truth="o.y", scores="a", missing="drop")

    assert values(only(late)) == close(values(only(evaluate(data[300:], truth="y", scores="a"))))
