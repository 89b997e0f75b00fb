"""Which metric a name stands for."""

import pytest

import cutline
from cutline._metrics import registry


@pytest.mark.parametrize("name", ["lift", "f1"])
def test_a_users_metric_is_not_replaced_by_a_built_in_one_of_its_name(monkeypatch, name):
    monkeypatch.setattr(registry, "_USERS", {})

    def found(tp, fp, fn, tn):
        return tp / 100

    found.__name__ = name
    cutline.metric(direction="maximize", bounds=(0, 1))(found)
    given = {"truth": [1, 1, 0, 0, 1], "scores": {"m": [0.9, 0.8, 0.7, 0.2, 0.3]}, "threshold": 0.5}

    assert cutline.Confusion.from_counts(tp=7, fp=1, fn=1, tn=1).metric(name) == 0.07
    assert cutline.evaluate(**given, metrics=name).models["m"].metrics[name].value == 0.02
    assert cutline.evaluate(**given).models["m"].metrics["f1"].value == pytest.approx(2 / 3)
