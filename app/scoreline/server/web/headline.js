import { byId, element, fill, quiet, warningNote } from "./elements.js";
import { count, counted, figure, label, metricName, range } from "./words.js";

/** The catalogue's bounds allow for options that the page never sets. */
const BOUNDS = new Map([["balanced_accuracy", [0, 1]]]);

/** The keys of the results that are one number. */
export const scalarKeys = (reply) => Object.keys(reply.metrics).filter((key) => "value" in reply.metrics[key]);

export function showHeadline(reply, form) {
  const { pos_label, threshold, average } = reply.metrics.f1?.options ?? {};
  const facts = [
    form.task === "ranking" ? counted(reply.n, "query", "queries") : counted(reply.n, "row"),
    reply.n_dropped > 0 && `${count(reply.n_dropped)} left out`,
    reply.labels?.length > 2 && `${count(reply.labels.length)} classes`,
    average === "macro" && "macro averages",
    pos_label != null && `positive class ${label(pos_label)}`,
    threshold != null && `threshold ${threshold}`,
  ];
  fill(byId("counts"), facts.filter(Boolean).join(" · "));
  fill(byId("warnings"), reply.warnings.map(({ message }) => warningNote(form.plainly(message))));
  const has = (addition) => scalarKeys(reply).some((key) => reply.metrics[key][addition] != null);
  fill(
    byId("legend"),
    has("interval") && "A 95% range shows how far a figure could be off, given only this many rows. ",
    has("baseline") && "A baseline is the score of a model that ignores its input.",
  );
  const entryOf = (key) => form.catalogue.find(({ name, aliases }) => [name, ...aliases].includes(key.split("@")[0]));
  fill(byId("headline"), scalarKeys(reply).map((key) => card(key, reply.metrics[key], entryOf(key), form)));
}

function card(key, result, entry, form) {
  const { value, interval, baseline, warnings } = result;
  const note = ({ code, message }) => {
    const [text, absent] = [warningNote(form.plainly(message)), /^no_(interval|baseline)$/.exec(code)];
    return absent ? element("details", {}, element("summary", { class: "quiet" }, `Why no ${absent[1]}?`), text) : text;
  };
  // What is left of a baseline of 0 after rounding errors is not worth its exponent.
  const plainBaseline = Math.abs(baseline) < 1e-10 * Math.abs(value) ? 0 : baseline;
  return element(
    "li",
    { class: "card", "data-metric": key },
    element("h3", { title: entry?.description }, metricName(key)),
    element("p", { class: figure(value).length > 8 ? "value long" : "value" }, figure(value)),
    value != null && gauge(result, BOUNDS.get(key) ?? entry?.bounds ?? []),
    interval && quiet(`${Math.round(interval.level * 100)}%: ${range(interval)}`),
    baseline != null && quiet(`Baseline ${figure(plainBaseline)}`),
    entry?.better === "lower" && quiet("Lower is better"),
    warnings.map(note),
  );
}

/** Where the interval and the baseline lie between the metric's bounds. */
function gauge({ value, interval, baseline }, [least, most]) {
  if (least == null || most == null) return null;
  const part = (kind, from, to) => {
    const node = element("span", { class: kind });
    node.style.setProperty("--from", `${(100 * (from - least)) / (most - least)}%`);
    node.style.setProperty("--to", `${(100 * (to - least)) / (most - least)}%`);
    return node;
  };
  return element(
    "div",
    { class: "gauge", "aria-hidden": "true" },
    part("range", interval?.low ?? value, interval?.high ?? value),
    baseline != null && part("mark", baseline, baseline),
  );
}
