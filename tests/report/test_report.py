"""The report, as a reader meets it in a browser."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import CELLS, close, counts, refused
from reports import CASES, HOSTILE, SHOWN, A, Y, each, result_of
from scipy.spatial import KDTree
from typer.testing import CliRunner

from cutline import Ranking, evaluate
from cutline._cli import cli
from cutline._report.documents import page as page_module

EVERY_POSITION = """() => {
  const slider = document.getElementById("threshold"), seen = [];
  for (let k = 0; k <= slider.max; k++) {
    slider.value = k;
    slider.dispatchEvent(new Event("input"));
    const ids = ["threshold-value", "tp", "fp", "fn", "tn", "precision", "recall", "f1"];
    seen.push(ids.map((id) => document.getElementById(id).textContent));
  }
  return seen;
}"""


def paths(page, role):
    return each(page, f'[data-role^="{role}"]', 'e.getAttribute("d")')


def number(text):
    return int(text) if re.fullmatch(r"-?\d+", text) else float(text.replace(",", ""))


def readout(page):
    threshold, *cells = (page.text_content(f"#{name}") for name in ("threshold-value", *CELLS))
    return number(threshold), tuple(map(number, cells))


@pytest.mark.parametrize("case", CASES)
def test_every_page_loads_cleanly_fits_a_phone_and_describes_its_charts(visit, case):
    result = result_of(case)
    page = visit(result)

    assert page.text_content("h1").startswith((result.verdict.best or "No model").rstrip("_"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    labels = each(page, "figure", 'e.querySelector("svg[role=img]").ariaLabel')
    assert labels
    assert all(len(label) > 40 for label in labels)
    assert not any(each(page, "svg:not([role=img])", 'e.ariaHidden !== "true"'))
    assert not any(each(page, "main [style]", '/nan|inf/.test(e.getAttribute("style"))'))


@pytest.mark.parametrize(
    ("case", "present", "absent"),
    [
        ("binary", ["ROC curves", "Differences", "Calibration", "by site", "Least cost"], []),
        ("multiclass", ["confusion matrix", "Most confused", "ROC curves"], ["by threshold"]),
        ("labels only", ["confusion matrix", "Differences"], ["ROC curves", "Calibration"]),
    ],
)
def test_a_page_has_only_what_applies(visit, case, present, absent):
    headings = " ".join(each(visit(result_of(case)), "h3", "e.textContent"))

    assert [title for title in present + absent if title in headings] == present


def test_the_keyboard_moves_the_slider(visit):
    result, ranking = result_of("binary"), Ranking.from_scores(Y, A)
    page = visit(result)
    start, marker = readout(page), paths(page, "roc-point-0")
    assert start[1] == counts(ranking.at(start[0])) == counts(result.models["a"].counts)

    seen = []
    for key in ("ArrowRight", "ArrowRight", "End", "Home"):
        page.press("#threshold", key)
        threshold, cells = readout(page)
        assert cells == counts(ranking.at(threshold))
        seen.append(threshold)
    assert A.min() == seen[3] < start[0] < seen[0] < seen[1] < seen[2] == np.inf
    assert paths(page, "roc-point-0") != marker

    page.press("#reset", "Enter")
    assert readout(page) == start


@pytest.mark.parametrize(
    "case",
    ["binary", "infinite scores", "long integers", "float32", "given thresholds", "weighted"],
)
def test_every_slider_position_has_the_counts_of_its_threshold(visit, case):
    page, given = visit(result_of(case)), CASES[case]

    for name, scores in given["scores"].items():
        ranking = Ranking.from_scores(Y, scores, weights=given.get("weights"))
        page.select_option("#model", label=name)
        positions = page.evaluate(EVERY_POSITION)
        assert len(positions) >= min(len(set(scores)), 100)
        for threshold, *cells in positions:
            table = ranking.at(number(threshold))
            assert [*map(number, cells[:4])] == pytest.approx(counts(table), rel=5e-4)
            for metric, text in zip(("precision", "recall", "f1"), cells[4:], strict=True):
                if table.tp:
                    value = table.metric(metric, prevalence=given.get("prevalence"))
                    assert float(text) == pytest.approx(value, abs=5.01e-4)


def test_tiny_weights_give_the_same_slider(visit):
    plain = visit(evaluate(truth=Y, scores=A, threshold=0.5)).text_content("#precision")
    page = visit(evaluate(truth=Y, scores=A, threshold=0.5, weights=np.full(len(Y), 1e-9)))

    assert page.text_content("#precision") == plain


def test_prevalence_moves_precision_but_not_the_roc_curves(visit):
    page = visit(result_of("binary"))
    before, roc, pr = readout(page), paths(page, "roc"), paths(page, "pr-0")

    page.fill("#prevalence-typed", "2")

    table = Ranking.from_scores(Y, A).at(before[0])
    precision = table.metric("precision", prevalence=0.02)
    assert float(page.text_content("#precision")) == pytest.approx(precision, abs=5e-4)
    assert precision < table.metric("precision") / 2
    assert roc
    assert (readout(page), paths(page, "roc")) == (before, roc)
    assert paths(page, "pr-0") != pr


def test_thinned_curves_stay_close_and_their_counts_exact(visit, tmp_path):
    random = np.random.default_rng(0)
    y = random.random(300_000) < 0.1
    scores = random.normal(y)
    ranking = Ranking.from_scores(y, scores)
    page = visit(evaluate(truth=y, scores=scores, resamples=20))
    page_text = (tmp_path / "report.html").read_text(encoding="utf-8")

    def drawn(role):
        d = re.search(rf'd="([^"]*)" data-role="{role}"', page_text)[1]
        points = np.array(re.findall(r"-?\d+", d), float).reshape(-1, 2).cumsum(axis=0) / 1e4
        return points[:, 0], 1 - points[:, 1]

    for role, axes in {"roc-0": ("fpr", "recall"), "pr-0": ("recall", "precision")}.items():
        vertices = np.column_stack(drawn(role))
        assert len(vertices) < 20_000
        line = np.linspace(vertices[:-1], vertices[1:], 10).reshape(-1, 2)
        full = np.column_stack([each[1:] for each in ranking.curve(*axes)[:2]])
        assert KDTree(line).query(full, p=np.inf)[0].max() <= 0.001

    positions = page.evaluate(EVERY_POSITION)
    thresholds = np.array([number(row[0]) for row in positions])
    for column, side in ((1, scores[y]), (2, scores[~y])):
        flagged = len(side) - np.sort(side).searchsorted(thresholds)
        assert [number(row[column]) for row in positions] == close(flagged.tolist())


@pytest.mark.parametrize("case", ["hostile models", "hostile classes"])
def test_names_stay_text_on_the_page(visit, case):
    page = visit(result_of(case))

    assert set(SHOWN) <= set(each(page, "th", "e.textContent"))
    assert page.evaluate("window.ran") is None
    assert each(page, "img, main script", "e.outerHTML") == []
    assert "\x1b" not in page.content()


def test_names_stay_text_in_the_terminal(tmp_path):
    path, names = tmp_path / "data.csv", [HOSTILE[0], *HOSTILE[2:]]
    pd.DataFrame({"y": Y} | dict.fromkeys(names, A)).to_csv(path, index=False)
    flags = [f"--score={name}" for name in names]

    run = CliRunner().invoke(cli.app, ["evaluate", str(path), "--truth=y", "--resamples=9", *flags])

    assert run.exit_code == 0
    assert [name for name in [SHOWN[0], *SHOWN[2:]] if name not in run.output] == []
    assert not {"\x1b", "\x07"} & set(run.output)


@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_report(tmp_path, monkeypatch, fault):
    def fail(*_):
        raise fault

    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr(page_module, "page", fail)

    with pytest.raises(fault):
        result_of("binary").to_html(path)

    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(path.name, "old")]


@pytest.mark.parametrize("target", ["absent/report.html", "."])
def test_an_unwritable_path_fails_before_the_work(tmp_path, monkeypatch, target):
    data, started = tmp_path / "data.csv", []
    data.write_text("y,s\n0,0.1\n1,0.9\n")
    monkeypatch.setattr(cli, "evaluate", lambda *_, **options: started.append(options))

    flags = ["--truth=y", "--score=s", f"--html={tmp_path / target}"]
    run = CliRunner().invoke(cli.app, ["evaluate", str(data), *flags])

    assert (run.exit_code, started) == (2, [])
    with refused("Cannot write"):
        result_of("binary").to_html(tmp_path / target)


def test_the_command_writes_the_page_without_matplotlib(tmp_path):
    (tmp_path / "data.csv").write_text("y,s\n" + "0,0.1\n1,0.9\n0,0.6\n1,0.5\n" * 9)
    command = "-X importtime -m cutline evaluate data.csv --truth y --score s --html report.html"

    run = subprocess.run([sys.executable, *command.split()], cwd=tmp_path, capture_output=True)

    assert run.returncode == 0
    assert b"jinja2" in run.stderr
    assert b"matplotlib" not in run.stderr
    assert "ROC curves" in (tmp_path / "report.html").read_text(encoding="utf-8")
