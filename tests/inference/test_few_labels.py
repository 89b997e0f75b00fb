"""Strata, judges and marked answers, against published formulas, peers and the hidden truth."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, leaves, quiet, refused, values, warned
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

from cutline import evaluate, gate

RATES = ["recall", "specificity", "precision", "npv"]


def pool(seed=0, rows=20_000, labels=400, right=0.9):
    random = np.random.default_rng(seed)
    full = 1 * (random.random(rows) < 0.3)
    table = {"full": full, "y": np.where(random.permutation(rows) < labels, full, np.nan)}
    table |= {name: expit(random.normal(1.8 * full - 1.2)) for name in "ab"}
    table |= {"judge": np.where(random.random(rows) < right, full, 1 - full)}
    return pd.DataFrame(
        table | {"site": random.integers(40, size=rows), "half": np.arange(rows) % 2}
    )


def width(estimate):
    return estimate.high - estimate.low


def verified():
    """Of 1,000 who test positive half are verified, and of 4,000 others a tenth."""
    return {"test": [1, 1, 1, 0, 0, 0], "y": [1, 0, None] * 2, "n": [300, 200, 500, 40, 360, 3600]}


def test_partial_verification_gives_begg_and_greenes_values_and_variance():
    result = evaluate(
        verified(), truth="y", predictions="test", frequency="n", strata="test", metrics=RATES
    )
    found = result.models["test"].metrics

    assert values(result.models["test"]) | {"f1": 0} == close(
        {"recall": 0.6, "specificity": 0.9, "precision": 0.6, "npv": 0.9, "f1": 0}
    )
    of_log_odds = 5000 / (1000 * 4000) + 200 / (300 * 500) + 360 / (40 * 400)
    assert found["recall"].se == pytest.approx(0.6 * 0.4 * of_log_odds**0.5, rel=2e-3)
    assert (result.rows, result.labelled) == (5000, 900)


def test_counts_and_rows_give_the_same_result():
    counted = pd.DataFrame(verified())
    rows = counted.loc[counted.index.repeat(counted.n)].reset_index(drop=True)
    options = {"truth": "y", "predictions": "test", "strata": "test", "preset": "diagnostic"}

    one, other = evaluate(counted, **options, frequency="n"), evaluate(rows, **options)

    assert leaves(one.to_dict()["models"]) == pytest.approx(leaves(other.to_dict()["models"]))


@pytest.mark.parametrize(
    ("clusters", "errors", "accuracy"),
    [
        (
            None,
            [0.0630837473230, 0.0647252097386, 0.0496290457731],
            [0.62928661743, 0.833358406988],
        ),
        ("c", [0.0385064584774, 0.0353237887027, 0.0273510717841], [0.678935185798, 0.80057522713]),
    ],
)
def test_weights_with_strata_agree_with_the_survey_package(clusters, errors, accuracy):
    """From svyratio and svyciprop, on svydesign(ids, strata = ~s, weights = ~w)."""
    k = np.arange(120)
    rows = {"s": k % 3, "c": k % 24, "y": k * 7 % 10 < 3 + k % 3 * 2}
    rows |= {
        "p": (k * 7 + k // 9 % 3) % 10 < 4 + k % 3,
        "w": np.take([1, 4, 9], k % 3) * (1 + k % 4 / 4),
    }
    options = {
        "truth": "y",
        "predictions": "p",
        "strata": "s",
        "weights": "w",
        "clusters": clusters,
    }

    with quiet():
        usual, standard = (
            evaluate(rows, **options, interval=x).models["p"].metrics for x in ("auto", "standard")
        )

    assert [usual[name].se for name in ("recall", "precision", "f1")] == pytest.approx(errors, 1e-6)
    assert [standard["accuracy"].low, standard["accuracy"].high] == pytest.approx(accuracy, 1e-6)


@pytest.mark.parametrize("right", [0.9, 0.97])
def test_accuracy_is_as_sharp_as_prediction_powered_inference(right):
    from ppi_py import ppi_mean_ci

    ratios = []
    for seed in range(15):
        rows = pool(seed, right=right)
        known, said = rows.y.notna(), rows.a >= 0.5
        marked, judged = ((said == rows[name]).to_numpy(float) for name in ("full", "judge"))
        low, high = ppi_mean_ci(marked[known], judged[known], judged[~known], alpha=0.05)
        result = evaluate(
            rows, truth="y", scores="a", threshold=0.5, judge="judge", metrics="accuracy"
        )
        ratios.append(width(result.models["a"].metrics["accuracy"]) / (high - low)[0])

    assert 0.9 < np.median(ratios) < 1.1


def test_a_biased_judge_is_corrected_and_reported():
    rows = pool(labels=800)
    said = rows.a >= 0.5
    rows["judge"] |= said & (rows.index % 2 == 0)
    options = {"scores": "a", "threshold": 0.5, "metrics": "precision", "rank_by": "precision"}

    result = evaluate(rows, truth="y", judge="judge", **options)
    own, kinds = result.models["a"].metrics["precision"], {f.kind: f for f in result.findings}

    assert own.low < rows.full[said].mean() < own.high < result.judge.alone["a"]["precision"]
    assert result.judge.alone["a"]["precision"] == close(rows.judge[said].mean())
    assert (
        result.judge.metrics["accuracy"].low
        < (rows.judge == rows.full).mean()
        < result.judge.metrics["accuracy"].high
    )
    assert kinds["judge_alone"].value == result.judge.alone["a"]["precision"]
    assert_mentions(str(result), "800 labels and the judge are worth about", "judge alone would")


def test_the_worth_of_labels_is_what_that_many_random_ones_give():
    rows = pool(right=0.97)
    options = {"scores": "a", "threshold": 0.5, "metrics": "accuracy", "rank_by": "accuracy"}
    result = evaluate(rows, truth="y", judge="judge", **options)
    (worth,) = (finding.value for finding in result.findings if finding.kind == "labels_worth")

    plain = evaluate(rows[:worth], truth="full", **options)

    assert worth > 3 * 400
    assert width(plain.models["a"].metrics["accuracy"]) == pytest.approx(
        width(result.models["a"].metrics["accuracy"]), rel=0.08
    )


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), clusters=st.sampled_from([None, "site"]))
def test_neither_the_order_of_rows_nor_the_judges_spelling_matters(seed, clusters):
    rows = pool(seed, rows=2000, labels=200)
    words = rows.assign(
        y=rows.y.map({0: "no", 1: "yes"}), judge=rows.judge.map({0: "No", 1: "YES"})
    )
    options = {"truth": "y", "scores": ["a", "b"], "judge": "judge", "threshold": 0.5, "by": "half"}

    with quiet():
        one = evaluate(rows, **options, clusters=clusters).to_dict()
        other = evaluate(
            words.sample(frac=1, random_state=0), **options, clusters=clusters, positive="yes"
        ).to_dict()

    for key in ("models", "comparisons", "slices", "judge"):
        assert leaves(one[key]) == pytest.approx(leaves(other[key]))


def test_a_slice_is_measured_as_its_rows_alone_would_be():
    rows = pool(labels=600)
    options = {"truth": "y", "scores": "a", "judge": "judge", "threshold": 0.5}

    piece = evaluate(rows, **options, by="half").slices[1]
    alone = evaluate(rows[rows.half == 1], **options)

    assert (piece.rows, piece.labelled) == (alone.rows, alone.labelled)
    assert values(piece.models["a"]) == pytest.approx(values(alone.models["a"]), abs=0.01)
    assert piece.models["a"].metrics["f1"].se == pytest.approx(
        alone.models["a"].metrics["f1"].se, 0.1
    )


def test_sites_that_differ_widen_the_interval_though_the_judge_is_perfect():
    random = np.random.default_rng(0)
    site = np.arange(20_000) % 40
    right = 1 * (random.random(20_000) < np.linspace(0.5, 1, 40)[site])
    marked = np.where(random.permutation(20_000) < 400, right, np.nan)

    result = evaluate(correct={"m": marked}, judge={"m": right}, clusters=site)

    of_sites = pd.Series(right).groupby(site).mean()
    assert result.models["m"].metrics["accuracy"].se == pytest.approx(of_sites.sem(), rel=0.03)


def test_positives_may_hide_in_a_thinly_labelled_stratum():
    rows = {"flag": [1, 1, 0, 0], "y": [1, 0, 0, None], "n": [180, 20, 100, 9900]}

    recall = evaluate(
        rows, truth="y", predictions="flag", frequency="n", strata="flag", metrics="recall"
    )

    assert recall.models["flag"].metrics["recall"].low == pytest.approx(180 / (180 + 384), abs=0.01)


@pytest.mark.parametrize("judge", ["said", "j_"])
def test_many_classes_gain_from_a_judge(judge):
    random = np.random.default_rng(0)
    full = random.integers(4, size=10_000)
    model, judged = (
        softmax(random.normal(size=(4, 10_000)) + d * np.eye(4)[:, full], 0) for d in (1.5, 3.5)
    )
    rows = {
        "y": np.where(np.arange(10_000) < 400, full, np.nan),
        "full": full,
        "said": judged.argmax(0),
    }
    rows |= {f"p_{k}": model[k] for k in range(4)} | {f"j_{k}": judged[k] for k in range(4)}

    with quiet():
        ours, alone = (
            evaluate(rows, truth="y", probabilities="p_", **x).models["p_"]
            for x in ({"judge": judge}, {"missing": "drop"})
        )
    true = evaluate(rows, truth="full", probabilities="p_").models["p_"]

    for name in ("accuracy", "f1"):
        assert ours.metrics[name].low < true.metrics[name].value < ours.metrics[name].high
        assert width(ours.metrics[name]) < 0.6 * width(alone.metrics[name])
    assert width(ours.classes[2]["recall"]) < 0.8 * width(alone.classes[2]["recall"])


def marked(rows):
    right = {name: (rows[name] >= 0.5) == rows.full for name in "ab"}
    table = {name: right[name].astype(float).where(rows.y.notna()) for name in "ab"}
    return pd.DataFrame(table | {f"{n}_llm": 1 * ((rows[n] >= 0.5) == rows.judge) for n in "ab"})


def test_marked_answers_are_the_accuracy_of_their_predictions(tmp_path):
    rows = pool(rows=500, labels=500)

    result = evaluate(marked(rows), correct=["a", "b"])
    usual = evaluate(
        rows, truth="y", scores=["a", "b"], threshold=0.5, metrics="accuracy", rank_by="accuracy"
    )

    assert result.models["a"].metrics["accuracy"].low == close(
        usual.models["a"].metrics["accuracy"].low
    )
    assert result.comparisons[0].mcnemar_p == close(usual.comparisons[0].mcnemar_p)
    assert (result.task, result.decision) == ("correct", None)
    result.to_html(tmp_path / "page.html")
    with refused("one metric is accuracy"):
        evaluate(marked(rows), correct="a", metrics="f1")


def test_marked_answers_in_long_format_and_in_the_gate():
    wide, judges = marked(pool(rows=4000)), {"a": "a_llm", "b": "b_llm"}
    long = pd.concat(
        pd.DataFrame({"case": wide.index, "model": n, "ok": wide[n], "llm": wide[judges[n]]})
        for n in "ab"
    ).reset_index(drop=True)

    result = evaluate(wide, correct=["a", "b"], judge=judges)
    gated = gate(
        wide,
        correct=["a", "b"],
        judge=judges,
        candidate="a",
        baseline="b",
        margins={"accuracy": 0.1},
    )

    assert (
        evaluate(long, correct="ok", judge="llm", id="case", model_column="model").models
        == result.models
    )
    assert gated.checks[0].estimate.low == result.comparisons[0].differences["accuracy"].low
    assert (gated.outcome, gated.labelled) == ("pass", 400)
    with refused("none for 'b'"):
        evaluate(wide, correct=["a", "b"], judge={"a": "a_llm"})


def test_a_judge_lets_a_guarantee_keep_a_better_threshold():
    options = {"truth": "y", "scores": "a", "optimize": "precision", "require": "recall>=0.8"}
    pools = [pool(seed, right=0.99) for seed in range(8)]

    with quiet():
        ours, alone = (
            np.mean(
                [
                    evaluate(rows, **options, **x, guarantee=True, resamples=2).thresholds["a"]
                    for rows in pools
                ]
            )
            for x in ({"judge": "judge"}, {"missing": "drop"})
        )

    assert alone < ours < expit(0.6 - 0.8416)


def test_labels_may_come_in_a_file_of_their_own(tmp_path):
    rows = pool(rows=2000).rename_axis("case").reset_index()
    rows.drop(columns="y").to_csv(tmp_path / "pool.csv", index=False)
    rows[["case", "y"]].dropna()[::-1].to_csv(tmp_path / "labels.csv", index=False)
    options = {"truth": "y", "scores": "a", "judge": "judge", "threshold": 0.5}

    result = evaluate([tmp_path / "labels.csv", tmp_path / "pool.csv"], id="case", **options)

    assert values(result.models["a"]) == close(values(evaluate(rows, **options).models["a"]))
    assert (result.rows, result.labelled, result.dropped) == (2000, 400, 0)


def partly_verified():
    rows = pool(rows=4000)
    rows["referred"] = 1 * (rows.a + rows.b > 0.9)
    return rows.assign(y=rows.full.where((rows.referred == 1) | (rows.index % 10 == 0)))


def test_an_empty_truth_names_what_decided_it_and_cannot_be_dropped():
    rows, options = partly_verified(), {"truth": "y", "scores": "a", "threshold": 0.5}

    with refused("strata='referred'", "judge"):
        evaluate(rows, **options)
    with refused("would give wrong results", "'referred' seems to have decided"):
        evaluate(rows, **options, missing="drop")
    with warned("Dropped"):
        weighted = evaluate(rows, **options, missing="drop", weights=np.where(rows.referred, 1, 10))
    recall = evaluate(rows, **options, strata="referred").models["a"].metrics["recall"]

    assert recall.low < (rows.a[rows.full == 1] >= 0.5).mean() < recall.high
    assert weighted.models["a"].metrics["recall"].value == pytest.approx(recall.value, abs=0.01)


def test_a_stratum_or_a_slice_without_a_label_is_named():
    rows = partly_verified()
    rows["y"] = rows.y.where(rows.site != 7)
    options = {"truth": "y", "strata": "referred"}

    with refused(
        "'7 & 0' of 'site & referred' has [0-9]+ rows and no label", "Label [0-9]+ of them"
    ):
        evaluate(rows, truth="y", scores="a", strata=["site", "referred"])
    with warned("1 of the slices of 'site'"):
        assert len(evaluate(rows, **options, scores="a", by="site").slices) == 39
    with refused("no row of 7"):
        gate(rows, **options, candidate="a", require="roc_auc>=0.5", by="site")


def test_a_decision_is_confirmed_under_its_strata():
    rows = partly_verified()
    result = evaluate(
        rows, truth="y", scores="a", strata="referred", judge="judge", require="recall>=0.8"
    )

    confirmed = evaluate(rows.drop(columns="judge"), decision=result.decision)

    assert result.decision.sampling == {"strata": "referred", "judge": "judge"}
    assert (confirmed.labelled, confirmed.judge) == (result.labelled, None)
    assert confirmed.checks[0].estimate.value == pytest.approx(0.8, abs=0.05)
    with refused("made with strata='referred'"):
        gate(rows.dropna().drop(columns="referred"), decision=result.decision)


def test_labelling_that_the_strata_do_not_explain_is_refused():
    rows = pool(rows=4000)
    rows["y"] = rows.full.where((rows.a >= 0.7) | (rows.index % 10 == 0))
    counted = {"truth": "y", "predictions": "test", "frequency": "n"}

    for options in ({"strata": "half"}, {"strata": "a:0.5"}, {"judge": "judge"}):
        with refused("no random sample", r"strata='a:0\.7"):
            evaluate(rows, truth="y", scores="a", **options)
    with refused("900 labelled rows are no random sample", "strata='test'"):
        evaluate(verified(), **counted, missing="drop")
    assert evaluate(rows, truth="y", scores="a", strata="a:0.7").labelled == rows.y.count()


def test_whole_clusters_may_be_labelled_at_random():
    rows = pool()
    rows["a"] += np.random.default_rng(0).normal(size=40)[rows.site]

    with quiet():
        result = evaluate(
            rows.assign(y=rows.full.where(rows.site < 8)),
            truth="y",
            scores="a",
            judge="judge",
            clusters="site",
        )

    assert result.clusters == 8


def test_a_judges_probabilities_serve_classes_that_are_words():
    rows = pool().assign(
        risk=lambda t: 0.1 + 0.8 * t.judge, word=lambda t: t.y.map({0: "ok", 1: "bad"})
    )
    rows.loc[::4, "risk"] = None

    result = evaluate(rows, truth="word", positive="bad", scores="a", judge="risk")

    assert result.judge.metrics["accuracy"].value == pytest.approx(0.9, abs=0.05)
    assert result.judge.answered == 0.75
