"""What a reader of the page needs, in the cases where it is hardest to give."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_mentions, counts, quiet
from reports import A, Y, each, result_of, sweep

from cutline import evaluate

DEMO = {
    "data": Path(__file__).parents[2] / "examples" / "predictions.csv",
    "truth": "visits",
    "positive": "frequent",
    "scores": ["health", "finances", "boosted"],
    "resamples": 50,
}
SURE = {"optimize": "specificity", "require": "recall>=0.9", "guarantee": True}


@cache
def eight():
    return evaluate(**sweep(8, 40))


def visible(page, selector):
    return each(page, f"{selector}:visible", "e.textContent")


def test_the_first_screen_leads_with_counts_and_explains_its_metric(visit):
    result = evaluate(**DEMO)
    page, expected = visit(result), result.models["boosted"].threshold.expected

    flagged, found = map(
        int, re.findall(r"flag (\d+) and find (\d+) of the 363", page.inner_text(".lead"))[0]
    )

    assert [found / 363, found / flagged] == pytest.approx(
        [expected["recall"], expected["precision"]], abs=0.003
    )
    assert "roc_auc is the chance" in page.inner_text("#verdict")
    assert re.fullmatch(
        r"a finds [\d.]+% of the positives", visit(result_of("one model")).inner_text("h1")
    )


def test_a_guarantee_comes_first_and_the_slider_says_where_it_ends(visit):
    page = visit(evaluate(**DEMO, **SURE, by="age_group"))

    assert page.evaluate("document.querySelector('h1').nextElementSibling.id") == "guarantee"
    assert_mentions(
        page.inner_text("#guarantee"), "recall of at least 0.9", "does not cover", r"0-17 \(0.878\)"
    )
    assert {"required: recall>=0.9", "guaranteed thresholds"} <= set(visible(page, ".legend span"))
    assert "plausibl" not in page.inner_text("main")
    said = [page.inner_text("#sure")]
    for key in ("End", "Home"):
        page.press("#threshold", key)
        said.append(page.inner_text("#sure"))
    assert ["not guaranteed" in text for text in said] == [False, True, False]
    page.fill("#prevalence-typed", "1")
    assert not page.inner_text("#sure")
    page.fill("#prevalence-typed", "100")
    assert_mentions(page.inner_text("#moved"), "under 100%", "still at 1%")


def test_no_threshold_is_offered_where_no_model_qualifies(visit):
    with quiet():
        page = visit(evaluate(truth=Y[:70], scores=A[:70], by={"g": np.arange(70) % 2}, **SURE))

    assert page.inner_text("h1") == "No model qualifies"
    assert page.locator("#threshold, .cards").count() == 0
    assert all(each(page, "#slices-1 figure", "e.querySelectorAll('.plot .dots').length"))


def test_coming_back_shows_the_named_models_figures(visit, tmp_path):
    page = visit(result := result_of("binary"))
    page.select_option("#model", label="b")
    (other := tmp_path / "other.html").write_text('<link rel="icon" href="data:,">')

    page.goto(other.as_uri())
    page.go_back()

    name = page.evaluate("document.getElementById('model').selectedOptions[0].text")
    shown = tuple(int(page.inner_text(f"#{cell}")) for cell in ("tp", "fp", "fn", "tn"))
    assert shown == counts(result.models[name].counts)


def test_many_models_and_slices_can_be_read(visit):
    page = visit(eight())
    chart = page.locator("#slices-1 figure").first

    assert "does worst in site33" in page.inner_text("#slices-1 p")
    assert (
        chart.locator(".row").first.inner_text()
        == page.inner_text("#slices-1 tbody th")
        == "site33"
    )
    assert (
        len(
            set(
                chart.locator(".legend path").evaluate_all(
                    "all => all.map(e => e.getAttribute('stroke'))"
                )
            )
        )
        == 8
    )
    assert chart.locator(".plot").bounding_box()["height"] < 1100
    assert chart.locator(".x .top").count() > 2
    assert " ".join(visible(page, "p")).count("ROC curves of") <= 2


def test_names_that_differ_in_the_middle_can_be_told_apart(visit):
    names = list(eight().models)
    page = visit(eight())
    lists = [each(page, "#model option", "e.text")]
    lists += each(page, "#models figure", "[...e.querySelectorAll('.row')].map(r => r.innerText)")
    assert "…" not in "".join(each(page, ".row", "e.textContent"))
    truth = np.array(names)[np.arange(400) % 8]
    page = visit(by_name(truth))
    lists += [
        each(page, ".heatmap text[text-anchor=end]", "e.textContent"),
        each(page, "#slices-1 tbody th", "e.textContent"),
    ]

    assert set(lists[-2]) == set(names)
    for texts in lists:
        assert len({re.findall(r"lr0\.\d\d", text)[-1] for text in texts}) == len(texts) >= 7


def by_name(truth):
    with quiet():
        return evaluate(truth=truth, predictions={"m": truth}, by={"s": truth})


def test_many_classes_show_the_weakest_first_and_legibly(visit):
    truth = np.arange(4000) % 100
    said = np.where((truth == 77) & (np.arange(4000) > 1000), 3, truth)
    page = visit(evaluate(truth=truth, predictions={"m": said}))

    assert each(page, ".heatmap text", "e.textContent")[0] == "77"
    assert each(page, "#classes-1 table", "e.tBodies[0].rows[0].cells[0].textContent")[-1] == "77"
    assert (
        min(each(page, ".heatmap text", "e.getScreenCTM().a ** 2 + e.getScreenCTM().b ** 2")) ** 0.5
        * 14
        >= 11
    )


def test_survey_weights_give_a_readable_table_on_a_phone(visit):
    page = visit(
        evaluate(truth=Y, scores=A, weights=np.random.default_rng(0).uniform(1e4, 1e6, 400))
    )

    for key in ("ArrowLeft", "Home", "End"):
        page.press("#threshold", key)
        assert all(
            re.fullmatch(r"[\d,]+", cell) for cell in each(page, ".matrix td[id]", "e.textContent")
        )
        assert set(each(page, ".matrix td[id]", "e.offsetHeight")) == set(
            each(page, ".matrix th", "e.offsetHeight")
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_round_shares_can_be_typed_or_dragged_and_left_without_losing_the_threshold(visit):
    page = visit(result_of("binary"))
    observed = page.inner_text("#prevalence-value")
    page.press("#threshold", "ArrowRight")
    threshold, dragged = page.inner_text("#threshold-value"), []

    page.press("#prevalence", "Home")
    for _ in range(14):
        page.press("#prevalence", "ArrowRight")
        dragged.append(page.inner_text("#prevalence-value"))
    page.fill("#prevalence-typed", "0.1")
    assert {"0.1%", "1%"} <= set(dragged)
    assert page.inner_text("#prevalence-value") == "0.1%"
    assert re.fullmatch(r"0\.0+[1-9]\d\d", page.inner_text("#precision"))
    page.click("#observed")
    assert (page.inner_text("#prevalence-value"), page.inner_text("#threshold-value")) == (
        observed,
        threshold,
    )


def test_contents_link_to_sections_tables_sort_and_dark_mode_is_followed(visit):
    page = visit(eight())

    assert all(each(page, "nav a", "!!document.querySelector(e.hash)"))
    page.locator("#slices-1 th", has_text="rows").click()
    sizes = each(page, "#slices-1 tbody tr", "Number(e.cells[1].textContent)")
    assert sizes == sorted(sizes) != sorted(sizes, reverse=True)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 28)"


@pytest.mark.parametrize(
    ("options", "section", "words"),
    [
        ({"rule_out": "npv>=0.8", "rule_in": "ppv>=0.6"}, "review", "ruled out"),
        ({"preset": "risk"}, "benefit", "treating all"),
        ({"search": "age_group"}, "weak", "weak slice"),
    ],
)
def test_sections_appear_where_they_apply(visit, options, section, words):
    assert words in visit(evaluate(**DEMO, **options)).inner_text(f"#{section}").lower()
    assert visit(result_of("binary")).locator(f"#{section}").count() == 0


def test_a_hundred_models_take_under_two_megabytes(tmp_path):
    evaluate(**sweep(100, rows=8000), threshold=0.4).to_html(path := tmp_path / "report.html")

    assert path.stat().st_size < 2_000_000


DRIVER = """<script>
const set = (id, value, event) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event(event));
};
set("model", 1, "change");
set("prevalence-typed", 1, "input");
document.querySelector(".sortable th").click();
document.querySelector(".sortable th").click();
const ids = ["#tp", "#prevalence-value", ".sortable tbody th"];
seen(ids.map((id) => document.querySelector(id).textContent));
</script>"""


def test_the_main_path_in_firefox(firefox):
    result = result_of("binary")

    assert firefox(result._page() + DRIVER) == [str(result.models["b"].counts.tp), "1%", "b"]
