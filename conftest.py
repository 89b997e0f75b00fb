"""Plots in tests and doctests open no window, and leave no figure behind."""

import os
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"
# The tests run side by side, where OpenBLAS's threads would only spin on each other's cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
