"""`predict` and `apply` read a model's output as `evaluate` does, and refuse what it refuses."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mentions, refused
from typer.testing import CliRunner

from cutline import Decision, evaluate
from cutline._cli.cli import app

PETS = ["dog", "cat", "bird"]
TAGS = ["a", "b"]

pytestmark = pytest.mark.filterwarnings("ignore::cutline.CutlineWarning")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pets(order=PETS):
    """Probabilities in quarters, so that many rows have a tie."""
    random = np.random.default_rng(0)
    quarters = random.multinomial(4, [1 / 3] * 3, 60) / 4
    table = pd.DataFrame({f"p_{pet}": quarters[:, PETS.index(pet)] for pet in order})
    lists = table.to_numpy().tolist()
    objects = [json.dumps(dict(zip(order, row, strict=True))) for row in lists]
    return table.assign(y=random.choice(PETS, 60), lists=list(map(str, lists)), objects=objects)


def matrix(table, order):
    return table[[f"p_{pet}" for pet in order]].to_numpy()


def apply(decision, table, *flags):
    """The decisions, or the error's text."""
    decision.save("d.json")
    table.to_csv("in.csv", index=False)
    done = CliRunner().invoke(app, ["apply", "d.json", "in.csv", "--out", "out.csv", *flags])
    if done.exit_code:
        return " ".join(done.stderr.split())
    return pd.read_csv("out.csv", keep_default_na=False).decision.tolist()


def assert_decides_as_counted(result, table, data):
    """The first of the most probable classes, in the order of the result's labels."""
    expected = [result.labels[k] for k in matrix(table, result.labels).argmax(axis=1)]
    (model,) = result.models.values()
    assert {(y, said): n for y, said, n in model.cells} == (
        pd.Series(zip(table.y, expected, strict=True)).value_counts().to_dict()
    )
    result.decision.save("d.json")
    for decision in (result.decision, Decision.load("d.json")):
        assert decision.predict(data).tolist() == expected
        assert decision.predict(matrix(table, result.labels)).tolist() == expected
    return expected


@pytest.mark.parametrize("labels", [None, ["cat", "dog", "bird"]])
@pytest.mark.parametrize("form", ["p_", "objects"])
@pytest.mark.parametrize("order", list(permutations(PETS)), ids="-".join)
def test_the_order_of_the_columns_does_not_change_the_classes(order, form, labels):
    table = pets(order)
    result = evaluate(table, truth="y", probabilities=form, labels=labels)

    expected = assert_decides_as_counted(result, table, table)

    assert apply(result.decision, pets(order[::-1])) == expected


@pytest.mark.parametrize("naming", [{"labels": PETS}, {"recode": dict(enumerate(PETS))}])
def test_a_list_or_an_array_is_read_again_in_its_own_order(naming):
    table = pets()
    array = matrix(table, PETS)

    assert_decides_as_counted(
        evaluate(table, truth="y", probabilities="lists", **naming), table, table
    )
    for given in (array, array.tolist(), pd.Series(array.tolist())):
        result = evaluate(truth=table.y, probabilities=given, **naming)
        assert_decides_as_counted(result, table, given)


def test_a_frame_with_a_column_for_each_class_is_read_again_by_name():
    table = pets()
    frame = pd.DataFrame(matrix(table, PETS), columns=PETS)

    assert_decides_as_counted(evaluate(truth=table.y, probabilities=frame), table, frame)


@pytest.mark.parametrize(
    ("form", "change", "words"),
    [
        ("p_", {"p_fox": 0.25}, "'p_fox'"),
        ("p_", {"p_cat": 3.5}, "'p_cat'.* not between 0 and 1"),
        ("p_", {"p_cat": -0.1}, "not between 0 and 1"),
        ("lists", {"lists": "[0.1, 0.2, 0.3, 0.4]"}, "3 probabilities"),
        ("lists", {"lists": ["[0.2, 0.3, 0.5]"] * 59 + ["[0.2, 0.3, 0.5, 0]"]}, "3 probabilities"),
        ("lists", {"lists": "[2, -1, 0]"}, "not between 0 and 1"),
        ("objects", {"objects": '{"dog": 0, "cat": 0.1, "bird": 0, "fox": 0.9}'}, "3 prob"),
    ],
)
def test_probabilities_that_evaluate_refuses_are_refused(form, change, words):
    options = {"truth": "y", "probabilities": form, "labels": PETS}
    decision, changed = evaluate(pets(), **options).decision, pets().assign(**change)

    with refused():
        evaluate(changed, **options)
    with refused(words):
        decision.predict(changed)
    assert_mentions(apply(decision, changed, "--missing=drop"), words)


@pytest.mark.parametrize("form", [np.array, list, pd.Series])
def test_an_array_with_a_class_too_many_is_refused(form):
    with refused("has 4", "3"):
        evaluate(pets(), truth="y", probabilities="p_").decision.predict(form([[0.25] * 4] * 2))


def test_other_columns_that_share_the_prefix_are_no_classes():
    table = pets().assign(p_weight=0.5, p_site=np.arange(60) % 2, p_label="cat")
    table[[f"p_new_{pet}" for pet in PETS]] = [0.5, 0.25, 0.25]
    table["y"] = np.array(sorted(PETS))[matrix(table, sorted(PETS)).argmax(axis=1)]

    result = evaluate(
        table, truth="y", probabilities=["p_", "p_new_"], weights="p_weight", by="p_site"
    )

    assert result.decision.predict(table).tolist() == list(table.y)


def tags(no, yes):
    columns = {"a": [0, 1, 0, 1], "b": [1, 1, 0, 0], "m_a": [0, 1, 1, 1], "m_b": [1, 0, 0, 0]}
    return pd.DataFrame({name: [[no, yes][k] for k in said] for name, said in columns.items()})


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [(0, 1, None), (-1, 1, None), (False, True, None), ("no", "yes", "yes"), (1, 2, "2")],
)
def test_several_labels_are_read_in_any_coding_that_evaluate_takes(no, yes, positive):
    table = tags(no, yes)
    decision = evaluate(table, truth=TAGS, predictions="m_", positive=positive).decision

    assert decision.predict(table).tolist() == [[0, 1], [1, 0], [1, 0], [1, 0]]
    assert decision.predict([[no, no]]).tolist() == [[0, 0]]
    assert apply(decision, table) == ['["b"]', '["a"]', '["a"]', '["a"]']


@pytest.mark.parametrize(
    ("no", "yes", "stray"),
    [(0, 1, "yes"), (0, 1, 0.99), (0, 1, 2), *(("no", "yes", x) for x in (0.99, 1, "Yes", "NA"))],
)
@pytest.mark.parametrize("alone", [False, True])
def test_what_is_neither_yes_nor_no_is_never_taken_for_no(no, yes, stray, alone):
    options = {"truth": TAGS, "predictions": "m_", "positive": None if yes == 1 else yes}
    decision = evaluate(tags(no, yes), **options).decision
    changed = tags(no, yes).assign(m_a=[yes if alone else no, stray, yes, yes], m_b=yes)

    with refused():
        evaluate(changed, **options)
    with refused("'m_a'", "position 1"):
        decision.predict(changed)
    assert_mentions(apply(decision, changed), "'m_a'", "line 3")
    assert apply(decision, changed, "--missing=drop")[1:3] == ["", '["a", "b"]']


def test_a_word_that_is_neither_yes_nor_no_is_no_answer():
    table = tags("no", "yes")
    decision = evaluate(table, truth=TAGS, predictions="m_", positive="yes").decision

    assert_mentions(apply(decision, table.assign(m_a="maybe")), "'m_a'", "line 2")
    assert apply(decision, table.assign(m_a="maybe"), "--missing=drop") == [""] * len(table)


def test_a_predicted_label_that_is_no_class_is_no_answer():
    table = pd.DataFrame({"y": PETS, "said": PETS})
    decision = evaluate(table, truth="y", predictions="said").decision
    changed = table.assign(said=["dog", "I cannot say", "bird"])

    with refused("none of the decision's labels", "position 1"):
        decision.predict(changed)
    assert apply(decision, changed, "--missing=drop") == ["dog", "", "bird"]
