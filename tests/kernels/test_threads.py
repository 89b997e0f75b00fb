"""Threads change the time, and nothing else."""

import threading
import time

import numpy as np
import pytest

from cutline import InputError, Ranking, evaluate, metrics
from cutline._kernels import machine, threads

MANY = threads.PARALLEL_ROWS + 1000


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 8)
    for name in ("CUTLINE_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("own", "openmp", "expected"),
    [("", "", 8), ("3", "1", 3), ("", "2", 2), ("", "4,2", 4), ("99", "", 8), ("", "auto", 8)],
)
def test_the_environment_caps_the_threads(monkeypatch, own, openmp, expected):
    monkeypatch.setenv("CUTLINE_THREADS", own)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)

    assert threads.workers() == expected


@pytest.mark.parametrize("cap", ["0", "-1", "two"])
def test_a_wrong_cap_is_named(monkeypatch, cap):
    monkeypatch.setenv("CUTLINE_THREADS", cap)

    with pytest.raises(InputError, match=r"CUTLINE_THREADS is .* Set it to 1 or more"):
        threads.workers()


def test_calls_within_calls_share_the_cap(monkeypatch):
    monkeypatch.setenv("CUTLINE_THREADS", "3")
    running, seen = set(), []

    def inner(item):
        running.add(threading.get_ident())
        time.sleep(0.005)
        seen.append(len(running))
        running.remove(threading.get_ident())
        return item

    found = threads.each(lambda k: threads.each(inner, range(k), MANY), [9, 2, 7, 12], MANY)

    assert found == [list(range(k)) for k in (9, 2, 7, 12)]
    assert 1 < max(seen) <= 3


def test_the_first_items_error_is_the_one_raised():
    def failing(item):
        time.sleep(0.05 * (item == 0))
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        threads.each(failing, range(4), MANY)


def two_classes(random):
    y = random.random(MANY) < 0.3
    data = {"y": y, "a": random.normal(y), "b": random.normal(y).round(2), "c": random.normal(y)}
    data |= {"w": random.uniform(0.5, 3, MANY), "g": random.integers(3, size=MANY)}
    given = {"truth": "y", "scores": list("abc"), "by": "g", "resamples": 64}
    return [
        evaluate(data, **given).to_dict(),
        evaluate(data, **given, weights="w", interval="bootstrap").to_dict(),
    ]


def many_classes(random):
    y, p = random.integers(12, size=30_000), random.dirichlet(np.ones(12), 30_000)
    return evaluate(truth=y, probabilities=p, labels=list(range(12))).to_dict()


def bare(random):
    y = random.random(4_300_000) < 0.6
    s, w = random.normal(y), random.random(len(y))
    return [
        Ranking.from_scores(y, s).metric("average_precision"),
        metrics.roc_auc_score(y, s, sample_weight=w),
        metrics.f1_score(y, s > 0, sample_weight=w),
    ]


@pytest.mark.parametrize("job", [two_classes, many_classes, bare])
def test_results_are_the_same_on_any_number_of_threads(monkeypatch, job):
    started, start, found = [], threading.Thread.start, []
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
    counts = []
    for cap in "127":
        monkeypatch.setenv("CUTLINE_THREADS", cap)
        started.clear()
        found.append(job(np.random.default_rng(0)))
        counts.append(len(started))

    assert 0 == counts[0] < counts[1] < counts[2]
    assert found[0] == found[1] == found[2]
