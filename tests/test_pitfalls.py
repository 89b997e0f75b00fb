"""The known traps of classifier evaluation, P01 to P40, each on its smallest input."""

from itertools import permutations
from math import inf, isnan, nan

import numpy as np
import pandas as pd
import pytest
from helpers import close, counts, quiet, refused, warned

from cutline import Confusion, Ranking, evaluate

rank = Ranking.from_scores
confuse = Confusion.from_labels


def areas(ranking):
    return ranking.metric("roc_auc"), ranking.metric("average_precision")


def cutoffs(ranking):
    return [t for t in ranking.curve("fpr", "recall")[2].tolist() if t != inf]


def test_p01_labels_one_and_two_need_a_stated_positive():
    y, s = [1, 2, 2, 1, 2], [0.2, 0.9, 0.4, 0.6, 0.7]
    with refused("1", "2", "positive"):
        rank(y, s).metric("roc_auc")
    assert areas(rank(y, s, positive=2)) == close((5 / 6, 11 / 12))
    assert areas(rank(y, s, positive=1)) == close((1 / 6, 11 / 30))


def test_p02_text_labels_need_a_stated_positive():
    y, s = ["fraud", "ok", "fraud", "ok"], [0.8, 0.3, 0.5, 0.6]
    with refused("fraud", r"\bok\b"):
        rank(y, s).metric("roc_auc")
    with refused("fraud", r"\bok\b"):
        evaluate(truth=y, scores={"m": s})
    assert rank(y, s, positive="fraud").metric("roc_auc") == 3 / 4


@pytest.mark.parametrize(
    "encode",
    [
        list,
        lambda v: [bool(x) for x in v],
        lambda v: [2 * x - 1 for x in v],
        lambda v: pd.Series(pd.Categorical(v, categories=[0, 1])),
        lambda v: pd.Series(pd.Categorical(v, categories=[1, 0])),
    ],
    ids=["0/1", "bool", "-1/1", "categorical", "reversed categorical"],
)
def test_p03_the_encoding_does_not_change_the_positive_class(encode):
    c = confuse(encode([0, 0, 0, 1, 1]), encode([0, 1, 0, 1, 1]))
    assert [c.metric(m) for m in ("recall", "specificity", "precision")] == close([1, 2 / 3, 2 / 3])


def test_p04_an_inverted_score_is_not_flipped():
    assert rank([1, 1, 0, 0, 0], [0.1, 0.4, 0.3, 0.7, 0.9]).metric("roc_auc") == close(1 / 6)


@pytest.mark.parametrize("order", ["".join(p) for p in permutations("abc")])
def test_p05_probability_columns_bind_to_labels_by_name(order):
    rows = [[0.1, 0.7, 0.2], [0.2, 0.2, 0.6], [0.5, 0.3, 0.2], [0.3, 0.25, 0.45]]
    frame = pd.DataFrame(rows, columns=list("cab"))[list(order)]
    model = evaluate(truth=list("abca"), probabilities={"m": frame}).models["m"]
    assert [model.classes[c]["roc_auc"].value for c in "abc"] == close([3 / 4, 1, 1])
    assert model.metrics["roc_auc"].value == close(11 / 12)


def test_p06_auc_is_undefined_without_negatives():
    r = rank([1, 1, 1], [0.2, 0.5, 0.9])
    with warned("no negatives"):
        assert isnan(r.metric("roc_auc"))
    assert r.metric("average_precision") == 1


def test_p07_precision_is_undefined_when_nothing_is_flagged():
    c = confuse([1, 0, 1, 0, 0], [0] * 5)
    with warned("predicted positive"):
        assert isnan(c.metric("precision"))
    assert (c.metric("recall"), c.metric("f1")) == (0, 0)


def test_p08_average_precision_is_undefined_without_positives():
    with warned("no positives"):
        assert isnan(rank([0, 0, 0], [0.3, 0.6, 0.8]).metric("average_precision"))


def test_p09_mcc_is_undefined_when_one_class_is_predicted():
    c = confuse([1, 0, 0, 1, 0], [1] * 5)
    with warned("one class", "predicted"):
        assert isnan(c.metric("mcc"))
    assert c.metric("kappa") == 0


def test_p10_a_macro_average_skips_and_names_an_undefined_class():
    c = confuse(list("aabbb"), list("abbbb"), labels=list("abc"))
    with quiet():
        assert c.metric("f1", average="none") == close({"a": 2 / 3, "b": 6 / 7, "c": nan})
    with warned(r"\bc\b"):
        assert c.metric("f1", average="macro") == close(16 / 21)


def test_p11_batches_merge_counts_not_metrics():
    merged = confuse([1, 0], [1, 0]) + confuse([1, 0, 0, 0], [1, 1, 1, 1])
    assert merged.metric("precision") == close(2 / 5)


def test_p12_a_one_class_batch_merges_silently():
    parts = [rank([0, 1], [0.1, 0.2]), rank([0, 1], [0.7, 0.8]), rank([0], [0.5])]
    assert sum(parts).metric("roc_auc") == close(2 / 3)


def test_p13_no_batch_is_taken_for_logits():
    assert (rank([0, 1], [0.9, 0.95]) + rank([0, 1], [-2, 1.5])).metric("roc_auc") == 1


def test_p14_large_scores_are_not_squashed():
    assert rank([0, 1, 0, 1], [50, 60, 70, 80]).metric("roc_auc") == 3 / 4


def test_p15_crowded_scores_give_the_exact_auc():
    r = rank([0, 0, 1, 0, 1], [0.001, 0.002, 0.003, 0.004, 0.9])
    assert r.metric("roc_auc") == close(5 / 6)


def test_p16_a_nan_score_is_refused_with_its_position():
    with refused("score", "position 2"):
        rank([0, 1, 0, 1], [0.2, 0.7, nan, 0.9])


@pytest.mark.parametrize("y", [[1, None, 1, 0], pd.Series([1, pd.NA, 1, 0], dtype="Int64")])
def test_p17_a_missing_label_is_refused_with_its_position(y):
    with refused("true|truth", "missing", "position 1"):
        confuse(y, [1, 0, 0, 0])


def test_p17_a_nullable_column_without_gaps_is_valid():
    assert confuse(pd.Series([1, 0, 1, 0], dtype="Int64"), [1, 0, 0, 0]).metric("accuracy") == 3 / 4


def test_p18_a_masked_score_is_missing():
    with refused("score", "position 2"):
        rank([0, 1, 0, 1], np.ma.array([0.1, 0.8, 0.9, 0.6], mask=[0, 0, 1, 0]))


def test_p19_series_whose_indexes_differ_in_order_are_refused():
    y = pd.Series([1, 1, 0, 0], index=list("abcd"))
    p = pd.Series([0, 0, 1, 1], index=list("dcba"))
    with refused("index", "order", "position 0"):
        confuse(y, p)
    with refused("index", "order", "position 0"):
        rank(y, p / 3)
    with refused("index", "order", "position 0"):
        evaluate(truth=y, predictions={"m": p})
    assert confuse(y, p.reindex(y.index)).metric("accuracy") == 1


def test_p20_a_label_outside_the_declared_set_is_refused():
    with refused("fox", "pred", "position 1"):
        confuse(["cat", "dog", "dog"], ["cat", "fox", "dog"], labels=["cat", "dog"])


def test_p21_lengths_must_match():
    with refused("y_true", "y_pred", r"\b3\b", r"\b1\b"):
        confuse([1, 0, 1], [1])


def test_p22_infinite_scores_are_valid_and_tie():
    assert areas(rank([0, 1, 0, 1, 0], [-inf, 0.3, 0.6, inf, inf])) == close((7 / 12, 1 / 2))


def test_p23_hard_labels_passed_as_scores_warn():
    with warned("hard labels"):
        r = rank([1, 1, 1, 0, 0], [1, 1, 0, 0, 1])
    assert r.metric("roc_auc") == close(7 / 12)


def test_p24_int64_scores_are_not_rounded_to_float():
    s = np.array([2**53, 2**53 + 1])
    r = rank([0, 1], s)
    assert r.metric("roc_auc") == 1
    assert cutoffs(r) == [2**53 + 1, 2**53]
    assert counts(r.at(2**53 + 1)) == (1, 0, 0, 1)
    with quiet():
        assert evaluate(truth=[0, 1], scores={"m": s}).thresholds["m"] == 2**53 + 1


def test_p25_float16_scores_do_not_limit_the_counts():
    sizes = [70001, 10000, 10000, 70001]
    r = rank(np.repeat([1, 1, 0, 0], sizes), np.repeat(np.float16([0.75, 0.25] * 2), sizes))
    assert counts(r.at(0.5)) == (70001, 10000, 10000, 70001)
    assert r.metric("roc_auc") == close(70001 / 80001)


def test_p26_ties_give_one_answer_in_every_row_order():
    for rows in permutations([(1, 0.5), (0, 0.5), (1, 0.8), (0, 0.5), (0, 0.2)]):
        assert areas(rank(*map(list, zip(*rows, strict=True)))) == close((5 / 6, 3 / 4))


def test_p27_negative_zero_ties_with_zero():
    with quiet():
        r = rank([1, 0], [0.0, -0.0])
    assert r.metric("roc_auc") == 1 / 2
    assert cutoffs(r) == [0]
    assert counts(r.at(0.0)) == (1, 1, 0, 0)


def test_p28_a_constant_score_has_the_prevalence_as_average_precision():
    assert areas(rank([1, 0, 0, 0, 0], [0.4] * 5)) == close((1 / 2, 1 / 5))


def test_p29_no_tolerance_merges_close_scores():
    assert areas(rank([0, 1, 0, 1], [1e-20, 2e-20, 3e-20, 4e-20])) == close((3 / 4, 5 / 6))


def test_p30_a_score_equal_to_the_threshold_is_positive_everywhere():
    y, s = [1, 0, 1, 0], [0.5, 0.5, 0.9, 0.1]
    r = rank(y, s)
    assert counts(r.at(0.5)) == (2, 1, 0, 1)
    assert (0.5, 1, 0.5) in list(zip(*r.curve("fpr", "recall"), strict=True))
    assert [list(v) for v in r.curve("fpr", "recall", thresholds=[0.5])] == [[0.5], [1], [0.5]]
    result = evaluate(truth=y, scores={"m": s}, threshold=0.5)
    assert counts(result.models["m"].counts) == (2, 1, 0, 1)


def test_p31_a_float32_threshold_is_printed_so_that_it_reads_back():
    y, s = [0, 0, 1, 1], np.float32([0.2, 0.6, 0.7, 0.9])
    result = evaluate(truth=y, scores={"m": s})
    assert result.models["m"].metrics["f1"].value == 1
    assert counts(result.models["m"].counts) == (2, 0, 0, 2)
    assert "threshold 0.69 " in str(result)
    assert counts(rank(y, s).at(0.69)) == (2, 0, 0, 2)
    assert counts(rank(y, s).at(0.7)) == (1, 0, 1, 2)


def test_p32_a_threshold_separates_adjacent_floats():
    with quiet():
        result = evaluate(truth=[0, 1], scores={"m": [1.0, 1.0000000000000002]})
    assert result.thresholds["m"] == 1.0000000000000002
    assert counts(result.models["m"].counts) == (1, 0, 0, 1)
    assert "1.0000000000000002" in str(result)


def test_p33_billions_of_counts_do_not_overflow():
    tp, fp, fn, tn = np.array([4, 1, 3, 4]) * 10**9
    for c in (
        Confusion.from_counts(tp=tp, fp=fp, fn=fn, tn=tn),
        Confusion.from_matrix(np.array([[tn, fp], [fn, tp]]), labels=[0, 1]),
    ):
        assert (c.metric("mcc"), c.metric("kappa")) == close((13 / 35, 13 / 37))


def test_p34_a_row_of_weight_zero_is_absent():
    r = rank([0, 1, 0, 1], [0.9, 0.8, 0.4, 0.3], weights=[0, 1, 1, 1])
    assert areas(r) == close((1 / 2, 5 / 6))
    assert cutoffs(r) == [0.8, 0.4, 0.3]


def test_p35_a_negative_weight_is_refused_with_its_position():
    with refused("weights", "position 1"):
        confuse([1, 0, 1], [1, 1, 1], weights=[2, -1, 1])
    with refused("weights", "position 1"):
        rank([1, 0, 1], [0.1, 0.2, 0.3], weights=[2, -1, 1])


def test_p36_frequency_weights_equal_repeated_rows():
    y, s, w = [1, 0, 1, 0], [0.9, 0.6, 0.6, 0.2], [1, 3, 2, 1]
    assert areas(rank(y, s, weights=w)) == close((3 / 4, 2 / 3))
    assert areas(rank(np.repeat(y, w), np.repeat(s, w))) == close((3 / 4, 2 / 3))
    metrics = evaluate(truth=y, scores={"m": s}, frequency=w).models["m"].metrics
    assert (metrics["roc_auc"].value, metrics["average_precision"].value) == close((3 / 4, 2 / 3))
    assert metrics["roc_auc"].se ** 2 == close(13 / 576)


def test_p37_a_perfect_recall_has_an_interval_with_width():
    y = [1] * 12 + [0] * 3
    recall = evaluate(truth=y, predictions={"m": y}).models["m"].metrics["recall"]
    assert (recall.value, recall.high, round(recall.low, 6)) == (1, 1, 0.757506)


@pytest.mark.parametrize(
    ("scores", "value", "variance"),
    [([1, 2, 3, 4, 5, 6], 1, 0), ([1, 2, 4, 3, 5, 6], 8 / 9, 2 / 81)],
)
def test_p38_an_auc_interval_has_width_and_stays_in_range(scores, value, variance):
    auc = evaluate(truth=[0, 0, 0, 1, 1, 1], scores={"m": scores}).models["m"].metrics["roc_auc"]
    assert (auc.value, auc.se**2) == close((value, variance))
    assert 0 < auc.low < auc.value <= auc.high <= 1


def test_p39_identical_models_have_p_one():
    s = [0.2, 0.4, 0.6, 0.7, 0.9]
    result = evaluate(truth=[0, 1, 0, 1, 1], scores={"a": s, "b": s}, threshold=0.5)
    (pair,) = result.comparisons
    assert result.models["a"].metrics["roc_auc"].value == close(5 / 6)
    assert {(d.value, d.p, d.p_adjusted) for d in pair.differences.values()} == {(0, 1, 1)}
    assert pair.mcnemar_p == 1


@pytest.mark.parametrize(("only_a", "p"), [(3, 1), (5, 7 / 32)])
def test_p40_mcnemars_test_is_exact_and_at_most_one(only_a, p):
    y = np.array([0, 1] * 5)
    a, b = y.copy(), y.copy()
    b[:only_a] ^= 1
    a[only_a:6] ^= 1
    assert evaluate(truth=y, predictions={"a": a, "b": b}).comparisons[0].mcnemar_p == close(p)
