"""Crossed, binned and calendar slices, against pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import close, leaves, quiet, refused, values, warned, written
from hypothesis import given
from hypothesis import strategies as st

import cutline
from cutline._data.slicing import plainest

FIXED = {
    "truth": "y",
    "scores": "s",
    "threshold": 0.5,
    "metrics": "accuracy",
    "rank_by": "accuracy",
}


def visits(rows=600):
    random = np.random.default_rng(0)
    y = np.arange(rows) % 2
    start, hours = pd.Timestamp("2025-11-20"), random.integers(0, 24 * 200, rows)
    return pd.DataFrame(
        {
            "y": y,
            "s": random.normal(y).round(2),
            "age": random.integers(1, 100, rows),
            "sex": random.choice(["m", "f"], rows),
            "day": start + pd.to_timedelta(hours, "h"),
        }
    )


def sizes(data, by, **options):
    with quiet():
        result = cutline.evaluate(data, **FIXED, by=by, **options)
    assert {each.by for each in result.slices} == {by}
    return {each.value: each.rows for each in result.slices}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_cut_points_crossings_and_their_order():
    frame = visits()
    bands = pd.cut(frame.age, [0, 5, 40, 999], right=False, labels=["<5", "5 to <40", ">=40"])
    crossed = frame.groupby(["sex", bands], observed=True).size()

    assert list(sizes(frame, "age:5,40").items()) == list(bands.value_counts(sort=False).items())
    assert list(sizes(frame, "sex * age:5,40").items()) == [
        (" & ".join(k), n) for k, n in crossed.items()
    ]


@given(st.lists(st.integers(0, 30), min_size=8, max_size=60), st.integers(2, 6))
def test_quantile_groups_are_qcuts(ages, groups):
    frame = visits(len(ages)).assign(age=np.array(ages) / 7)
    edges = np.quantile(frame.age, np.arange(1, groups) / groups, method="lower")
    below = np.unique(np.searchsorted(edges, frame.age), return_counts=True)[1]

    assert list(sizes(frame, f"age:q{groups}").values()) == below.tolist()


def test_quantiles_count_frequencies():
    frame = visits().assign(f=lambda d: 1 + d.age // 10)

    spelt = frame.loc[frame.index.repeat(frame.f)].reset_index(drop=True)
    assert sizes(frame, "age:q4", frequency="f") == sizes(spelt, "age:q4")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True)
)
def test_a_plain_edge_parts_the_same_values(two):
    below, value = sorted(two)

    assert below < plainest(below, value) <= value
    assert (plainest(34.2, 41.7), plainest(-3.1, -2.71), plainest(-1, 5)) == (40, -3, 0)


@pytest.mark.parametrize(
    ("period", "names"),
    [
        ("day", lambda d: d.strftime("%Y-%m-%d")),
        ("week", lambda d: d.strftime("%G-W%V")),
        ("month", lambda d: d.strftime("%Y-%m")),
        ("quarter", lambda d: d.year.astype(str) + "-Q" + d.quarter.astype(str)),
        ("year", lambda d: d.strftime("%Y")),
    ],
)
def test_periods_in_order(period, names):
    frame = visits()

    expected = names(frame.day.dt).value_counts().sort_index()
    assert list(sizes(frame, f"day:{period}").items()) == list(expected.items())


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S+09:00",
        "%d/%m/%Y",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y%m%d",
    ],
)
def test_any_spelling_of_dates(form):
    frame = visits()

    text = frame.assign(day=frame.day.dt.strftime(form)).to_csv(index=False)
    assert sizes(written(text, "x.csv"), "day:week") == sizes(frame, "day:week")


def test_every_container_and_bins_give_the_same_slices():
    frame = visits()
    frame.loc[:9, "age"], frame.loc[5:20, "day"] = np.nan, None
    zoned = frame.assign(day=frame.day.dt.tz_localize("Asia/Tokyo"))
    zoned.to_parquet("x.parquet")
    path = written(frame.to_csv(index=False, sep=";", decimal=","), "x.csv")

    for by in ("day:quarter*sex", "age:q3", "age"):
        expected = list(sizes(frame, by).items())
        for data in (zoned, pl.from_pandas(zoned), "x.parquet", path):
            for options in ({}, {"bins": 64}):
                assert list(sizes(data, by, **options).items()) == expected


def test_ordered_categories_keep_their_order():
    levels = ["low", "mid", "high"]
    frame = visits().assign(tier=pd.Categorical(levels * 200, levels, ordered=True))
    enum = pl.from_pandas(frame).with_columns(pl.col("tier").cast(pl.String).cast(pl.Enum(levels)))

    assert list(sizes(frame, "tier")) == list(sizes(enum, "tier")) == levels
    assert list(sizes(frame, "tier*sex"))[:3] == ["low & f", "low & m", "mid & f"]


@pytest.mark.parametrize("bins", [None, 64])
@pytest.mark.parametrize(
    ("by", "empty"), [("sex", "(missing)"), ("sex*age:200", "(missing) & <200")]
)
def test_an_empty_value_is_a_slice_unless_rows_are_dropped(by, empty, bins):
    frame = visits()
    frame.loc[:49, "sex"] = None

    sliced, whole = (cutline.evaluate(frame, **FIXED, by=each, bins=bins) for each in (by, None))

    assert (sliced.slices[-1].value, sliced.slices[-1].rows) == (empty, 50)
    assert values(sliced.models["s"]) == close(values(whole.models["s"]))
    assert sum(sizes(frame, by, missing="drop", bins=bins).values()) == 550


def test_a_column_of_exactly_that_name_wins():
    frame = visits().assign(**{"age:q4": "all", "sex*age": "both"})

    assert sizes(frame, "age:q4") | sizes(frame, "sex*age") == {"all": 600, "both": 600}


@pytest.mark.parametrize(("by", "form"), [("s", "by='s:q4'"), ("day", "by='day:month'")])
def test_hundreds_of_slices_are_warned_of(by, form):
    with warned(f"makes \\d+ slices.*{form}"):
        leaves(cutline.evaluate(visits(300), **FIXED, by=by).to_dict())


@pytest.mark.parametrize(
    ("by", "words"),
    [
        ("age:65,18", "rising cut points"),
        ("age:q1", "q4 for quartiles"),
        ("aeg:q4", "no column 'aeg'.*'age'"),
        ("sex*rase", "no column 'rase'"),
        ("sex:q4", "'sex'.*number"),
        ("sex:month", "holds 'm', which is not a date|holds 'f', which is not a date"),
        ("when:month", "whether the day or the month comes first"),
    ],
)
def test_refusals(by, words):
    with refused(words):
        sizes(visits().assign(when="03/04/2026"), by)
