import { Problem, curlCommand, send } from "./api.js";
import { copy, element, fill, problemNote, quiet } from "./elements.js";
import { metricName } from "./words.js";

export const DARK = matchMedia("(prefers-color-scheme: dark)");
const AXIS_PIXELS = 84;

export const emptyFigure = ({ name, panels, isWide }) =>
  element("figure", { class: isWide ? "card wide" : panels > 1 ? "card double" : "card", "data-plot": name }, quiet("Drawing…"));

/** A picture much wider than its figure scrolls, where shrinking would make its words too small to read. */
const keepLegible = ({ target }) => (target.style.minWidth = `${0.75 * target.naturalWidth}px`);

/** Draws a plot to the width of its figure. As an image, nothing in it can run or reach the page. */
export async function drawPlot(figure, plot, request, form, signal) {
  const wrap = figure.clientWidth > 600 ? (plot.panels ?? 1) : 1;
  const room = Math.floor(figure.clientWidth / wrap) - (plot.margin ?? AXIS_PIXELS);
  const look = { theme: DARK.matches ? "dark" : "light", width: Math.max(160, Math.min(room, plot.isWide ? 760 : 440, plot.most ?? room)), wrap };
  const fields = { ...request.fields, ...plot.options, ...look };
  if (plot.isUnweighted) delete fields.sample_weight;
  const sent = { path: `v1/plots/${plot.name}`, file: request.file, fields };
  try {
    const address = URL.createObjectURL(await send(sent, { signal }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(address));
    const fileName = `${plot.name}.svg`;
    const copyCommand = (event) => copy(curlCommand(sent, fileName), event.target);
    fill(
      figure,
      element("div", { class: "picture" }, element("img", { src: address, alt: `Plot: ${metricName(plot.name)}`, load: keepLegible })),
      element(
        "figcaption",
        {},
        element("a", { href: address, download: fileName }, "Download"),
        element("button", { type: "button", class: "link", click: copyCommand }, "Copy as curl"),
      ),
    );
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    fill(figure, problemNote(`${metricName(plot.name)}: ${form.plainly(error.message)}`));
  }
}
