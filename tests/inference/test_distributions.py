"""The series for Student's distribution, against SciPy."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from cutline._inference.distributions import Scale, critical

DEGREES = np.array([1, 999.9, 1000, 1500.5, 1e4, 1e7, np.inf, np.nan])


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999, 1 - 1e-8])
def test_critical_values(level):
    expected = stats.t.isf((1 - level) / 2, DEGREES)

    np.testing.assert_allclose(critical(level, DEGREES), expected, rtol=1e-10)


@pytest.mark.parametrize("t", [0, 0.3, -1.96, 5, 12, 1e200, np.inf, np.nan])
def test_p_values(t):
    expected = 2 * stats.t.sf(abs(t), DEGREES)

    np.testing.assert_allclose(Scale(1, DEGREES).p(t), expected, rtol=1e-9, atol=1e-190)


def test_an_evaluation_of_ample_rows_does_without_scipy():
    code = """
import sys, numpy as np, cutline
random = np.random.default_rng(0)
y = random.random(7000) < 0.3
str(cutline.evaluate(truth=y, scores={"a": random.normal(y), "b": random.normal(y)}))
sys.exit("scipy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
