"""Each constant of the methods, pinned by a case that can be worked out by hand."""

import numpy as np
import pytest
from helpers import close
from scipy.stats import norm, t

from cutline import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")

Z = norm.ppf(0.975)


@pytest.mark.parametrize("m", [20, 150, 400])
def test_a_perfect_auc_reaches_as_far_as_unseen_positives_among_the_negatives_would_move_it(m):
    y, n = np.arange(5 * m) < m, 4 * m
    found = evaluate(truth=y, scores={"m": -np.arange(5 * m)}).models["m"].metrics["roc_auc"]

    degrees = (1 / m + 1 / n) ** 2 / (1 / (m * m * (m - 1)) + 1 / (n * n * (n - 1)))
    # Each such positive is beaten by half of the negatives.
    reach = t.ppf(0.975, degrees) ** 2 / 2 / m
    assert 1 - found.low == pytest.approx(reach / (1 + reach), rel=1e-4)


def test_a_cells_weights_are_averaged_with_five_rows_like_the_other_class():
    given = {"truth": [1, 1, 0, 0], "predictions": {"m": [1, 0, 1, 0]}, "metrics": "recall"}
    result = evaluate(**given, weights=[1, 8, 1, 8], frequency=[40, 3, 10, 50])
    found, usual = result.models["m"].metrics["recall"], (40 + 3 * 64) / 64

    like = [w * (usual / w) ** (1 / (1 + rows)) for w, rows in [(1, 50), (8, 53)]]
    cells = zip([(40, 40), (24, 192)], like, strict=True)
    hit, miss = ((w2 + 5 * u**2) / (w + 5 * u) for (w, w2), u in cells)
    size = 64 / (hit * 3 / 8 + miss * 5 / 8)
    assert (found.high - 5 / 8) ** 2 == pytest.approx(Z**2 * found.high * (1 - found.high) / size)


@pytest.mark.parametrize(("weight", "apart"), [(1.4, False), (1.6, True), (20, True)])
def test_thinning_the_negatives_leaves_recall_as_it_was(weight, apart):
    given = {
        "truth": [1, 1, 0, 0],
        "predictions": {"m": [1, 0, 1, 0]},
        "frequency": [40, 3, 10, 50],
    }
    plain, thinned = (
        evaluate(**given, weights=[1, 1, w, w]).models["m"].metrics["recall"] for w in (1, weight)
    )

    assert (thinned.low == close(plain.low)) == apart


def recall_in_tens(found):
    given = {"truth": np.ones(80, int), "predictions": {"m": found}, "clusters": np.arange(80) // 8}
    return evaluate(**given).models["m"].metrics["recall"]


def test_a_design_effect_is_the_jackknifes():
    # Ten clusters of eight positives, half of them found, but for one with all and one with none.
    found = np.arange(80) % 2
    found[:8], found[8:16] = 1, 0

    z = t.ppf(0.975, 9 / (1 - 1 / 8)) * np.sqrt((2 * 16 / 20) * 10 / 9)
    assert recall_in_tens(found).high == pytest.approx(0.5 + z / 2 / np.sqrt(80 + z**2), rel=1e-4)


def test_clusters_without_an_error_count_as_one_row_each():
    z = t.ppf(0.975, 9 / (1 - 1 / 8))

    assert recall_in_tens(np.ones(80, int)).low == pytest.approx(10 / (10 + z**2))


def test_clusters_that_are_all_alike_halve_the_variance_at_most():
    z = t.ppf(0.975, 9 / (1 - 1 / 8)) * 0.5**0.5

    high = recall_in_tens(np.arange(80) % 2).high
    assert high == pytest.approx(0.5 + z / 2 / np.sqrt(80 + z**2), rel=1e-4)


def test_optimism_is_five_quarters_of_what_the_resamples_show():
    # The threshold is the lowest positive. A resample's is the kth lowest with chance about
    # (1 - 1 / e) / e**k, and then misses k of the 50.
    y = np.arange(500) % 10 == 0
    given = {"optimize": "specificity", "require": "recall>=1", "resamples": 20_000}
    recall = evaluate(truth=y, scores={"m": np.arange(500)}, **given).models["m"].metrics["recall"]

    assert 50 / (50 + Z**2) - recall.low == pytest.approx(1.25 / (np.e - 1) / 50, rel=0.04)


@pytest.mark.parametrize(("clusters", "warns"), [(26, True), (28, False)])
def test_under_about_thirty_clusters_there_is_a_warning(clusters, warns):
    row = np.arange(20 * clusters)
    result = evaluate(truth=row % 2, predictions={"m": row % 3 > 0}, clusters=row // 20)

    assert any(f"about {clusters} of equal size" in text for text in result.warnings) == warns
