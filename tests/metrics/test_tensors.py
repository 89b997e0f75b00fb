"""`Confusion` and `Ranking` on tensors. CPU tensors take the same path as those on a GPU."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import close, counts, warned

import cutline
from cutline import Confusion, Ranking
from cutline._columns import labels
from cutline._kernels.tensors import is_tensor

METRICS = ["roc_auc", "average_precision", "ks", "partial_auc@0.2", "brier", "log_loss"]
RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 500)
S = (RNG.integers(0, 49, 500) + 16 * Y) / 64  # Tied, and exact in 16 bits.
W = RNG.choice([0, 0.1, 1, 7.3], 500)
GPUS = [pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "cupy")]


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is missing: run make engines")


@pytest.fixture(params=["cpu", *GPUS])
def put(request):
    """Copies an array to the device."""
    if request.param == "cupy":
        cupy = pytest.importorskip("cupy", reason="CuPy is missing")
        if not cupy.is_available():
            pytest.skip("there is no GPU")
        return cupy.asarray
    torch = request.getfixturevalue("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return lambda values: torch.tensor(np.asarray(values), device=request.param)


@pytest.fixture
def on_device(monkeypatch):
    """Fails the test if tensors fall back on the host's path."""
    as_labels = labels.as_labels

    def only_arrays(data, *arguments, **options):
        assert not is_tensor(data), "the rows were copied to the host"
        return as_labels(data, *arguments, **options)

    monkeypatch.setattr(labels, "as_labels", only_arrays)


def assert_same(ranking, expected):
    for name in METRICS:
        assert ranking.metric(name) == close(expected.metric(name))
        assert ranking.error_bound(name) == close(expected.error_bound(name))
    assert counts(ranking.at(0.5)) == close(counts(expected.at(0.5)))
    assert ranking.at(0.5).labels == expected.at(0.5).labels
    assert np.array(ranking.curve("fpr", "recall")) == close(
        np.array(expected.curve("fpr", "recall"))
    )


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize("thresholds", [None, [0.25, 0.5, 0.7]])
@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("y", "s"),
    [
        (Y, S),
        (Y > 0, S.astype(np.float16)),
        (Y.astype(np.float32)[:, None], S.astype(np.float32)[:, None]),
        ((2 * Y - 1).astype(np.int8), S),
    ],
    ids=["int", "bool", "columns", "signs"],
)
def test_rankings_equal_numpy(put, y, s, weights, thresholds):
    moved = None if weights is None else put(weights)

    ranking = Ranking.from_scores(put(y), put(s), weights=moved, thresholds=thresholds)

    assert_same(ranking, Ranking.from_scores(y, s, weights=weights, thresholds=thresholds))


@pytest.mark.usefixtures("on_device")
def test_bfloat16_and_gradients(torch):
    scores = torch.tensor(S, dtype=torch.bfloat16, requires_grad=True)
    weights = torch.tensor(W, requires_grad=True)

    ranking = Ranking.from_scores(torch.tensor(Y), scores * 1, weights=weights)

    assert_same(ranking, Ranking.from_scores(Y, S, weights=W))
    assert scores.tolist() == S.tolist()


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize("thresholds", [None, [0.5]])
def test_batches_add_up_and_pickle(put, thresholds):
    def rank(rows, move=put, **options):
        return Ranking.from_scores(move(Y[rows]), move(S[rows]), thresholds=thresholds, **options)

    whole = rank(slice(None), np.asarray)
    on_one = rank(Y == 0) + rank(Y == 1, weights=put(np.ones(Y.sum())))
    mixed = rank(slice(100)) + rank(slice(100, None), np.asarray)

    for ranking in (on_one, mixed, pickle.loads(pickle.dumps(on_one))):
        assert_same(ranking, whole)
    assert not re.search(b"torch|cupy", pickle.dumps(on_one))


def test_empty_and_one_class_batches(put):
    empty = Ranking.from_scores(put(Y[:0]), put(S[:0]))
    negatives = Ranking.from_scores(put(Y[Y == 0]), put(S[Y == 0]))

    assert_same(empty + Ranking.from_scores(put(Y), put(S)), Ranking.from_scores(Y, S))
    assert counts(Confusion.from_labels(put(Y[:0]), put(Y[:0]))) == (0, 0, 0, 0)
    with warned("no positives"):
        assert np.isnan(negatives.metric("roc_auc"))


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize("weights", [None, W, np.where(Y, 1e20, 1)], ids=["plain", "some", "vast"])
@pytest.mark.parametrize(
    ("y", "p"),
    [
        (Y, S >= 0.5),
        (Y > 0, S >= 0.5),
        (Y * 5 - 2, (S * 7).astype(np.int32)),
        (Y * 1.0, Y[:, None]),
    ],
    ids=["mixed", "bool", "many", "column"],
)
def test_confusions_equal_numpy(put, y, p, weights):
    found = Confusion.from_labels(put(y), put(p), weights=None if weights is None else put(weights))

    expected = Confusion.from_labels(y, p, weights=weights)
    assert repr(found.labels) == repr(expected.labels)
    assert found.matrix == close(expected.matrix)
    assert found.matrix.dtype == expected.matrix.dtype


@pytest.fixture
def deterministic(torch):
    """PyTorch's deterministic mode. On any device, it refuses what its manual says CUDA does."""

    class AsOnCuda(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **keywords or {})
            if function.__name__ in ("bincount", "cumsum") and result.is_floating_point():
                raise RuntimeError(f"{function.__name__} of floats is not deterministic on CUDA")
            return result

    torch.use_deterministic_algorithms(True)
    with AsOnCuda():
        yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.usefixtures("on_device", "deterministic")
@pytest.mark.parametrize("put", ["cpu", GPUS[0]], indirect=True)
def test_weights_work_in_pytorchs_deterministic_mode(put):
    for thresholds in (None, [0.25, 0.5, 0.7]):
        ranking = Ranking.from_scores(put(Y), put(S), weights=put(W), thresholds=thresholds)
        assert_same(ranking, Ranking.from_scores(Y, S, weights=W, thresholds=thresholds))

    confusion = Confusion.from_labels(put(Y), put(S >= 0.5), weights=put(W))
    assert confusion.matrix == close(Confusion.from_labels(Y, S >= 0.5, weights=W).matrix)


@pytest.mark.parametrize(
    ("make", "y", "other", "weights"),
    [
        (Ranking.from_scores, [0, 1, 1], [0.1, np.nan, 0.3], [1, 1, 1]),
        (Ranking.from_scores, [0, 1, 2], [0.1, 0.2, 0.3], [1, 1, 1]),
        (Ranking.from_scores, [3, 4, 4], [0.1, 0.2, 0.3], [1, 1, 1]),
        (Ranking.from_scores, [0, 0.5, 0.5], [0.1, 0.2, 0.3], [1, 1, 1]),
        (Ranking.from_scores, [0, np.inf, 0], [0.1, 0.2, 0.3], [1, 1, 1]),
        (Ranking.from_scores, [0, 1, 0.5], [0.1, 0.2, 0.3], [1, 1, 1]),
        (Ranking.from_scores, [0, 1], [0.1, 0.2, 0.3], [1, 1, 1]),
        (Ranking.from_scores, [0, 1], [[0.9, 0.1], [0.2, 0.8]], [1, 1]),
        (Ranking.from_scores, [0, 1, 1], [0.1, 0.2, 0.3], [1, -1, 1]),
        (Confusion.from_labels, [0, 1, 1], [0.1, 0.2, 0.3], [1, 1, 1]),
        (Confusion.from_labels, [0, np.nan, 1], [0, 1, 1], [1, 1, 1]),
        (Confusion.from_labels, [0, 1, 1], [0, 1, 1], [1, np.inf, 1]),
    ],
)
def test_bad_values_give_the_usual_errors(put, make, y, other, weights):
    messages = []
    for move in (np.asarray, put):
        with pytest.raises(cutline.InputError) as caught:
            make(move(y), move(other), weights=move(weights))
        messages.append(str(caught.value))

    assert messages[0] == messages[1]


def example(heading):
    page = (Path(__file__).parents[2] / "docs" / "scale.md").read_text(encoding="utf-8")
    return re.search(rf"# {heading}\n.*?```py\n(.*?)```", page, re.DOTALL)[1]


@pytest.mark.usefixtures("on_device", "torch")
def test_the_manuals_training_loop_learns():
    exec(example("A training loop"), names := {})

    assert names["ranking"].metric("roc_auc") > 0.8


PROCESS = """
import sys, cutline, torch, torch.distributed
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", init_method=sys.argv[2], rank=rank, world_size=2)
y, s = [([0, 1], [0.1, 0.2]), ([0, 1], [0.7, 0.8])][rank]
ranking = cutline.Ranking.from_scores(torch.tensor(y), torch.tensor(s))
{}
torch.distributed.destroy_process_group()
"""


@pytest.mark.usefixtures("torch")
def test_two_processes_merge_as_the_manual_says(tmp_path):
    code, store = PROCESS.format(example("Several processes")), (tmp_path / "store").as_uri()
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    processes = [
        subprocess.Popen([sys.executable, "-c", code, rank, store], stdout=subprocess.PIPE, env=env)
        for rank in "01"
    ]
    try:
        outputs = [process.communicate(timeout=120)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()

    # Each process alone would find 1.
    assert [float(output.split()[-1]) for output in outputs] == [0.75, 0.75]
