"use strict";
document.querySelectorAll("table.sortable").forEach((table) => {
  const body = table.tBodies[0];
  const heads = [...table.tHead.rows[0].cells];
  const words = new Intl.Collator("en", { numeric: true });
  // A cell's leading figure. A name such as 2026-03 or 3d is none.
  const figure = (text) => parseFloat((/^[~<= ]*(-?[\d,.]+(e[-+]?\d+)?)%?( |$)/.exec(text) || [])[1]?.replaceAll(",", ""));
  heads.forEach((head, column) => {
    if (!head.textContent) return;
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      heads.forEach((each) => each.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = [...body.rows].map((row) => {
        const text = row.cells[column].textContent.trim();
        return { row, text, value: text === "infinite" ? Infinity : figure(text) };
      });
      // Cells with no figure come last either way.
      keyed.sort((a, b) => isNaN(a.value) - isNaN(b.value) || sign * (a.value - b.value || words.compare(a.text, b.text)));
      body.append(...keyed.map((each) => each.row));
    });
  });
});
