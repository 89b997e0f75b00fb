"""`cutline.plot`, and results in a notebook."""

from html.parser import HTMLParser

import matplotlib as mpl
import numpy as np
import pytest
from helpers import close, refused
from matplotlib import pyplot
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from reports import AWKWARD, HOSTILE, NAMED, SHOWN, A, Y, result_of, sweep

from cutline import Confusion, InputError, Ranking, evaluate, plot

OF_RESULTS = [name for name in plot.__all__ if name != "f_surface"]
CURVES = ["roc", "precision_recall", "gain", "lift"]
RANKING = Ranking.from_scores(Y, A)


def drawn(name, case="binary", **options):
    return getattr(plot, name)(result_of(case), ax=Figure().subplots(), **options)


def has_line(ax, x, y):
    wanted = np.column_stack([x, y])
    return any(
        line.get_xydata().shape == wanted.shape
        and np.allclose(line.get_xydata(), wanted, equal_nan=True)
        for line in ax.lines
    )


def vertices(ax):
    return {(round(x, 9), round(y, 9)) for line in ax.lines for x, y in line.get_xydata().tolist()}


def points(x, y):
    return {(round(a, 9), round(b, 9)) for a, b in np.column_stack([x, y]).tolist() if b == b}


@pytest.mark.parametrize("name", plot.__all__)
def test_each_draws_on_the_given_axes_and_changes_nothing_global(name):
    arguments = [result_of("binary")] * (name in OF_RESULTS)
    ax, figures, settings = Figure().subplots(), pyplot.get_fignums(), mpl.rcParams.copy()

    assert getattr(plot, name)(*arguments, ax=ax) is ax

    assert ax.has_data()
    assert pyplot.get_fignums() == figures
    assert dict.items(mpl.rcParams) == dict.items(settings)


def test_without_axes_there_is_a_new_figure():
    first, second = (plot.roc(result_of("binary")).figure for _ in range(2))

    assert first is not second


@pytest.mark.parametrize(
    ("name", "x", "y"),
    [
        ("roc", "fpr", "recall"),
        ("precision_recall", "recall", "precision"),
        ("gain", "flagged", "recall"),
        ("lift", "flagged", "lift"),
    ],
)
def test_curves_pass_through_the_rankings_points(name, x, y):
    ax, at = drawn(name, model="a"), RANKING.at(result_of("binary").thresholds["a"])

    assert points(*RANKING.curve(x, y)[:2]) <= vertices(ax)
    assert has_line(ax, [at.metric(x)], [at.metric(y)])


def test_precision_is_drawn_as_steps_whose_area_is_average_precision():
    line = max(drawn("precision_recall", model="a").lines, key=lambda line: len(line.get_xdata()))
    x, y = line.get_xydata().T

    assert np.nansum(np.diff(x) * (y[1:] + y[:-1]) / 2) == close(
        RANKING.metric("average_precision")
    )


def test_thresholds_shows_each_metric_and_the_choice():
    ax, (precision, recall, scores) = drawn("thresholds"), RANKING.curve("precision", "recall")

    assert points(scores[1:], precision[1:]) | points(scores[1:], recall[1:]) <= vertices(ax)
    assert has_line(ax, [result_of("binary").thresholds["a"]] * 2, [0, 1])


def test_distributions_are_each_class_histogram():
    for label, line in enumerate(drawn("distributions").lines[:2]):
        x, y = line.get_xydata().T
        assert y[1:-1:2] == close(np.histogram(A[label == Y], x[::2])[0] / np.sum(label == Y))


def test_calibration_has_ten_groups():
    groups = np.argsort(-A).reshape(10, -1)

    assert has_line(drawn("calibration"), A[groups].mean(axis=1), Y[groups].mean(axis=1))


def test_estimates_are_drawn_with_their_intervals():
    result = result_of("binary")
    gap = result.comparisons[0].differences["f1"]
    parts = [each.models["b"].metrics["f1"] for each in result.slices]

    for name, estimates in {"differences": [gap], "slices": parts}.items():
        lines = [tuple(line.get_xdata()) for line in drawn(name, metric="f1").lines]
        for each in estimates:
            assert {(each.low, each.high), (each.value,)} <= set(lines)


def test_winners_are_the_verdicts_ranges():
    spans = [(min(x := p.get_xy()[:, 0]), max(x)) for p in drawn("winners").patches]

    assert spans == [(w.low, w.high) for w in result_of("binary").verdict.best_by_prevalence]


def test_confusion_has_the_truth_in_rows():
    c = result_of("binary").models["a"].counts
    cells = {text.get_position(): int(text.get_text()) for text in drawn("confusion").texts}

    assert cells == {(0, 0): c.tp, (1, 0): c.fn, (0, 1): c.fp, (1, 1): c.tn}


def test_f_surface_has_the_gradient_of_f_beta():
    ax = plot.f_surface(2, ax=Figure().subplots())
    arrows = next(each for each in ax.collections if isinstance(each, Quiver))
    p, r = arrows.X, arrows.Y

    np.testing.assert_allclose(arrows.U, 5 * r**2 / (4 * p + r) ** 2, rtol=1e-4)
    np.testing.assert_allclose(arrows.V, 20 * p**2 / (4 * p + r) ** 2, rtol=1e-4)
    assert len(ax.figure.axes) == 3


@pytest.mark.parametrize(
    ("name", "case", "options", "message"),
    [
        ("roc", "labels only", {}, "Pass scores"),
        ("roc", "binary", {"model": "c"}, "no model"),
        ("thresholds", "multiclass", {}, "two classes"),
        ("differences", "one model", {}, "no differences"),
        ("slices", "one model", {}, "no slices"),
        ("calibration", "9 models", {}, "probabilities"),
        ("confusion", "all infeasible", {}, "infeasible"),
    ],
)
def test_a_chart_that_does_not_apply_says_why(name, case, options, message):
    with refused(message):
        drawn(name, case, **options)


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_results_are_drawn(case):
    done, renderer = [], RendererAgg(640, 480, 100)
    for name in OF_RESULTS:
        try:
            ax = drawn(name, case)
        except InputError:
            continue
        # Only the marks are rendered: text is most of the time, and has its own tests.
        for artist in [*ax.lines, *ax.patches, *ax.images]:
            artist.draw(renderer)
        assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()
        done.append(name)

    assert set(CURVES) <= set(done)


@pytest.mark.filterwarnings("ignore:Glyph")  # on a machine with no Chinese font
@pytest.mark.parametrize("name", ["roc", "slices", "confusion"])
def test_names_stay_text_in_plots(name):
    ax = drawn(name, "hostile classes" if name == "confusion" else "hostile models")
    ax.figure.draw_without_rendering()

    texts = ax.get_legend().get_texts() if name == "roc" else ax.get_yticklabels()
    assert not any(text.get_parse_math() for text in texts)
    unwrapped = "".join("".join(text.get_text().split()) for text in texts)
    for shown in SHOWN:
        assert shown.replace(" ", "") in unwrapped


@pytest.mark.filterwarnings("ignore:Glyph", "error:constrained_layout")
@pytest.mark.parametrize("name", ["roc", "slices", "differences", "confusion"])
def test_long_names_leave_room_for_the_chart(name):
    ax = getattr(plot, name)(result_of("long classes" if name == "confusion" else "long models"))
    ax.figure.draw_without_rendering()

    assert ax.get_position().width > 0.3
    assert ax.figure.bbox.padded(1).count_contains(ax.get_tightbbox().corners()) == 4


def test_names_wrap_and_the_legend_and_notes_keep_clear_of_the_curves():
    given = sweep(3, rows=400)
    result = evaluate(**given)
    ax = plot.precision_recall(result)
    ax.figure.draw_without_rendering()

    legend = ax.get_legend()
    rows = [text.get_text() for text in plot.leaderboard(result).get_yticklabels()]
    for texts in (rows, [text.get_text() for text in legend.get_texts()][:3]):
        assert [text.count("\n") for text in texts] == [1, 1, 1]
        assert all(name in "".join(texts).replace("\n", "") for name in given["scores"])
    covered = [ax.bbox, *(note.get_window_extent() for note in ax.texts)]
    assert legend.get_window_extent().count_overlaps(covered) == 0
    assert ax.texts
    assert all(note.get_bbox_patch() for note in ax.texts)


class Notebook(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_notebooks_show_tables():
    result = result_of("binary")

    assert {result.verdict.text, "roc_auc", "a", "b"} <= set(Notebook(result).texts)
    assert Notebook(Confusion.from_counts(tp=8, fp=2, fn=1, tn=89)).texts[-2:] == ["1", "8"]
    assert f"{RANKING.metric('roc_auc'):.3f}" in Notebook(RANKING).texts


def test_a_matrix_of_many_classes_is_one_line_in_a_notebook():
    confusion = Confusion.from_labels(range(21), range(21))

    assert Notebook(confusion).texts == [repr(confusion)]


def test_names_stay_text_in_notebooks():
    ranking = Ranking.from_scores(HOSTILE[:2] * 2, [4, 3, 2, 1], positive=HOSTILE[0])
    confusion = Confusion.from_labels(HOSTILE, HOSTILE)

    for shown in (ranking, confusion, *map(result_of, NAMED)):
        notebook = Notebook(shown)
        assert notebook.tags <= {"div", "p", "table", "tr", "th", "td"}
        assert "\x1b" not in "".join(notebook.texts)
    assert set(SHOWN) <= set(Notebook(confusion).texts)
