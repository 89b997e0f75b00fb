"""Several labels to a row, against a real study, scikit-learn and the jackknife."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from helpers import close, counts, quiet, refused, strict_json, values, warned, written
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from typer.testing import CliRunner

import cutline
from cutline._cli.cli import app

FINDINGS = ["1dAVb", "RBBB", "LBBB", "SB", "AF", "ST"]
READERS = ["cardio_", "emergency_", "students_"]
LABELS = ["cat", "dog", "fox"]


def tagged(rows=300, seed=0):
    random = np.random.default_rng(seed)
    hard = random.normal(size=(rows, 1))
    y = hard + random.normal(size=(rows, 3)) < [-0.3, -0.8, -1.5]
    columns = {"site": np.arange(rows) % 3, "w": random.choice([0.5, 1, 3], rows)}
    for prefix, table in {
        "": 1 * y,
        "a_": 1 / (1 + np.exp(1 - random.normal(2.5 * y) - hard / 2)),
        "b_": 1 / (1 + np.exp(1 - random.normal(y * [1, 2, 0.5]))),
    }.items():
        columns |= {prefix + label: each for label, each in zip(LABELS, table.T, strict=True)}
    return pd.DataFrame(columns)


def matrix(frame, prefix=""):
    return frame[[prefix + label for label in LABELS]].to_numpy()


def evaluate(frame, **options):
    return cutline.evaluate(frame, **{"truth": LABELS, "scores": "a_", "resamples": 50} | options)


@pytest.fixture(scope="module")
def ecg(reference):
    return reference / "ecg" / "data.csv", json.loads((reference / "ecg/extra.json").read_text())


def test_the_ecg_studys_table(ecg):
    path, known = ecg
    names = {"f1": "macro_f1", "f1_micro": "micro_f1", "f1_weighted": "weighted_f1"}
    names |= {name: name for name in ("subset_accuracy", "hamming_loss")}
    given = {"scores": "dnn_", "predictions": READERS, "threshold": {"dnn_": known["thresholds"]}}

    result = cutline.evaluate(path, truth=FINDINGS, metrics=list(names), **given)

    assert (result.task, result.labels) == ("multilabel", tuple(FINDINGS))
    for name, model in result.models.items():
        theirs = known["at_thresholds"][name[:-1]]
        assert values(model) == close({ours: theirs[key] for ours, key in names.items()})
        tables = np.transpose(result._evaluation.tables[name])
        for (label, each), table in zip(theirs["per_finding"].items(), tables, strict=True):
            assert model.classes[label]["f1"].value == close(each["f1"])
            assert tuple(table) == counts(each)


def test_the_ecg_studys_scores_and_seeds(ecg):
    path, known = ecg
    metrics = ["roc_auc", "average_precision", "average_precision_micro", "f1"]
    scores = ["dnn_", "seed*_{label}"]

    result = cutline.evaluate(
        path, truth=FINDINGS, scores=scores, runs={"net": "seed*"}, metrics=metrics, resamples=20
    )

    dnn, runs = result.models["dnn_"], result.models["net"].runs
    for label, theirs in known["dnn_scores"].items():
        found = {name: dnn.classes[label][name].value for name in metrics[:2]}
        assert found == close({name: theirs[name] for name in found})
        assert dnn.classes[label]["f1"].value == close(theirs["best_f1"]["value"])
        assert dnn.thresholds[label].value == theirs["best_f1"]["optima"][-1]["threshold"]
    assert len(runs) == 10
    for name, run in runs.items():
        theirs = known["average_precision"][name[:-1]]
        assert [run[metrics[1]], run[metrics[2]]] == close([theirs["macro"], theirs["micro"]])


@given(seed=st.integers(0, 999), weighted=st.booleans())
def test_values_are_scikit_learns(seed, weighted):
    frame = tagged(80, seed)
    y, s, w = matrix(frame), matrix(frame, "a_"), frame.w.to_numpy() if weighted else None
    theirs = {"subset_accuracy": sk.accuracy_score(y, s >= 0.4, sample_weight=w)}
    theirs["hamming_loss"] = sk.hamming_loss(y, s >= 0.4, sample_weight=w)
    for how in ("macro", "micro", "weighted"):
        same = {"average": how, "sample_weight": w}
        theirs[f"f1_{how}"] = sk.f1_score(y, s >= 0.4, **same)
        theirs[f"roc_auc_{how}"] = sk.roc_auc_score(y, s, **same)
        theirs[f"average_precision_{how}"] = sk.average_precision_score(y, s, **same)
    theirs["mcc"] = np.mean(
        [sk.matthews_corrcoef(*each, sample_weight=w) for each in zip(y.T, s.T >= 0.4, strict=True)]
    )

    with quiet():
        result = cutline.evaluate(truth=y, scores=s, weights=w, threshold=0.4, metrics=list(theirs))

    found = values(result.models["scores"])
    assert {name: found[name] for name in theirs} == close(theirs)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_row_is_the_unit(clustered):
    """A label that repeats another adds nothing, so the averages keep the one label's error."""
    frame = tagged()
    y, s = frame.cat.to_numpy(), frame.a_cat.to_numpy()
    given = {"threshold": 0.4, "clusters": np.arange(300) // 5 if clustered else None}
    names = ["f1", "f1_micro", "f1_weighted", "roc_auc", "hamming_loss", "subset_accuracy"]

    one = cutline.evaluate(truth=y, scores=s, metrics=names[:1] + names[3:], **given)
    four = cutline.evaluate(
        truth=np.tile(y, (4, 1)).T, scores=np.tile(s, (4, 1)).T, metrics=names, **given
    )

    for name, found in four.models["scores"].metrics.items():
        alone = one.models["scores"].metrics["f1" if name.startswith("f1") else name]
        assert found.se == pytest.approx(alone.se, rel=1e-3)


def test_a_differences_error_is_the_jackknifes():
    frame = tagged(200)
    y, a, b = matrix(frame), matrix(frame, "a_") >= 0.4, matrix(frame, "b_") >= 0.4

    def macro_f1(said, kept):
        return np.mean(2 * (y & said)[kept].sum(0) / (y[kept].sum(0) + said[kept].sum(0)))

    gaps = [macro_f1(a, kept) - macro_f1(b, kept) for kept in ~np.eye(200, dtype=bool)]
    (pair,) = evaluate(frame, scores=["a_", "b_"], threshold=0.4).comparisons

    assert pair.differences["f1"].se == pytest.approx(np.std(gaps) * 199**0.5, rel=0.02)


def test_each_label_gets_the_threshold_that_it_would_alone():
    frame, rule = tagged(), {"optimize": "precision", "require": "recall>=0.8"}

    result = evaluate(frame, **rule)

    for label in LABELS:
        alone = cutline.evaluate(frame, truth=label, scores=f"a_{label}", **rule, resamples=20)
        assert result.thresholds["a_"][label] == alone.thresholds[f"a_{label}"]
    again = evaluate(frame, threshold=result.thresholds)
    assert values(again.models["a_"]) == close(values(result.models["a_"]))
    assert result.verdict.expected < result.models["a_"].metrics["precision"].value


def test_a_guarantee_shares_its_risk_among_labels_and_models():
    frame, rule = (
        tagged(900),
        {"optimize": "precision", "require": "recall>=0.8", "guarantee": True},
    )

    result = evaluate(frame, scores=["a_", "b_"], **rule)

    alone = cutline.evaluate(frame, truth="dog", scores="a_dog", level=1 - 0.05 / 6, **rule)
    assert result.thresholds["a_"]["dog"] == alone.thresholds["a_dog"]
    assert f"for all the {len(result.labels)} labels at once" in result.verdict.text


def test_a_label_that_cannot_meet_the_requirement_is_named_and_the_rest_go_on():
    frame = tagged(600).assign(a_fox=0.5, b_fox=0.5, b_cat=0.5)

    with warned("a_ and b_: For 'fox'|a_: For 'fox'", "never flagged"):
        result = evaluate(frame, scores=["b_", "a_"], optimize="recall", require="precision>=0.7")

    model = result.models["a_"]
    assert [each.source for each in model.thresholds.values()] == ["chosen", "chosen", "infeasible"]
    assert "recall" not in model.classes["fox"]
    found = sum(model.classes[label]["recall"].value for label in LABELS[:2])
    assert model.metrics["recall"].value == close(found / 3)
    assert model.metrics["precision"].high - model.metrics["precision"].low < 0.2
    assert (result.verdict.contenders, result.models["b_"].rank) == (("a_",), None)
    assert "cannot meet precision>=0.7 for 'fox'" in result.verdict.text


def test_a_label_that_no_row_has_gets_no_threshold():
    with warned("For 'fox', there are no positives"):
        model = evaluate(tagged().assign(fox=0)).models["a_"]

    assert model.thresholds["fox"].value is None
    both = [model.classes[label]["f1"].value for label in LABELS[:2]]
    assert model.metrics["f1"].value == close(np.mean(both))


def test_thresholds_that_fit_the_rows_do_not_beat_better_fixed_ones():
    random = np.random.default_rng(0)
    y = 1 * (random.random((500, 40)) < 0.03)
    tuned, fixed = (random.normal(2 * y) for _ in range(2))

    result = cutline.evaluate(truth=y, scores=tuned, predictions=1 * (fixed > 2.15), resamples=100)

    flattered, honest = (each.metrics["f1"] for each in result.models.values())
    assert flattered.value > honest.value > flattered.low
    assert result.verdict.contenders == ("predictions", "scores")
    assert "only as they chose its thresholds" in result.verdict.text


def test_every_form_of_input_gives_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, fixed = tagged(), {"threshold": 0.4}
    expected = values(evaluate(frame, **fixed).models["a_"])
    y, s = matrix(frame), matrix(frame, "a_")
    words = frame.assign(**{k: frame[k].map({0: "no", 1: "yes"}) for k in LABELS})
    shuffled = pd.DataFrame(s, columns=LABELS)[LABELS[::-1]]
    long = frame.assign(id=frame.index, model="m")

    for result in [
        evaluate(frame, scores="a_{label}", **fixed),
        evaluate(frame, scores=None, probabilities="a_", **fixed),
        evaluate(frame, scores={"m": {k: f"a_{k}" for k in LABELS}}, **fixed),
        evaluate(written(words.to_csv(sep=";"), "x.csv"), positive="yes", **fixed),
        evaluate(long, id="id", model_column="model", **fixed),
        evaluate(frame, threshold=dict.fromkeys(LABELS, 0.4)),
        evaluate(
            frame.assign(**{f"a_{k}": -frame[f"a_{k}"] for k in LABELS}),
            threshold=-0.4,
            lower_is_positive="a_",
        ),
        cutline.evaluate(truth=y.tolist(), scores=s.tolist(), **fixed),
        cutline.evaluate(truth=y > 0, scores={"m": s}, labels=LABELS, **fixed),
        cutline.evaluate(truth=frame[LABELS], scores=shuffled, **fixed),
    ]:
        assert values(*result.models.values()) == close(expected)


def test_frequency_is_repeated_rows_and_slices_are_their_own_rows():
    frame = tagged().assign(f=lambda d: 1 + d.site)
    repeated = frame.loc[frame.index.repeat(frame.f)].reset_index(drop=True)

    counted, spelt = evaluate(frame, frequency="f", by="site"), evaluate(repeated)

    for name, each in counted.models["a_"].metrics.items():
        other = spelt.models["a_"].metrics[name]
        assert (each.value, each.se) == pytest.approx((other.value, other.se))
    part = evaluate(frame[frame.site == 1], threshold=counted.thresholds)
    assert values(counted.slices[1].models["a_"]) == close(values(part.models["a_"]))


def test_the_bootstrap_resamples_whole_rows():
    plain, drawn = (
        evaluate(tagged(), threshold=0.4, interval=kind, resamples=600).models["a_"].metrics
        for kind in ("auto", "bootstrap")
    )

    assert [each.se for each in drawn.values()] == pytest.approx(
        [each.se for each in plain.values()], rel=0.15
    )


def test_the_gate_checks_whole_rows_and_needs_every_threshold():
    frame, given = tagged(), {"truth": LABELS, "candidate": "a_", "baseline": "b_"}
    right = [((matrix(frame, p) >= 0.4) == matrix(frame)).all(axis=1).mean() for p in ("a_", "b_")]

    result = cutline.gate(
        frame, **given, threshold=0.4, margins={"subset_accuracy": 0.05, "f1": 0.05}
    )

    assert result.checks[0].estimate.value == close(right[0] - right[1])
    assert result.outcome == "pass"
    assert "macro f1" in repr(result)
    assert "macro subset" not in repr(result)
    with refused("threshold for every label of 'a_'"):
        cutline.gate(frame, **given, threshold={"a_": {"cat": 0.4}}, require="recall>=0.5")


def test_the_command_takes_a_repeated_truth(tmp_path):
    tagged().to_csv(path := tmp_path / "rows.csv")
    command = ["evaluate", str(path), "--json", *(f"--truth={label}" for label in LABELS)]
    thresholds = ["--threshold=0.4", "--threshold=a_:dog=0.3", "--threshold=fox=0.2"]

    def run(*flags):
        return strict_json(CliRunner().invoke(app, [*command, *flags]).stdout)

    several = run("--score=*_", *thresholds)

    used = {n: [t["value"] for t in m["thresholds"].values()] for n, m in several["models"].items()}
    assert used == {"a_": [0.4, 0.3, 0.2], "b_": [0.4, 0.4, 0.2]}


@pytest.mark.parametrize(
    ("truth", "score", "words"),
    [
        (["cat", "fox"], "a_fox", "'a_fox' is one column.*give --truth once"),
        (["fox", "fox"], "a_fox", "names a column twice"),
        (["kat", "phox"], "a_", "no column 'kat'"),
    ],
)
def test_a_repeated_truth_never_means_the_last(tmp_path, truth, score, words):
    tagged().to_csv(path := tmp_path / "rows.csv")
    flags = [*(f"--truth={name}" for name in truth), f"--score={score}"]

    done = CliRunner().invoke(app, ["evaluate", str(path), *flags])

    assert done.exit_code == 2
    assert re.search(words, " ".join(done.stderr.split()))


@pytest.mark.parametrize("models", [["a_"], ["a_", "b_"]])
def test_a_labels_threshold_wins_over_a_models(models):
    result = evaluate(tagged(), scores=models, threshold={"dog": 0.6, "a_": 0.3})

    assert result.thresholds["a_"] == {"cat": 0.3, "dog": 0.6, "fox": 0.3}


def test_a_list_as_long_as_the_data_is_still_the_labels():
    data = {"cat": [0.9, 0.2], "dog": [0.1, 0.8]}

    with quiet():
        result = cutline.evaluate(data, truth=["cat", "dog"], scores="cat", positive="cat")

    assert result.task == "binary"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"scores": "a_cat"}, "needs a column for each.*'a_catcat'"),
        ({"truth": ["cat", "dgo"]}, "no column 'dgo'.*'dog'"),
        (
            {"truth": ["cat", "site"], "scores": {"m": {"cat": "a_cat", "site": "w"}}},
            "'site' holds 2",
        ),
        ({"predictions": "b_"}, "Pass scores as scores"),
        ({"optimize": "f1_micro"}, "mixes the labels"),
        ({"optimize": "subset_accuracy"}, "mixes the labels"),
        ({"require": "recall_micro>=0.5"}, "holds for each label"),
        ({"metrics": "roc_auc_ovo"}, "exclude each other"),
        ({"threshold": {"a_": {"cow": 0.5}}}, "'cow', which is not a label"),
        ({"prevalence": 0.1}, "prevalence cannot be used with several labels"),
        ({"bins": 64}, "Several labels cannot be used with bins"),
    ],
)
def test_refusals(options, words):
    with refused(words):
        evaluate(tagged(), **options)


def test_the_summary_tables_plots_and_page_put_the_weakest_label_first(tmp_path):
    from matplotlib.figure import Figure

    result = evaluate(tagged(), scores=["a_", "b_"], by="site")
    classes = result.models["a_"].classes
    weakest = sorted(LABELS, key=lambda label: classes[label]["f1"].value)

    rows = repr(result).partition("\nlabel ")[2].splitlines()[1:4]
    assert [row.split()[0] for row in rows] == weakest
    assert set(result.table("thresholds", grid=0.5)["class"]) == set(LABELS)
    assert set(result.table("slices")["class"]) == {*LABELS, None}
    for name in set(cutline.plot.__all__) - {"f_surface", "winners", "decision_curve"}:
        assert getattr(cutline.plot, name)(result, ax=Figure().subplots()).has_data()
    ticks = cutline.plot.confusion(result, ax=Figure().subplots()).get_yticklabels()
    assert [tick.get_text().split()[0] for tick in ticks] == weakest
    result.to_html(page := tmp_path / "page.html")
    assert "a: errors by label" in page.read_text(encoding="utf-8")
    assert pickle.loads(pickle.dumps(result)).thresholds == result.thresholds
