// The server scores every stop of the slider in one request, so moving it only looks figures up.
import { sendForJson } from "./api.js";
import { element, fill, quiet } from "./elements.js";
import { count, figure, label, metricName } from "./words.js";

const RATES = ["precision", "recall", "f1", "accuracy"];
const STOPS = 100;

export async function showThreshold(section, request, form, signal) {
  const thresholds = stopsFor(form.column("y_score"));
  const metrics = [
    { name: "confusion_matrix_at_thresholds", key: "cells", thresholds },
    ...RATES.map((metric) => ({ name: "metric_at_thresholds", key: metric, metric, thresholds })),
  ];
  const reply = await sendForJson({ ...request, fields: { ...request.fields, metrics } }, { signal });
  const cells = reply.metrics.cells.curve;
  const positive = label(reply.metrics.cells.options.pos_label);
  const others = reply.labels.map(label).filter((name) => name !== positive);
  const negative = others.length === 1 ? others[0] : "another class";

  const start = thresholds.findIndex((stop) => stop >= (request.fields.threshold ?? 0.5));
  const slider = element("input", { id: "slider", type: "range", min: 0, max: thresholds.length - 1, input: move });
  slider.value = start < 0 ? thresholds.length >> 1 : start;
  const [current, rates, body] = [element("output"), element("dl"), element("tbody")];

  function move() {
    const place = slider.valueAsNumber;
    const cell = (name, kind, meaning, beside) => {
      const node = element("td", { class: kind, "data-cell": name }, element("strong", {}, count(cells[name][place])), element("small", {}, meaning));
      node.style.setProperty("--share", `${(60 * cells[name][place]) / (cells[name][place] + cells[beside][place] || 1)}%`);
      return node;
    };
    const row = (name, ...outcomes) => element("tr", {}, element("th", { scope: "row" }, `Truly ${name}`), outcomes);
    const rate = (name) => element("div", {}, element("dt", {}, metricName(name)), element("dd", {}, figure(reply.metrics[name].curve.value[place])));
    slider.setAttribute("aria-valuetext", thresholds[place]);
    fill(current, String(thresholds[place]));
    fill(rates, RATES.map(rate));
    fill(
      body,
      row(negative, cell("tn", "right", "true negatives", "fp"), cell("fp", "wrong", "false positives", "tn")),
      row(positive, cell("fn", "wrong", "false negatives", "tp"), cell("tp", "right", "true positives", "fn")),
    );
  }
  move();

  const apply = () => form.choose("threshold", thresholds[slider.valueAsNumber]);
  const heads = [negative, positive].map((name) => element("th", { scope: "col" }, `Predicted ${name}`));
  const controls = element(
    "div",
    {},
    element("label", { for: "slider" }, "Threshold ", current),
    slider,
    rates,
    request.fields.threshold === undefined
      ? quiet("The other results do not depend on this threshold.")
      : element("button", { id: "apply", type: "button", class: "link", click: apply }, "Use it for all results"),
  );
  const matrix = element("table", { "aria-label": "Confusion matrix" }, element("thead", {}, element("tr", {}, element("td"), heads)), body);
  fill(
    section,
    element(
      "div",
      { class: "section-head" },
      element("div", {}, element("h2", {}, "Try a threshold"), quiet("One chosen on these rows looks better on them than it will on new ones.")),
    ),
    element("div", { class: "card threshold" }, controls, matrix),
  );
}

/** Round numbers that span the scores. */
function stopsFor(column) {
  const isProbability = !column || column.min == null || (column.min >= 0 && column.max <= 1);
  const [low, high] = isProbability ? [0, 1] : [column.min, column.max];
  const power = 10 ** Math.floor(Math.log10((high - low || 1) / STOPS));
  const step = [1, 2, 5, 10].map((times) => times * power).find((size) => (high - low) / size <= 1.5 * STOPS);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, place) => Number(((first + place) * step).toPrecision(12)));
}
