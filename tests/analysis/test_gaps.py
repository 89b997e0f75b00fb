"""Gaps between slices, drift, weak slices and the table of errors."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, close, quiet, refused, strict_json
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics as sk
from typer.testing import CliRunner

import cutline
from cutline._analysis.slices import gaps as gaps_module
from cutline._cli.cli import app

FIXED = {"truth": "y", "scores": "s", "threshold": 0.5}


def world(rows=900, seed=0, groups=3):
    random = np.random.default_rng(seed)
    y, g, c = (
        random.integers(2, size=rows),
        random.integers(groups, size=rows),
        np.arange(rows) // 15,
    )
    shift = 2 - (g == 0) + random.normal(size=rows)[c]
    s = 1 / (1 + np.exp(1 - random.normal(y * shift)))
    return pd.DataFrame({"y": y, "s": s, "g": g, "c": c, "w": random.choice([1, 2.5], rows)})


def extra(reference, name):
    return reference / name / "data.csv", json.loads((reference / name / "extra.json").read_text())


def test_support2s_gaps_from_the_reference(reference):
    path, known = extra(reference, "support2")
    names = {n: n for n in ("recall", "fpr", "precision", "roc_auc")} | {"flagged": "flagged_share"}
    options = {"truth": "hospdead", "scores": "risk_2m", "threshold": 0.5, "metrics": list(names)}
    references = {by: each["reference"] for by, each in known["slices"].items()}

    result = cutline.evaluate(path, **options, by=list(references), reference=references)

    for each in result.slices:
        found, theirs = each.models["risk_2m"].gaps, known["slices"][each.by]["minus_reference"]
        assert (found is None) == (each.value == references[each.by])
        for name, gap in (found or {}).items():
            expected = theirs[each.value][names[name]]
            assert gap.value == close(expected["difference"])
            # Ours divide by one less than the rows.
            assert gap.se == pytest.approx(expected["se"], rel=1e-9 if name == "roc_auc" else 1e-3)


@pytest.mark.parametrize(("interval", "tolerance"), [("wald", 1e-7), ("auto", 0.05)])
def test_asahs_unpaired_delong(reference, interval, tolerance):
    path, known = extra(reference, "asah")
    options = {"truth": "outcome", "positive": "Poor", "scores": "s100b", "interval": interval}

    gap = cutline.evaluate(path, **options, by="gender").slices[1].models["s100b"].gaps["roc_auc"]

    theirs = known["unpaired_delong"]
    assert (gap.value, gap.se) == close((theirs["difference"], theirs["se"]))
    assert gap.p == pytest.approx(theirs["p_normal"], rel=tolerance)


def test_a_gap_in_rates_has_newcombes_interval_and_holms_p():
    frame = world()
    right = (frame.s >= 0.5) == frame.y

    table = cutline.evaluate(frame, **FIXED, metrics="accuracy", rank_by="accuracy", by="g").table(
        "gaps"
    )

    (a, b) = (right[kept] for kept in (frame.g == 0, frame.g != 0))
    (a_low, a_high), (b_low, b_high) = (
        stats.binomtest(x.sum(), len(x)).proportion_ci(method="wilson") for x in (a, b)
    )
    gap = a.mean() - b.mean()
    ends = (
        gap - np.hypot(a.mean() - a_low, b_high - b.mean()),
        gap + np.hypot(a_high - a.mean(), b.mean() - b_low),
    )
    assert (table["low"][0], table["high"][0]) == pytest.approx(ends)
    assert np.sort(table["p_adjusted"]) == close(
        np.minimum(np.maximum.accumulate(np.sort(table["p"]) * [3, 2, 1]), 1)
    )


@pytest.mark.parametrize("groups", [2, 5, 60])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"bins": 4096}])
def test_the_default_reference_is_all_the_other_rows(groups, options):
    frame = world(2400, groups=groups)
    theirs = {
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "f1": lambda y, s, **w: sk.f1_score(y, s >= 0.5, **w),
    }

    result = cutline.evaluate(frame, **FIXED, metrics=list(theirs), by="g", **options)

    for each in result.slices[:3]:
        parts = frame[frame.g == each.value], frame[frame.g != each.value]
        weights = [part.w if "weights" in options else None for part in parts]
        for name, gap in each.models["s"].gaps.items():
            inside, outside = (
                theirs[name](p.y, p.s, sample_weight=w) for p, w in zip(parts, weights, strict=True)
            )
            assert abs(gap.value - (inside - outside)) <= 1e-12 + (gap.error_bound or 0)
        shares = [np.average(part.y, weights=w) for part, w in zip(parts, weights, strict=True)]
        assert each.prevalence_gap.value == close(shares[0] - shares[1])


@pytest.mark.parametrize("design", [{}, {"clusters": "c"}])
def test_all_the_rows_stand_in_well_for_a_small_slices_others(monkeypatch, design):
    options = FIXED | design | {"by": "g", "data": world(4000, groups=20)}
    exact = cutline.evaluate(**options).table("gaps")

    monkeypatch.setattr(gaps_module, "_FEW_SLICES", 0)
    quick = cutline.evaluate(**options).table("gaps")

    assert quick["value"] == close(exact["value"])
    assert quick["se"] == pytest.approx(exact["se"], rel=0.05)


def test_clusters_that_span_slices_have_the_jackknifes_error():
    frame = world(3000)

    def gap(rows):
        inside, outside = rows[rows.g == 0], rows[rows.g != 0]
        found = [
            [sk.roc_auc_score(p.y, p.s), np.mean(p.s[p.y == 1] >= 0.5)] for p in (inside, outside)
        ]
        return np.subtract(*found)

    jackknife = np.std([gap(frame[frame.c != c]) for c in range(200)], axis=0) * 199**0.5
    first, rest = (
        each.models["s"]
        for each in cutline.evaluate(frame, **FIXED, by={"g": frame.g > 0}, clusters="c").slices
    )

    assert [first.gaps[n].se for n in ("roc_auc", "recall")] == pytest.approx(jackknife, rel=0.02)
    assert first.gaps["recall"].se < 0.95 * np.hypot(
        first.metrics["recall"].se, rest.metrics["recall"].se
    )


@given(seed=st.integers(0, 999), clusters=st.sampled_from([None, "c"]))
def test_p_agrees_with_the_interval(seed, clusters):
    with quiet():
        table = cutline.evaluate(world(150, seed), **FIXED, by="g", clusters=clusters).table("gaps")

    assert ((table["p"] < 0.05) == ((table["low"] > 0) | (table["high"] < 0))).all()


def test_gaps_of_many_classes_labels_and_runs(monkeypatch):
    monkeypatch.setattr(gaps_module, "_FEW_SLICES", 0)
    random, g = np.random.default_rng(0), np.arange(1000) % 10
    y = random.integers(3, size=1000)
    p = [random.dirichlet([1, 1, 1], 1000) for _ in range(3)]
    tags, options = (
        random.integers(2, size=(1000, 3)),
        {"by": {"g": g}, "metrics": ["f1", "roc_auc"]},
    )

    def first(**given):
        return next(iter(cutline.evaluate(**given, **options).slices[0].models.values())).gaps

    def apart(metric, truth, output, **how):
        return np.subtract(
            *(metric(truth[k], output[k], average="macro", **how) for k in (g == 0, g > 0))
        )

    each = [apart(sk.f1_score, y, run.argmax(axis=1)) for run in p]
    pooled = first(truth=y, probabilities=dict(zip("abc", p, strict=True)), runs={"m": "*"})
    assert (pooled["f1"].value, pooled["f1"].se_runs) == close((np.mean(each), stats.sem(each)))
    assert first(truth=y, probabilities=p[0])["roc_auc"].value == close(
        apart(sk.roc_auc_score, y, p[0], multi_class="ovr")
    )
    assert first(truth=tags, scores=p[0], threshold=0.3)["f1"].value == close(
        apart(sk.f1_score, tags, p[0] >= 0.3)
    )


def test_max_gap_passes_only_when_the_whole_interval_is_within():
    frame = world(3000)
    options = {"truth": "y", "threshold": 0.5, "by": "g", "reference": {"g": 1}}
    gap = cutline.evaluate(frame, **options, scores="s").slices[0].models["s"].gaps["recall"]

    def gate(limit, **more):
        return cutline.gate(frame, **options, candidate="s", max_gap={"recall": limit}, **more)

    limits = -gap.low + 1e-6, -gap.low - 1e-6, -gap.high + 1e-6, -gap.high / 2
    assert [gate(x).outcome for x in limits] == ["pass", "undecided", "undecided", "fail"]
    checks = gate(0.5, require="roc_auc>=0.5").checks
    assert [(c.slice.value, c.bound, c.limit) for c in checks if c.kind == "gap"] == [
        (0, "within", 0.5),
        (2, "within", 0.5),
    ]
    assert "recall gap within ±0.5" in gate(0.5).to_markdown()
    assert {check.against for check in gate(0.5).checks} == {1}
    options["reference"] = {"g": 0}
    assert gate(-gap.high / 2).outcome == "fail"


def test_the_commands_take_references_gaps_and_searches(tmp_path):
    world(3000).to_csv(path := tmp_path / "rows.csv")
    shared = [
        str(path),
        "--truth=y",
        "--threshold=0.5",
        "--by=g:1",
        "--reference=g:1=>=1",
        "--json",
    ]

    gate = CliRunner().invoke(app, ["gate", *shared, "--candidate=s", "--max-gap=recall=0.05"])
    run = CliRunner().invoke(app, ["evaluate", *shared, "--score=s", "--search=g", "--search=w"])

    assert (gate.exit_code, strict_json(gate.stdout)["checks"][0]["slice"]["value"]) == (1, "<1")
    assert [each["rule"] for each in strict_json(run.stdout)["weak_slices"]] == [{"g": "0"}]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reference": {"g": 7}}, "'g' has no slice 7"),
        ({"reference": {"c": 1}}, "'c', which is not sliced by"),
        ({"reference": "g"}, "Write it as"),
        ({"by": None}, "max_gap compares slices"),
        ({"by": {"one": ["a"] * 900}}, "has only 'a'"),
        ({"max_gap": {"recall": 5}}, "0.05 for five points"),
        ({"threshold": None}, "needs a threshold"),
    ],
)
def test_refusals(options, words):
    usual = {
        "truth": "y",
        "candidate": "s",
        "threshold": 0.5,
        "by": "g",
        "max_gap": {"recall": 0.1},
    }
    with refused(words):
        cutline.gate(world(), **usual | options)


def year(share, shift):
    random = np.random.default_rng(1)
    day = pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(365, size=12_000), "D")
    late = day.month > 10
    y = random.random(12_000) < np.where(late, share, 0.15)
    frame = pd.DataFrame({"y": y, "s": random.normal(y * np.where(late, shift, 2)), "day": day})
    return cutline.evaluate(
        frame,
        truth="y",
        scores="s",
        by="day:month",
        metrics="precision",
        require="precision>=0.6",
        optimize="recall",
        resamples=20,
    )


@pytest.mark.parametrize(
    ("share", "shift", "said", "unsaid"),
    [
        (
            0.04,
            2,
            [
                "share of positives fell",
                "No change within the classes",
                "threshold may need moving",
            ],
            "worse",
        ),
        (0.15, 1, ["roc_auc fell .* from 2026-11 on", "worse ranking"], "share of positives"),
        (0.15, 2, ["no change is shown, though"], "worse"),
    ],
)
def test_drift_is_told_apart(share, shift, said, unsaid):
    text = " ".join(repr(year(share, shift)).split())

    assert_mentions(text, *said)
    assert unsaid not in text
    assert ("precision>=0.6 fails in 2026-11 and 2026-12" in text) == ((share, shift) != (0.15, 2))


def test_periods_are_drawn_along_time(tmp_path):
    result = year(0.15, 1)

    for plot in (cutline.plot.slices, cutline.plot.gaps):
        ax = plot(result, metric="roc_auc", ax=Figure().subplots())
        assert ax.get_xticklabels()[0].get_text() == "2026-01"
    result.to_html(page := tmp_path / "page.html")
    assert_mentions(
        page.read_text(encoding="utf-8"), "worse ranking", "Share of positives by day:month"
    )


def planted(seed=0, rows=8000, weak=True):
    random = np.random.default_rng(seed)
    y = 1 * (random.random(rows) < 0.3)
    frame = pd.DataFrame({f"x{k}": random.normal(size=rows) for k in range(4)})
    frame = frame.assign(y=y, s=random.normal(1.8 * y), site=random.choice(list("abcde"), rows))
    frame.loc[random.random(rows) < 0.05, "x1"] = np.nan
    for rows in ((frame.x0 < -0.84) & (frame.site == "c"), frame.x1.isna()) if weak else ():
        frame.loc[rows, "s"] = random.permutation(frame.s[rows])
    return frame


SEARCH = {"truth": "y", "scores": "s", "search": ["x*", "site"], "resamples": 20}


def test_two_weak_slices_are_found_once_each_whatever_the_order_or_the_file(tmp_path):
    frame = planted()
    frame.to_csv(path := tmp_path / "rows.csv", index=False)

    result = cutline.evaluate(frame, **SEARCH)

    found = {tuple(each.rule): each for each in result.weak_slices}
    assert set(found) == {("site", "x0"), ("x1",)}
    assert (found["x1",].rule["x1"], found["x1",].rows) == ("(missing)", frame.x1.isna().sum())
    edge = float(found["site", "x0"].rule["x0"].removeprefix("<"))
    assert found["site", "x0"].rows == ((frame.x0 < edge) & (frame.site == "c")).sum()
    assert all(each.gap.low < -0.38 < each.gap.high < 0 for each in found.values())
    for other in (frame[::-1], path):
        again = cutline.evaluate(other, **SEARCH).weak_slices
        assert [e.gap.value for e in again] == close([e.gap.value for e in result.weak_slices])
    assert "site is c and x0 <" in repr(result)


def test_none_found_says_what_could_have_been_missed():
    result = cutline.evaluate(planted(weak=False), **SEARCH)

    assert result.to_dict()["weak_slices"] == []
    assert_mentions(" ".join(repr(result).split()), r"No weak slice.*up to about 0\.\d+ in roc_auc")


def test_the_parts_share_no_cluster_and_no_row(monkeypatch):
    from cutline._analysis.slices import weak

    parts, real = [], weak._parts
    monkeypatch.setattr(weak, "_parts", lambda *given: parts.append(real(*given)) or parts[-1])
    frame = planted(rows=1000).assign(c=lambda d: d.index // 10, f=3)

    cutline.evaluate(frame, **SEARCH | {"search": "c"}, clusters="c")
    cutline.evaluate(frame, **SEARCH, frequency="f")

    assert not set(parts[0][0].search["c"]) & set(parts[0][1].search["c"])
    assert sum(part.frequency.sum() for part in parts[1]) == 3000


@pytest.mark.parametrize(
    "options",
    [
        {"rank_by": "accuracy", "weights": "w"},
        {"scores": ["s", "t"], "runs": {"m": ["s", "t"]}},
        {"rank_by": "average_precision", "prevalence": 0.2, "search": ["x1:q4", "day"]},
        {"truth": "k", "scores": None, "predictions": "said"},
    ],
)
def test_a_search_suits_any_model_and_metric(options):
    frame = planted().assign(
        w=lambda d: 1 + d.index % 2, t=lambda d: d.s + d.x3 / 9, k=lambda d: d.index % 3
    )
    frame = frame.assign(
        said=frame.k.where(frame.x1.notna() & (frame.x2 < 9) & (frame.index % 7 > 0), 0),
        day=pd.date_range("2026", periods=8000, freq="h"),
    )

    rules = [
        list(each.rule.values()) for each in cutline.evaluate(frame, **SEARCH | options).weak_slices
    ]

    assert any("(missing)" in rule for rule in rules)


def test_errors_are_the_furthest_on_the_wrong_side_and_stay_off_the_page(tmp_path):
    frame = world().assign(case=lambda d: [f"patient{k}" for k in d.index])
    frame.loc[:9, "s"] = np.nan
    wrong = frame[frame.s.notna() & ((frame.s >= 0.5) != frame.y)]
    worst = wrong.loc[(wrong.s - 0.5).abs().sort_values(ascending=False).index[:100]]

    with quiet():
        plain, named = (
            cutline.evaluate(frame, **FIXED, missing="drop", id=i) for i in (None, "case")
        )

    table = plain.table("errors")
    assert [table[n].tolist() for n in ("row", "truth", "score")] == [
        list(c) for c in (worst.index, worst.y, worst.s)
    ]
    assert (table["prediction"] == 1 - table["truth"]).all()
    assert named.table("errors")["row"].tolist() == list(worst.case)
    named.to_html(page := tmp_path / "page.html")
    assert "patient" not in page.read_text(encoding="utf-8")
    with refused("Under bins no row is kept"):
        cutline.evaluate(world(), **FIXED, bins=64).table("errors")
    with refused("search cannot be used with bins"):
        cutline.evaluate(world(), **FIXED, bins=64, search="g")


def test_errors_of_many_classes_and_labels():
    p = np.array([[0.6, 0.3, 0.1], [0.1, 0.1, 0.8], [0.2, 0.7, 0.1], [0.9, 0.05, 0.05]])

    with quiet():
        classes = cutline.evaluate(truth=list("bbca"), probabilities=p, labels=list("abc"))
        labels = cutline.evaluate(truth=np.eye(4, 3), scores=p, threshold=0.5)

    table = classes.table("errors")
    assert [table[n].tolist() for n in ("row", "prediction", "score")] == [
        [1, 2, 0],
        list("cba"),
        [0.8, 0.7, 0.6],
    ]
    table = labels.table("errors")
    assert set(zip(table["row"][:3], table["class"][:3], strict=True)) == {(1, 1), (2, 2), (3, 0)}


def months(shifts, skills):
    random, month = np.random.default_rng(0), np.arange(4).repeat(4000)
    y = np.tile(random.random(4000) < 0.3, 4)
    s = np.tile(random.normal(size=4000), 4) + np.array(skills)[month] * y + np.array(shifts)[month]
    rows = {"y": y, "s": s, "day": [f"2024-0{k + 1}-05" for k in month]}
    return " ".join(repr(cutline.evaluate(rows, **FIXED, by="day:month")).split())


def test_scores_that_only_shift_are_no_change_in_the_ranking():
    text = months([0, 0, 0, 1.5], [1.5] * 4)

    assert "roc_auc fell" not in text
    assert_mentions(text, "specificity fell", "scores shifted .* No change in the ranking")


def test_a_model_that_improved_is_not_called_worse():
    with quiet():
        assert_mentions(
            months([0] * 4, [1, 1, 1, 2.5]), r"roc_auc rose from \S+ to \S+ from 2024-04"
        )


def test_a_result_with_requirements_pickles():
    result = cutline.evaluate(world(), truth="y", scores="s", require="recall>=0.9", by="g")

    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
