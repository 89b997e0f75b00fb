"""Each of several labels with its own requirement."""

import re

import numpy as np
from helpers import quiet, refused, warned

from cutline import evaluate, gate

LABELS = ["spam", "hate", "a:b"]
OPTIONS = {"truth": LABELS, "scores": "p_", "optimize": "recall", "resamples": 20}


def rows(seed=0, size=1500):
    random = np.random.default_rng(seed)
    table = {label: 1 * (random.random(size) < 0.2) for label in LABELS}
    return table | {f"p_{label}": random.normal(2.0 * table[label]) for label in LABELS}


def test_a_labels_own_limit_takes_the_place_of_the_general_one():
    require = ["precision>=0.8", "Spam:ppv>=0.6", "a:b:fpr<=0.01"]
    alone = {
        "spam": "precision>=0.6",
        "hate": "precision>=0.8",
        "a:b": ["precision>=0.8", "fpr<=0.01"],
    }

    result = evaluate(rows(), **OPTIONS, require=require)
    checks = gate(rows(1), decision=result.decision).checks

    for label, own in alone.items():
        single = evaluate(rows(), **OPTIONS | {"truth": label, "scores": f"p_{label}"}, require=own)
        assert result.decision.threshold[label] == single.decision.threshold
    limits = {("spam", 0.6), ("hate", 0.8), ("a:b", 0.8), ("a:b", 0.01)}
    assert sorted((check.label, check.limit) for check in checks) == sorted(limits)


def test_the_risk_is_shared_among_the_limits_that_apply():
    require = ["spam:precision>=0.8", "hate:precision>=0.7"]
    with warned("For 'a:b', the chosen threshold flags all but"):
        result = evaluate(rows(), **OPTIONS, require=require, guarantee=True)

    single = OPTIONS | {"truth": "spam", "scores": "p_spam", "require": "precision>=0.8"}
    assert (
        result.decision.threshold["spam"]
        == evaluate(rows(), **single, guarantee=True, level=0.975).decision.threshold
    )
    assert result.models["p_"].thresholds["a:b"].guaranteed is None


def test_the_flag_that_is_offered_works():
    table = rows()
    table["p_hate"] = np.round(table["p_hate"] / 2).clip(max=1)
    for sure in (False, True):
        with quiet():
            first = evaluate(table, **OPTIONS, require="precision>=0.8", guarantee=sure)
        (offer,) = re.findall("add require='(.*?)'", " ".join(first.warnings))

        with quiet():
            again = evaluate(table, **OPTIONS, require=["precision>=0.8", offer], guarantee=sure)

        assert offer.startswith("hate:precision>=0.")
        assert (first.decision, again.decision.require[1]) == (None, offer)


def test_a_limit_for_no_label_is_refused():
    with refused("no such label", "'spam'"):
        evaluate(rows(), **OPTIONS, require="spma:recall>=0.9")
    with refused("several labels to a row", "Write 'recall>=0.9'"):
        evaluate(rows(), truth="spam", scores="p_spam", require="spam:recall>=0.9")
