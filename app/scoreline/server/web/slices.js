import { element, fill, quiet } from "./elements.js";
import { scalarKeys } from "./headline.js";
import { count, figure, label, metricName, shortRange } from "./words.js";

const MOST_ROWS = 500;

/** A table of the groups that sorts by any column. */
export function sliceTable(reply, form) {
  const groups = reply.groups.map((group, place) => ({ ...group, place }));
  const metric = (key) => ({
    title: metricName(key),
    order: ({ metrics }) => metrics[key].value,
    cell: ({ metrics: { [key]: { value, interval, warnings } } }) =>
      element("td", { title: warnings.map(({ message }) => form.plainly(message)).join(" ") || null }, figure(value), interval && element("small", {}, shortRange(interval))),
  });
  const name = ({ key }) => label(Object.values(key)[0]).replace(/T00:00(:00)?Z$/, "");
  const columns = [
    { title: Object.keys(groups[0].key)[0], order: ({ place }) => place, cell: (group) => element("th", { scope: "row", title: name(group) }, name(group)) },
    { title: "Rows", order: ({ n }) => n, cell: ({ n }) => element("td", {}, count(n)) },
    ...scalarKeys(reply).map(metric),
  ];
  const body = element("tbody");
  const heads = columns.map(({ title }, place) =>
    element("th", { scope: "col" }, element("button", { type: "button", click: () => sortBy(place) }, title)),
  );

  function sortBy(place) {
    const sign = heads[place].ariaSort === "ascending" ? -1 : 1;
    for (const head of heads) head.ariaSort = null;
    heads[place].ariaSort = sign > 0 ? "ascending" : "descending";
    const { order } = columns[place];
    // Undefined values come last either way.
    const sorted = groups.toSorted((a, b) => (order(a) === null) - (order(b) === null) || sign * (order(a) - order(b)));
    fill(body, sorted.slice(0, MOST_ROWS).map((group) => element("tr", {}, columns.map(({ cell }) => cell(group)))));
  }
  sortBy(0);

  const table = element("table", {}, element("thead", {}, element("tr", {}, heads)), body);
  const gap = groups.flatMap(({ metrics }) => Object.values(metrics)).find(({ value }) => value === null);
  const cause = gap?.warnings.find(({ code }) => code === "undefined");
  return [
    element("div", { class: "card scroller", tabindex: 0, role: "region", "aria-label": "Results for each slice" }, table),
    groups.length > MOST_ROWS && quiet(`These are the first ${MOST_ROWS} of ${count(groups.length)} slices in this order.`),
    cause && element("p", { class: "warning slice-warning" }, `In some slices: ${form.plainly(cause.message)}`),
  ];
}
