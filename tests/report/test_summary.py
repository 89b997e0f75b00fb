"""The short summary, the long one and the notebook's."""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from itertools import pairwise

import numpy as np
import pytest
from helpers import MODELS, assert_mentions, quiet
from hypothesis import given
from hypothesis import strategies as st
from reports import CASES, WEIGHTS, A, B, Y, result_of, sweep

from cutline import evaluate
from cutline._report.names import abbreviated
from cutline._report.rendering import text


@pytest.mark.parametrize("case", CASES)
def test_it_is_short_and_so_is_the_verdict(case):
    result = result_of(case)
    few = len(result.models) <= 3 and len(result.slices or ()) <= 10

    assert len(repr(result).splitlines()) <= (25 if few else 50)
    assert len(re.findall(r"\.( |$)", result.verdict.text)) <= 4
    assert result.verdict.text.split()[-1] in result.summary(full=True)


def test_models_and_slices_are_sorted_and_cut():
    result = evaluate(**sweep(30, 40))

    lines = repr(result).splitlines()

    values = [
        float(m[1])
        for line in lines
        if (m := re.search(r"\) +(?:yes +)?0\.\d+ +(0\.\d+) \(", line))
    ]
    assert (len(values), values == sorted(values, reverse=True), len(lines) <= 50) == (
        15,
        True,
        True,
    )
    sites = [line.split()[0] for line in lines if re.match(r"site\d", line)]
    assert (len(sites), sites[0]) == (10, "site33")
    assert "15 models, 30 slices" in lines[-1]


def test_slices_show_the_metrics_that_were_asked_for():
    group = np.arange(400) % 2
    scores = np.where((Y == 0) & (group == 1), A + 0.4, A)

    result = evaluate(
        truth=Y,
        scores=scores,
        threshold=0.6,
        metrics=["recall", "flagged", "fpr"],
        by={"race": group},
    )

    assert_mentions(
        repr(result), r"race +rows +positive +recall +flagged +fpr", r"gaps by race.*fpr in 1"
    )
    assert result._repr_html_().count("<table>") == 3
    assert result_of("binary")._repr_html_().count("<table>") == 4


def test_it_says_how_the_rows_were_counted():
    result = evaluate(
        truth=Y, scores=A, weights=WEIGHTS * (1 + 9 * Y), clusters=np.arange(400) // 4
    )

    assert_mentions(
        " ".join(repr(result).split()),
        "400 weighted rows in 100 clusters",
        f"{100 * Y.mean():.3g}% by rows",
    )


def test_a_crossing_is_in_the_verdict_only_beyond_noise_or_at_the_threshold():
    random = np.random.default_rng(0)
    y, noise = np.arange(4000) % 2, random.normal(size=(2, 4000))
    scores = {"wide": noise[0] * (1 + 2 * y) + 2 * y, "narrow": noise[1] * (1 - y / 2) + y}
    with quiet():
        slight = evaluate(MODELS, truth="y", scores=["sharp", "weak"])

    assert "cross, beyond noise" in evaluate(truth=y, scores=scores).verdict.text
    assert "cross" not in repr(slight)
    assert_mentions(slight.summary(full=True), "cross once", "F1 of sharp is held back by")


@pytest.mark.parametrize("width", [60, 80, 100])
def test_no_table_splits_off_one_column(monkeypatch, width):
    monkeypatch.setattr(text, "width", lambda: width)
    for columns in range(1, 12):
        rows = [["name", *(f"column_{k:02}_" + "x" * 12 for k in range(columns))]]

        parts = [len(part.split()) - 1 for part in text.table(rows).split("\n\n")]

        assert sum(parts) == columns
        assert len(parts) == 1 or min(parts) >= 2
    result = evaluate(truth=Y, scores={"a": A, "b": B}, by={"g": np.arange(400) % 2})
    assert max(map(len, repr(result).splitlines())) <= width + 2


@given(
    st.lists(st.text("ab_.0", max_size=6), min_size=2, max_size=6, unique=True), st.integers(0, 40)
)
def test_abbreviations_stay_distinct_and_short(middles, side):
    names = ["x" * side + middle + "y_" * side for middle in middles]

    found = abbreviated(names, 24)

    assert all(a != b for a, b in pairwise(sorted(found)))
    assert all(len(text) <= 24 or text in names for text in found)
    assert max(text.count("…") for text in found) <= 2


def test_an_abbreviation_keeps_the_word_that_differs_and_a_slice_has_more_room():
    models = list(sweep(2)["scores"])
    sites = [f"Northwestern distribution centre, dock {k % 2}" for k in range(400)]

    lines = repr(evaluate(truth=Y, scores={"a": A}, by={"site": sites})).splitlines()

    assert abbreviated(models) == [f"xgboost_…lr0.0{k}_feat…_2026-03-01" for k in (5, 6)]
    assert any(line.startswith(f"{sites[0]}  ") for line in lines)
    assert max(map(len, lines)) <= 100


@given(seed=st.integers(0, 2**32), scale=st.sampled_from([1e-9, 1, 3e7]), lower=st.booleans())
def test_the_threshold_that_is_shown_is_the_shortest_that_flags_the_same_rows(seed, scale, lower):
    scores = scale * np.random.default_rng(seed).normal(Y * (-2 if lower else 2))
    with quiet():
        result = evaluate(
            truth=Y, scores={"m": scores}, lower_is_positive="m" if lower else None, resamples=2
        )
    shown, sign = float(re.search(r"threshold (\S+)", result.verdict.text)[1]), -1 if lower else 1

    def flags(threshold):
        return list(sign * scores >= sign * threshold)

    assert flags(shown) == flags(result.thresholds["m"])
    digits = len(Decimal(repr(shown)).normalize().as_tuple().digits)
    for rounding in (ROUND_FLOOR, ROUND_CEILING) if digits > 1 else ():
        assert flags(float(Context(digits - 1, rounding).create_decimal(repr(shown)))) != flags(
            shown
        )
