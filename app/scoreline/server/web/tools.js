// What the page adds to a report, whose own file holds no script.
import { element, fill } from "./elements.js";

export function addTools(report, showRows) {
  for (const table of report.querySelectorAll(".slices table")) makeSortable(table);
  for (const cell of report.querySelectorAll("[data-part]")) {
    const title = [cell.parentNode.cells[0].textContent, cell.dataset.heading].filter(Boolean).join(" · ");
    const click = ({ currentTarget }) => showRows(cell.dataset.part, title, currentTarget);
    fill(cell, element("button", { type: "button", class: "rows", title: "Show the worst rows", click }, ...cell.childNodes));
  }
  for (const { src, alt, parentNode } of report.querySelectorAll("figure img")) {
    const download = `${alt.split(/[.:]/)[0].slice(0, 60)}.svg`;
    parentNode.append(element("a", { href: src, download, class: "save", "aria-label": `Download ${download}` }, "Download"));
  }
}

export function rowsTable({ title, note, headings, rows }) {
  const cell = ({ text, below }) => element("td", {}, text, below ? element("small", {}, below) : null);
  const head = element("thead", {}, element("tr", {}, headings.map((text) => element("th", { scope: "col" }, text))));
  const body = element("tbody", {}, rows.map((row) => element("tr", {}, row.map(cell))));
  const table = element("div", { class: "card scroller", tabindex: 0 }, element("table", {}, head, body));
  return [element("p", { class: "quiet" }, `${title}. ${note}`), rows.length > 0 && table];
}

/** The first column goes back to the server's order, which is right for ranges and periods too. */
function makeSortable({ tHead, tBodies: [body] }) {
  const [headings, rows] = [[...tHead.rows[0].cells], [...body.rows]];
  const figure = (row, column) => Number(row.cells[column].firstChild.textContent.replace(/[,%]/g, "").replaceAll("−", "-"));
  // The last column holds verdicts.
  headings.slice(0, -1).forEach((heading, column) => {
    const click = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const keyed = rows.map((row, place) => [sign * (column ? figure(row, column) : place), row]);
      keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || a - b);
      body.append(...keyed.map(([, row]) => row));
    };
    fill(heading, element("button", { type: "button", class: "sort", click }, heading.textContent));
  });
}
