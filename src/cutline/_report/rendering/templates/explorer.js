"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const marks = (role) => document.querySelectorAll(`[data-role="${role}"]`);
  const data = JSON.parse(byId("data").textContent);
  const [picker, slider, balance, typed] = ["model", "threshold", "prevalence", "prevalence-typed"].map(byId);
  // The slider stops at round shares, which rare positives get as many of as common ones.
  const round = [0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4, 5, 7];
  for (let percent = 10; percent < 100; percent += 5) round.push(percent);
  const shares = [...new Set([...round.map((percent) => percent / 100), 0.99, data.prevalence])].sort((a, b) => a - b);
  const current = () => data.models.find((model) => model.index === Number(picker.value));
  // Models keep first the threshold that flags least; on the slider, the highest is on the right.
  const turned = (k) => (current().lower ? k : slider.max - k);
  let prevalence;

  const rates = (model, k) => {
    const recall = model.tp[k] / model.positives;
    const fpr = model.fp[k] / model.negatives;
    const observed = prevalence === data.prevalence && !data.assumed;
    const share = observed ? model.positives / (model.positives + model.negatives) : prevalence;
    const hits = share * (recall || 0);
    const flagged = hits + (1 - share) * (fpr || 0);
    return { recall, fpr, specificity: 1 - fpr, precision: hits / flagged, f1: (2 * hits) / (flagged + share) };
  };
  const point = (x, y) => `${Math.round(1e4 * x)} ${Math.round(1e4 * (1 - y))}`;
  const draw = (role, d) => marks(role).forEach((path) => path.setAttribute("d", /NaN|Inf/.test(d) ? "" : d));

  const amount = (total) =>
    total >= 1e12 ? total.toPrecision(3) : Math.max(total, 0).toLocaleString("en-US", total >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
  const figure = (value) => (Number.isNaN(value) ? "undefined" : value > 0 && value < 0.1 ? value.toPrecision(3) : value.toFixed(3));

  function drawPoints(model) {
    if (model.at === undefined) return;
    const { recall, fpr, precision } = rates(model, model.at);
    draw(`roc-point-${model.index}`, `M${point(fpr, recall)}h0`);
    draw(`pr-point-${model.index}`, `M${point(recall, precision)}h0`);
    if (!model.thresholds) return;
    const [low, high] = model.span;
    const x = (Number(model.thresholds[model.at]) - low) / (high - low);
    draw(`cut-${model.index}`, x >= 0 && x <= 1 ? `M${point(x, 0)}V0` : "");
  }

  function drawPrecisionCurve(model) {
    let d = "";
    model.tp.forEach((_, k) => {
      const { recall, precision } = rates(model, k);
      if (Number.isNaN(precision + recall)) return;
      const [x, y] = point(recall, precision).split(" ");
      d += `${d ? "V" : "M0 "}${y}H${x}`;
    });
    draw(`pr-${model.index}`, d);
  }

  function showThreshold() {
    const model = current();
    const [tp, fp, text] = [model.tp[model.at], model.fp[model.at], model.thresholds[model.at]];
    slider.max = model.tp.length - 1;
    slider.value = turned(model.at);
    slider.setAttribute("aria-valuetext", text);
    byId("threshold-value").textContent = model.lower ? `${text} or below` : text;
    for (const [id, total] of Object.entries({ tp, fp, fn: model.positives - tp, tn: model.negatives - fp })) {
      byId(id).textContent = amount(total);
    }
    const values = rates(model, model.at);
    document.querySelectorAll(".readout dd").forEach((cell) => (cell.textContent = figure(values[cell.id])));
    // A guarantee of precision holds only at the share of positives that it was made for.
    const sure = prevalence === data.prevalence && model.sure?.[model.at];
    byId("sure").className = sure === "0" ? "warnings" : "aside";
    byId("sure").textContent = sure ? `At this threshold, ${data.guaranteed} is ${sure === "1" ? "" : "not "}guaranteed.` : "";
    drawPoints(model);
  }

  function showPrevalence(share, typing) {
    prevalence = share;
    const percent = Number((100 * share).toPrecision(share === data.prevalence ? 3 : 10));
    const text = `${percent}%`;
    if (!typing) typed.value = percent;
    balance.value = shares.findLastIndex((each, k) => !k || each <= share);
    byId("prevalence-value").textContent = text;
    balance.setAttribute("aria-valuetext", text);
    // The band, and the areas in the legend, were worked out for the report's own prevalence.
    const moved = share !== data.prevalence;
    marks("pr-band").forEach((band) => (band.style.display = moved ? "none" : ""));
    byId("moved").textContent = moved ? `The precision–recall curves are now at ${text} positives; their legend and all else on this page are not.` : "";
    data.models.filter((model) => model.curve).forEach(drawPrecisionCurve);
    data.models.forEach(drawPoints);
    showThreshold();
  }

  function reset() {
    data.models.forEach((model) => (model.at = model.start));
    picker.selectedIndex = 0;
    showPrevalence(data.prevalence);
  }

  picker.addEventListener("change", showThreshold);
  slider.addEventListener("input", () => {
    current().at = turned(Number(slider.value));
    showThreshold();
  });
  balance.addEventListener("input", () => showPrevalence(shares[balance.value]));
  typed.addEventListener("input", () => {
    if (typed.value > 0 && typed.value < 100) showPrevalence(typed.value / 100, true);
    else if (typed.value) byId("moved").textContent = `Give a share over 0% and under 100%. The figures are still at ${byId("prevalence-value").textContent}.`;
  });
  byId("observed").addEventListener("click", () => showPrevalence(data.prevalence));
  byId("reset").addEventListener("click", reset);
  // Coming back to the page, a browser may restore the controls but not what they showed.
  window.addEventListener("pageshow", reset);
  balance.max = shares.length - 1;
  balance.disabled = typed.disabled = !(current().positives && current().negatives);
  document.querySelector(".explorer").hidden = false;
  reset();
})();
