"""Assertions and small inputs that several test files use."""

import json
import re
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

import cutline

CELLS = ("tp", "fp", "fn", "tn")


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-13, nan_ok=True)


def alike(expected):
    """A dict that holds text as well as numbers."""
    return {k: close(v) if isinstance(v, float) else v for k, v in expected.items()}


def leaves(value, path=()):
    """Nested dicts and lists as one dict, by path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: leaf for key, item in items for at, leaf in leaves(item, (*path, key)).items()}
    return {path: value}


def counts(table):
    """(tp, fp, fn, tn) of a Confusion, a result's counts or a dict."""
    return tuple(table[c] if isinstance(table, dict) else getattr(table, c) for c in CELLS)


def values(model):
    return {name: estimate.value for name, estimate in model.metrics.items()}


def assert_mentions(text, *patterns):
    for pattern in patterns:
        assert re.search(pattern, text, re.IGNORECASE), f"{pattern!r} is not in {text!r}"


@contextmanager
def refused(*patterns):
    """Expect an InputError whose message matches every pattern."""
    with pytest.raises(cutline.InputError) as caught:
        yield
    assert_mentions(str(caught.value), *patterns)


@contextmanager
def warned(*patterns):
    """Expect CutlineWarnings that between them match every pattern."""
    with pytest.warns(cutline.CutlineWarning) as caught:
        yield
    assert_mentions("\n".join(str(warning.message) for warning in caught), *patterns)


@contextmanager
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cutline.CutlineWarning)
        yield


def strict_json(text):
    def reject(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=reject)


def scores_in_order(order):
    """Scores for five positives then five negatives that rank them as `order`, highest first."""
    ranked = [(10 - place) / 11 for place in range(10)]
    return [s for kind in "PN" for s, c in zip(ranked, order, strict=True) if c == kind]


# `good` encloses `weak` and `sharp`. `sharp` leads `weak` up to FPR 0.4, and trails after it.
MODELS = {
    "y": [1] * 5 + [0] * 5,
    "good": scores_in_order("PPPPNPNNNN"),  # AUC 0.96
    "weak": scores_in_order("NNPPPPPNNN"),  # AUC 0.60
    "sharp": scores_in_order("PPPPNNNNNP"),  # AUC 0.80
}


def written(content, name="data"):
    """Save text or bytes under the working folder, and give the name back."""
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def findings(result):
    """Its JSON without the options, which also say how the same data were spelled."""
    return result.to_dict() | {"options": None, "findings": None}
