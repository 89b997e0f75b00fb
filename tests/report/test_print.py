"""The page on paper and on a phone, with many slices, many metrics and long names."""

from functools import cache
from html import escape

import numpy as np
from helpers import quiet
from reports import classes, sweep

from cutline import evaluate

METRICS = [
    *("precision", "recall", "f1", "specificity", "npv", "accuracy", "balanced_accuracy"),
    *("mcc", "fpr", "fnr", "roc_auc", "average_precision", "log_loss", "brier"),
]
# In pixels, inside margins of half an inch. A phone's page has no end.
SIZES = {"A4": (698, 1026), "Letter": (720, 960), "phone": (390, None)}

FAULTS = r"""(doc, sheet) => {
  const faults = [], range = doc.createRange();
  const all = (selector, root = doc) => [...root.querySelectorAll(selector)];
  const shown = (selector) => all(selector).filter((e) => e.checkVisibility());
  const box = (e) => e.getBoundingClientRect();
  const check = (fault, elements, fails) =>
    faults.push(...elements.filter(fails).map((e) => `${fault}: ${e.textContent.slice(0, 60)}`));

  const edge = doc.documentElement.clientWidth + 1;
  check("too wide", shown(sheet ? "table, figure" : ".scroll, .row"), (e) => box(e).right > edge);
  check("shortened", shown("th, .row, .heatmap text"), (e) => e.textContent.includes("…"));
  check("clipped", shown(".heatmap text"), (e) => {
    const [text, chart] = [box(e), box(e.ownerSVGElement)];
    return text.left < chart.left || text.top < chart.top;
  });
  check("name over marks", shown(".rows .plot"), (plot) => {
    const names = all(".row", plot).map(box);
    return all(".dots", plot).map(box).map((dot) => (dot.top + dot.bottom) / 2)
      .some((y) => names.some((name) => name.top < y && y < name.bottom));
  });
  check("word broken", shown("th, td, .row, .legend li, figure h3"), (e) => {
    const nodes = doc.createTreeWalker(e, NodeFilter.SHOW_TEXT);
    while (nodes.nextNode()) {
      range.selectNode(nodes.currentNode);
      if (range.getClientRects().length < 2) continue;
      for (const word of nodes.currentNode.data.matchAll(/[a-z\d.]+/gi)) {
        range.setStart(nodes.currentNode, word.index);
        range.setEnd(nodes.currentNode, word.index + word[0].length);
        if ([...range.getClientRects()].filter((line) => line.width).length > 1) return true;
      }
    }
  });
  if (!sheet) return faults;

  const cells = (tables) => new Set(tables.flatMap((table) => [...table.rows].flatMap((row) =>
    [...row.cells].map((cell, k) => [row.cells[0], table.rows[0].cells[k], cell]
      .map((e) => e.textContent).join()))));
  const printed = cells(shown("table"));
  check("column lost", all(".scroll table"), (e) => !cells([e]).isSubsetOf(printed));
  check("heading not repeated", all("th button"), (e) => e.getClientRects().length);
  // Columns of a sheet's size break as sheets do, and a script can see where.
  doc.querySelector("main").style = `height: ${sheet}px; columns: 1; column-fill: auto`;
  check("cut", shown("figure"), (e) => e.getClientRects().length > 1 || box(e).height > sheet);
  return faults;
}"""


@cache
def frames():
    """Each report at each size. On paper, the rules for print apply."""
    sliced = sweep(4, 40, rows=1200)
    sliced["by"]["site"] = np.char.add("Northwestern distribution centre, ", sliced["by"]["site"])
    path = "support > supply chain > warehouse operations > late delivery"
    many = classes([f"{path} {k}" for k in range(100)], 500)
    with quiet():
        pages = {
            "40 slices": evaluate(**sliced, metrics=METRICS)._page(),
            "100 classes": evaluate(**many, metrics=METRICS, resamples=20)._page(),
            "8 models": evaluate(**sweep(8, 10, rows=400))._page(),
        }
    tags = []
    for case, page in pages.items():
        for size, (width, sheet) in SIZES.items():
            html = page.replace("@media print", "@media all") if sheet else page
            tags.append(
                f'<iframe title="{case} on {size}" width="{width}" data-sheet="{sheet or 0}" '
                f'scrolling="no" srcdoc="{escape(html)}"></iframe>'
            )
    return f'<!doctype html><meta charset="utf-8"><body>{"".join(tags)}'


EVERY_FRAME = f"""[...document.querySelectorAll("iframe")].map((frame) =>
  ({FAULTS})(frame.contentDocument, +frame.dataset.sheet)
    .map((text) => `${{frame.title}}, ${{text}}`))"""
NO_FAULTS = [[]] * 3 * len(SIZES)


def test_nothing_is_cut_broken_or_lost_in_chromium(tab):
    tab.set_content(frames())

    assert tab.evaluate(EVERY_FRAME) == NO_FAULTS


def test_nothing_is_cut_broken_or_lost_in_firefox(firefox):
    assert firefox(f"{frames()}<script>onload = () => seen({EVERY_FRAME})</script>") == NO_FAULTS
