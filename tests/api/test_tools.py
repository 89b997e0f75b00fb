"""Fitting into other tools: numbers, flat keys and the JSON's options."""

import json
import re

from helpers import MODELS, close

import cutline


def test_an_estimate_works_as_its_value():
    models = cutline.evaluate(MODELS, truth="y", scores=["good", "weak"]).models
    good, weak = (each.metrics["roc_auc"] for each in models.values())

    assert (float(good), f"{good:.1%}", round(good, 1), good == 0.96) == (0.96, "96.0%", 1.0, True)
    assert 0.5 < weak <= 0.6 < good != weak
    assert (max(weak, good) is good, good - weak, 1 - weak) == (True, close(0.36), close(0.4))
    assert f"{good}".startswith("Estimate(")


def test_flat_keys_are_those_that_mlflow_takes():
    names = ["a=1", "a:1", "../模型", "x" * 300]
    scores = dict.fromkeys(names, MODELS["good"])

    flat = cutline.evaluate(truth=MODELS["y"], scores=scores, metrics="recall@fpr:0.2").flat()

    assert len(flat) == 4 * 8
    assert {type(each) for each in flat.values()} == {float}
    for key in flat:
        assert re.fullmatch(r"[\w. /-]{1,250}", key)
        assert not {"", ".", ".."} & set(key.split("/"))


def test_the_json_records_the_options_and_no_data():
    given = {"truth": MODELS["y"], "scores": {"m": MODELS["good"]}, "weights": [7.125] * 10}

    found = cutline.evaluate(**given, level=0.9).to_dict()
    gated = cutline.gate(**given, candidate="m", require="roc_auc>=0.5").to_dict()

    assert (found["version"], gated["version"]) == (cutline.__version__,) * 2
    assert (found["options"]["optimize"], found["options"]["level"]) == ("f1", 0.9)
    assert (gated["task"], gated["options"]["require"]) == ("binary", ["roc_auc>=0.5"])
    assert "7.125" not in json.dumps([found["options"], gated["options"]])
