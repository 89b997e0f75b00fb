"""Confusion and Ranking on every kind of container, dtype, shape and size."""

import pickle
from contextlib import suppress
from datetime import date
from decimal import Decimal
from enum import Enum, IntEnum
from math import inf, isnan, nan
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import close, counts, refused, values, warned
from sklearn import metrics as sk

import cutline
from cutline import Confusion, Ranking, evaluate
from cutline._columns.arrays import Origin
from cutline._columns.labels import as_labels
from cutline._columns.numbers import as_numbers

rank = Ranking.from_scores
confuse = Confusion.from_labels

Y, P, S, W = [1, 0, 1, 0, 0], [1, 1, 1, 0, 0], [5, 5, 8, 2, 3], [1, 2, 3, 1, 1]
AUC, COUNTS, WEIGHTED_AUC, WEIGHTED_COUNTS = 11 / 12, (2, 1, 0, 2), 15 / 16, (4, 2, 0, 2)
NUMERIC = [*"bBhHiIqQefdgO", ">i2", ">i8", ">u8", ">f4", ">f8"]


def read_only(v):
    array = np.array(v)
    array.flags.writeable = False
    return array


def unaligned(v):
    array = np.array(v)
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "strided": lambda v: np.repeat(v, 3)[::3],
    "reversed": lambda v: np.array(v[::-1])[::-1],
    "matrix column": lambda v: np.column_stack([v, v])[:, 1],
    "read-only": read_only,
    "unaligned": unaligned,
    "nothing masked": np.ma.array,
    "pandas": pd.Series,
    "pandas nullable": lambda v: pd.Series(v).convert_dtypes(),
    "pandas on arrow": lambda v: pd.Series(v).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:2], v[2:]]),
    "arrow slice": lambda v: pa.array([v[0], *v])[1:],
}
TEXT = CONTAINERS | {
    "object": lambda v: np.array(v, dtype=object),
    "StringDType": lambda v: np.array(v, dtype=np.dtypes.StringDType()),
    "big-endian": lambda v: np.array(v, dtype=">U4"),
    "pandas Categorical": lambda v: pd.Categorical(v, categories=["well", "unused", "ill"]),
    "pandas category": lambda v: pd.Series(v, dtype="category"),
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "polars enum": lambda v: pl.Series(v, dtype=pl.Enum(["well", "unused", "ill"])),
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
}


def assert_reads_numbers(make):
    assert rank(make(Y), make(S)).metric("roc_auc") == close(AUC)
    assert counts(rank(make(Y), make(S)).at(4.5)) == COUNTS
    assert rank(make(Y), make(S), weights=make(W)).metric("roc_auc") == close(WEIGHTED_AUC)
    assert counts(confuse(make(Y), make(P))) == COUNTS
    assert counts(confuse(make(Y), P, weights=make(W))) == WEIGHTED_COUNTS


@pytest.mark.parametrize("dtype", NUMERIC)
def test_the_dtype_changes_nothing(dtype):
    assert_reads_numbers(lambda v: np.array(v, dtype=dtype))


@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("name", CONTAINERS)
def test_the_container_changes_nothing(name, kind):
    assert_reads_numbers(lambda v: CONTAINERS[name]([kind(x) for x in v]))


@pytest.mark.parametrize("name", CONTAINERS)
def test_boolean_labels_are_read_from_any_container(name):
    y, p = (CONTAINERS[name]([bool(x) for x in v]) for v in (Y, P))
    assert counts(confuse(y, p)) == counts(rank(y, S).at(5)) == COUNTS


@pytest.mark.parametrize("name", TEXT)
def test_text_labels_are_read_from_any_container(name):
    y, p = (TEXT[name](["ill" if x else "well" for x in v]) for v in (Y, P))
    assert confuse(y, p).labels == ("ill", "well")
    assert counts(confuse(y, p, positive="ill")) == COUNTS
    assert rank(y, S, positive="ill").metric("roc_auc") == close(AUC)


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_evaluate_reads_any_table(make):
    table = make({"y": Y, "s": S, "p": P, "w": W})
    result = evaluate(table, truth="y", scores="s", predictions="p", weights="w")
    assert values(result.models["s"])["roc_auc"] == close(WEIGHTED_AUC)
    assert counts(result.models["p"].counts) == WEIGHTED_COUNTS


@pytest.mark.parametrize(
    "scores",
    [
        np.array([2**64 - 2, 2**64 - 1], dtype=np.uint64),
        np.array([2**63 - 1, 2**63], dtype=np.uint64),
        np.array([-(2**63), -(2**63) + 1]),
        np.array([2, np.nextafter(np.longdouble(2), 3)], dtype=np.longdouble),
        np.array([0, 5e-324]),
        [2**53, 2**53 + 1],
        pl.Series([2**53, 2**53 + 1]),
        pd.Series([2**53, 2**53 + 1], dtype="Int64"),
    ],
)
def test_neighbouring_scores_stay_distinct(scores):
    r = rank([0, 1], scores)
    assert r.metric("roc_auc") == 1
    assert [counts(r.at(t))[:2] for t in r.curve("fpr", "recall")[2]] == [(0, 0), (1, 0), (1, 1)]


def test_batches_of_different_dtypes_merge_exactly():
    assert (rank([0], np.float32([0.7])) + rank([1], [0.7])).metric("roc_auc") == 1
    assert (rank([0, 1], [2, 4]) + rank([0, 1], [2.5, 2.25])).metric("roc_auc") == 3 / 4


@pytest.mark.parametrize("name", ["list", "pandas", "pandas nullable", "polars", "arrow chunks"])
def test_a_missing_value_is_refused_with_its_position(name):
    make = CONTAINERS[name]
    with refused("y_score", "position 3"):
        rank(Y, make([0.5, 0.1, 0.2, None, 0.3]))
    with refused("y_true", "position 3"):
        rank(make(["a", "b", "a", None, "b"]), S, positive="a")
    with refused("y_pred", "position 3"):
        confuse(Y, make([1, 0, 1, None, 0]))


@pytest.mark.parametrize(
    ("call", "patterns"),
    [
        (lambda: rank([0, 1, 2], [0.1, 0.2, 0.3], positive=1), ["0", "1", "2"]),
        (lambda: rank([0.0, nan], [0.1, 0.2]), ["y_true", "position 1"]),
        (lambda: rank(Y, S[:4]), ["5", "4"]),
        (lambda: rank(Y, S, weights=W[:4]), ["weights", "5", "4"]),
        (lambda: rank(Y, S, weights=[1, 1, nan, 1, 1]), ["weights", "position 2"]),
        (lambda: rank(Y, S, weights=[1, 1, inf, 1, 1]), ["weights", "position 2"]),
        (lambda: rank(Y, np.ones((5, 2))), ["y_score"]),
        (lambda: rank(Y, list("abcde")), ["y_score"]),
        (lambda: rank(Y, np.array(S) * 1j), ["y_score"]),
        (lambda: rank(list("abab"), S[:4], positive="c").metric("roc_auc"), [r"\bc\b"]),
        (lambda: rank(Y, S).at(nan), ["threshold"]),
        (lambda: rank(Y, S).metric("roc_acu"), ["roc_auc"]),
        (lambda: rank(Y, S).metric("brier"), ["probabilit"]),
        (lambda: rank(Y, S).metric("roc_auc", prevalence=1.5), ["prevalence"]),
        (lambda: rank(Y, S).curve("fpr", "roc_auc"), ["roc_auc"]),
        (lambda: rank(Y, S, positive=1) + rank(Y, S, positive=0), ["positive"]),
        (lambda: confuse(Y, P, positive=1) + confuse(Y, P, positive=0), ["positive"]),
        (lambda: confuse(Y, P).metric("roc_auc"), ["roc_auc"]),
        (lambda: confuse(Y, P).metric("f1", average="marco"), ["macro"]),
        (lambda: confuse(list("abc"), list("abc")).metric("f1"), ["average"]),
        (lambda: Confusion.from_counts(tp=-1, fp=0, fn=0, tn=0), ["negative"]),
        (lambda: Confusion.from_matrix([[1, 2, 3], [4, 5, 6]], labels=[0, 1]), ["matrix"]),
        (lambda: Confusion.from_matrix([[1, 2], [3, 4]], labels=list("abc")), ["labels"]),
    ],
)
def test_bad_input_is_refused_by_name(call, patterns):
    with refused(*patterns):
        call()


def test_errors_and_warnings_have_the_standard_bases():
    assert issubclass(cutline.InputError, ValueError)
    assert issubclass(cutline.CutlineWarning, UserWarning)


@pytest.mark.parametrize("empty", [[], np.array([]), np.array([], dtype=np.int64)])
def test_empty_input_is_undefined_and_merges(empty):
    for name in ("roc_auc", "average_precision", "ks", "partial_auc@0.1", "brier"):
        with warned():
            assert isnan(rank(empty, empty).metric(name))
    with warned():
        assert isnan(confuse(empty, empty).metric("f1"))
    assert (rank(empty, empty) + rank(Y, S)).metric("roc_auc") == close(AUC)
    assert counts(confuse(empty, empty) + confuse(Y, P)) == COUNTS


@pytest.mark.parametrize("weights", [None, [1, 1]])
@pytest.mark.parametrize(("label", "cells"), [(1, (1, 0, 1, 0)), (0, (0, 1, 0, 1))])
def test_one_class_has_counts_but_no_roc_metric(label, cells, weights):
    r = rank([label, label], [0.2, 0.7], weights=weights)
    assert counts(r.at(0.5)) == cells
    for name in ("roc_auc", "ks", "partial_auc@0.1"):
        with warned(name):
            assert isnan(r.metric(name))


def test_one_class_batches_of_text_labels_merge():
    parts = [rank(["ok"], [0.2], positive="bad"), rank(["bad"], [0.7], positive="bad")]
    assert sum(parts).metric("roc_auc") == 1


def test_inputs_are_neither_modified_nor_kept():
    y, p, s, w = np.array(Y), np.array(P), np.array(S, float), np.array(W, float)
    matrix = np.array([[2, 1], [0, 2]])
    r, c = rank(y, s, weights=w), confuse(y, p, weights=w)
    plain, copied = rank(y, s), Confusion.from_matrix(matrix, labels=[0, 1])
    result = evaluate(truth=y, scores={"m": s}, weights=w)
    assert [v.tolist() for v in (y, p, s, w)] == [Y, P, S, W]
    for array in (y, p, s, w, matrix):
        array[:] = 0
    assert (plain.metric("roc_auc"), r.metric("roc_auc")) == close((AUC, WEIGHTED_AUC))
    assert (counts(copied), counts(c)) == (COUNTS, WEIGHTED_COUNTS)
    assert list(result.table("thresholds")["threshold"]) == [inf, 8, 5, 3, 2]


def test_nothing_a_caller_holds_can_change_the_counts():
    r, c = rank(Y, np.array(S, float)), confuse(Y, P)
    for target, name in [(c, "labels"), (c, "tp"), (c, "matrix"), (r, "positive")]:
        with pytest.raises(AttributeError):
            setattr(target, name, 0)
    for array in (c.matrix, *r.curve("fpr", "recall")):
        with suppress(ValueError):
            array[:] = 0
    assert counts((r + r).at(5)) == counts(c + c) == (4, 2, 0, 4)
    assert counts(r.at(5)) == counts(c) == COUNTS


def test_counts_and_results_survive_pickling():
    result = evaluate(truth=Y, scores={"m": S})
    parts = (rank(Y, S, weights=W) + rank(Y, S, weights=W), confuse(Y, P), result)
    r, c, copy = pickle.loads(pickle.dumps(parts))
    assert r.metric("roc_auc") == close(WEIGHTED_AUC)
    assert counts(c) == COUNTS
    assert copy.to_dict() == result.to_dict()


def test_rows_are_the_truth_and_columns_the_prediction():
    c = Confusion.from_counts(tp=8, fp=2, fn=1, tn=89)
    assert (c.labels, c.matrix.tolist()) == ((0, 1), [[89, 2], [1, 8]])
    declared = confuse(list("aab"), list("abb"), labels=list("cba"))
    assert declared.labels == ("c", "b", "a")
    assert declared.matrix.tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 1]]


def test_a_positive_class_among_many_is_scored_against_the_rest():
    assert counts(confuse(list("aabbc"), list("abbcc"), positive="b")) == (1, 1, 1, 2)


def test_thousands_of_batches_add_up():
    parts = [rank([y], [s]) for y, s in zip(Y, S, strict=True)] * 1000
    assert counts(sum(parts).at(5)) == (2000, 1000, 0, 2000)


SHAPES = {
    "spread": lambda z: z,
    "crowded near 1": lambda z: 1 - 1e-11 * np.exp(-z),
    "heavily tied": lambda z: np.round(z),
    "float32": np.float32,
    "integer": lambda z: (1000 * z).astype(np.int64),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_large_rankings_agree_with_scikit_learn(shape, weighted):
    rng = np.random.default_rng(0)
    y = (rng.random(300_000) < 0.3).astype(np.int64)
    s = SHAPES[shape](rng.normal(size=y.size) + y)
    w = rng.exponential(size=y.size) if weighted else None
    r = rank(y, s, weights=w)
    fpr, recall, thresholds = sk.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
    assert r.metric("roc_auc") == close(sk.auc(fpr, recall))
    assert r.metric("ks") == close(np.abs(recall - fpr).max())
    assert r.metric("average_precision") == close(sk.average_precision_score(y, s, sample_weight=w))
    curve = r.curve("fpr", "recall")
    np.testing.assert_allclose(curve[:2], (fpr, recall), rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(curve[2], thresholds)


def test_a_late_bad_value_in_a_large_input_is_found():
    y, s = np.arange(300_000) % 2, np.linspace(0, 1, 300_000)
    with refused("position 299,?999"):
        rank(y, np.append(s[1:], nan))
    assert confuse(y, np.append(y[1:], 7)).labels == (0, 1, 7)


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], [3, 5, 9], [-(2**62), 0, 2**62], list("xyz")])
def test_weighted_confusions_agree_with_scikit_learn(labels):
    rng = np.random.default_rng(1)
    y, noise = rng.choice(labels, (2, 5000))
    p, w = np.where(rng.random(5000) < 0.5, y, noise), rng.exponential(size=5000)
    c = confuse(y, p, weights=w)
    np.testing.assert_allclose(c.matrix, sk.confusion_matrix(y, p, sample_weight=w))
    for name, peer in {
        "accuracy": sk.accuracy_score,
        "balanced_accuracy": sk.balanced_accuracy_score,
        "mcc": sk.matthews_corrcoef,
        "kappa": sk.cohen_kappa_score,
    }.items():
        assert c.metric(name) == close(peer(y, p, sample_weight=w)), name
    for average in ("macro", "micro", "weighted"):
        peer = sk.fbeta_score(y, p, beta=2, average=average, sample_weight=w)
        assert c.metric("f2", average=average) == close(peer)


def test_twenty_thousand_classes_stay_sparse():
    classes = np.arange(20_000)
    c = confuse(classes, classes) + confuse(classes, np.roll(classes, 1))
    assert len(c.labels) == 20_000
    assert (c.metric("accuracy"), c.metric("f1", average="macro")) == close((0.5, 0.5))
    assert c.metric("mcc") == close((0.5 - 1 / 20_000) / (1 - 1 / 20_000))
    assert len(pickle.dumps(c)) < 5_000_000


@cutline.metric(direction="minimize", bounds=(0.0, inf))
def mistakes(tp, fp, fn, tn):
    return fp + 3 * fn


def test_a_users_formula_goes_wherever_a_name_does():
    assert confuse(Y, P).metric(mistakes) == 1
    assert confuse(list("abc"), list("abb")).metric(mistakes, average="macro") == close(4 / 3)
    assert list(rank(Y, S).curve("fpr", mistakes)[1]) == [6, 3, 1, 2, 3]
    scores = {"inverted": [-s for s in S], "m": S}
    result = evaluate(truth=Y, scores=scores, metrics=mistakes, optimize=mistakes, rank_by=mistakes)
    assert (result.verdict.best, result.verdict.metric) == ("m", "mistakes")
    assert (result.thresholds["m"], values(result.models["m"])["mistakes"]) == (5, 1)


def test_a_users_formula_that_divides_by_zero_is_undefined():
    @cutline.metric(direction="minimize", bounds=(0.0, 1.0))
    def fdr(tp, fp, fn, tn):
        return fp / (tp + fp)

    with warned("fdr"):
        assert isnan(confuse(Y, [0] * 5).metric(fdr))


Words = Enum("Words", {"NO": "no", "YES": "yes"}, type=str)
Plain = Enum("Plain", {"NO": 0, "YES": 1})
Whole = IntEnum("Whole", {"NO": 0, "YES": 1})


def tensor(value):
    return pytest.importorskip("torch").tensor(value)


def auc_of(data, score="s"):
    return (
        evaluate(data, truth="y", scores=score, metrics="roc_auc")
        .models[score]
        .metrics["roc_auc"]
        .value
    )


@pytest.mark.parametrize("wrap", [np.array, lambda v: np.array([v]), tensor, Plain, Whole])
def test_wrapped_labels_are_their_values(wrap):
    assert counts(confuse(list(map(wrap, Y)), P)) == COUNTS
    assert counts(confuse(Y, list(map(wrap, P)), positive=wrap(1))) == COUNTS


def test_text_enums_are_their_text():
    truth, predicted = [list(Words)[y] for y in Y], [("no", "yes")[p] for p in P]
    assert counts(confuse(truth, predicted, positive=Words.YES)) == COUNTS


@pytest.mark.parametrize("make", [dict, list, object, lambda: np.ones(2), lambda: tensor([1, 2])])
def test_objects_that_are_not_labels_are_refused(make):
    with pytest.raises(cutline.InputError, match="not a label, at position 2"):
        confuse([1, 0, make()], [1, 0, 1])


@pytest.mark.parametrize(
    "make",
    [
        lambda v: date(2024, 1, 1 + v),
        lambda v: UUID(int=v),
        lambda v: Path(f"class{v}"),
        lambda v: ("a", v),
        lambda v: pd.Interval(v, v + 1),
        Decimal,
    ],
)
def test_values_with_a_text_of_their_own_are_labels(make):
    assert counts(confuse(list(map(make, Y)), list(map(make, P)), positive=make(1))) == COUNTS


@pytest.mark.parametrize("wrap", [np.array, lambda v: np.array([v]), lambda v: [v], tensor])
def test_wrapped_scores_are_their_values(wrap):
    assert rank(Y, [wrap(s / 8) for s in S]).metric("roc_auc") == pytest.approx(AUC)


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("cell", [[0.2, 0.8], {"NEGATIVE": 0.2, "POSITIVE": 0.8}])
def test_a_nested_score_shows_how_to_name_its_part(column, cell):
    with pytest.raises(cutline.InputError, match=r"probs\[1\].*scores\.POSITIVE"):
        rank([0, 1], column([cell, cell]))


@pytest.mark.parametrize(("cell", "side"), [("<0.05", "below"), (">= 100", "above")])
def test_a_score_beyond_a_limit_is_to_be_written_as_a_number(cell, side):
    with pytest.raises(cutline.InputError, match=f"a number {side} that limit"):
        rank([0, 1], [cell, 0.3])


FRAMES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}


def slices_of(frame):
    return [each.value for each in evaluate(frame, truth="y", predictions="y", by="at").slices]


@pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_zoned_timestamps_keep_their_local_day(frame):
    at = pd.to_datetime(["2024-01-01", "2024-01-02", None] * 2).tz_localize("Asia/Tokyo")
    rows = pd.DataFrame({"y": [0, 1] * 3, "at": at})
    assert slices_of(frame(rows.dropna())) == ["2024-01-01", "2024-01-02"]
    assert as_labels(frame(rows)["at"], Origin("at")).values == ("2024-01-01", "2024-01-02", None)


@pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")
@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
def test_periods_keep_their_names(frame):
    at = pd.PeriodIndex(["2024-01", "2024-02"] * 2, freq="M")
    assert slices_of(frame(pd.DataFrame({"y": [0, 0, 1, 1], "at": at}))) == ["2024-01", "2024-02"]


LEVELS = ["low", "mid", "high"]
ORDERED = {
    "pandas": lambda v: pd.Categorical(v, LEVELS, ordered=True),
    "polars": lambda v: pl.Series(v, dtype=pl.Enum(LEVELS)),
    "arrow": lambda v: pa.chunked_array([pa.array(ORDERED["pandas"](p)) for p in (v[:2], v[2:])]),
}


@pytest.mark.parametrize("ordered", ORDERED.values(), ids=ORDERED)
def test_ordered_categories_are_scores_but_not_weights(ordered):
    risk = ["mid", "mid", "high", "low", "low"]
    assert auc_of({"y": Y, "s": ordered(risk)}) == pytest.approx(AUC)
    with pytest.raises(cutline.InputError, match="missing or NaN at position 4"):
        rank(Y, ordered([*risk[:4], None]))
    with pytest.raises(cutline.InputError, match="not a number"):
        rank(Y, S, weights=ordered(risk))


def test_only_an_order_makes_categories_scores_and_numbers_keep_their_values():
    with pytest.raises(cutline.InputError, match="not a number"):
        rank([0, 1], pd.Categorical(["low", "high"]))
    assert as_numbers(pd.Categorical(S, ordered=True), Origin("s")).values.tolist() == S


def test_saved_ratings(saved):
    rows = pd.read_csv(saved / "ratings.csv")
    rows["risk"] = pd.Categorical(rows["risk"], LEVELS, ordered=True)
    assert auc_of(rows, "risk") == pytest.approx(0.8542, abs=5e-5)


class HuggingFace:
    """A dataset as `select` leaves it: the whole table, and the rows that are meant."""

    def __init__(self, data, rows):
        self.data, self.rows, self.column_names = data, rows, data.column_names

    def __len__(self):
        return len(self.rows)

    def select_columns(self, names):
        return HuggingFace(self.data.select(names), self.rows)

    def with_format(self, kind):
        return self.data.take(self.rows)


@pytest.mark.parametrize(
    "make",
    [
        lambda table: table.to_batches()[0],
        lambda table: table.to_batches(2),
        lambda table: table.to_reader(2),
        lambda table: HuggingFace(pa.concat_tables([table, table[:1]]), [4, 2, 0, 1, 3]),
    ],
)
def test_batches_and_datasets_are_tables(make):
    assert auc_of(make(pa.table({"y": Y, "s": S}))) == pytest.approx(AUC)


def test_string_views_may_have_nulls():
    column = pa.array(["b", None, "a"], pa.string_view())
    for each in (column, pd.Series(column, dtype=pd.ArrowDtype(column.type))):
        assert as_labels(each, Origin("y")).values == ("a", "b", None)


def test_a_lazy_frame_collects_the_columns_in_use_once():
    made = []

    def noted(name):
        return pl.col("s").map_batches(lambda s: made.append(name) or s, pl.Int64).alias(name)

    frame = pl.LazyFrame({"y": Y, "s": S}).with_columns(noted("used"), noted("idle"))
    assert auc_of(frame, "used") == pytest.approx(AUC)
    assert made == ["used"]


def test_labels_in_two_codings_are_both_shown():
    with pytest.raises(cutline.InputError, match=r"'LABEL_0' and 'LABEL_1'.*0 and 1.*recode="):
        evaluate(truth=[0, 1], predictions=["LABEL_0", "LABEL_1"])
