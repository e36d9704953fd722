// Lays out a reply, then fetches what goes with it, one upload at a time.
import { Problem } from "./api.js";
import { byId, element, fill, problemNote, quiet } from "./elements.js";
import { menu } from "./form.js";
import { scalarKeys, showHeadline } from "./headline.js";
import { drawPlot, emptyFigure } from "./plots.js";
import { sliceTable } from "./slices.js";
import { showThreshold } from "./threshold.js";
import { metricName } from "./words.js";

const FAVOURITES = ["roc_auc", "f1", "f1_macro", "root_mean_squared_error", "ndcg@10"];

export async function showResults(reply, request, form, signal) {
  const { group_by, buckets, interval, baseline, unit, ...fields } = request.fields;
  const whole = { ...request, fields };
  const hasSlider = reply.metrics.roc_auc?.options.average === "binary";
  const plots = form.definition.plots(fields, { hasSlider, hasProbabilities: "log_loss" in reply.metrics, classes: reply.labels?.length });
  const figures = plots.map(emptyFigure);

  showHeadline(reply, form);
  byId("threshold").hidden = !hasSlider;
  byId("slices").hidden = !reply.groups;
  const drawSlices = reply.groups && showSlices(reply, { ...request, fields: { ...fields, group_by, buckets, interval, unit } }, form, signal);
  fill(byId("plots"), head("Plots"), element("div", { class: "gallery" }, figures)).hidden = !plots.length;

  if (hasSlider) {
    const focused = document.activeElement.id;
    await showThreshold(byId("threshold"), whole, form, signal).catch((error) => {
      if (!(error instanceof Problem)) throw error;
      fill(byId("threshold"), problemNote(form.plainly(error.message)));
    });
    if (focused === "apply" && document.activeElement === document.body) byId("apply")?.focus();
  }
  for (const [place, plot] of plots.entries()) await drawPlot(figures[place], plot, whole, form, signal);
  await drawSlices?.();
}

/** Shows the table, and returns the function that draws its plot. */
function showSlices(reply, request, form, signal) {
  const keys = scalarKeys(reply);
  const first = FAVOURITES.find((key) => keys.includes(key)) ?? keys[0];
  const holder = element("div");
  const draw = (name) => {
    const plot = { name, isWide: true, margin: 190 };
    fill(holder, emptyFigure(plot));
    return drawPlot(holder.firstChild, plot, request, form, signal);
  };
  const choice = menu("slice-metric", keys.map((key) => [key, metricName(key)]), first, draw);
  const chooser = element("div", { class: "chooser" }, element("label", { for: choice.id }, "Metric to plot"), choice);
  fill(byId("slices"), head("Slices", "Choose a heading to sort by it."), sliceTable(reply, form), chooser, holder);
  return () => draw(first);
}

function head(title, hint) {
  return element("div", { class: "section-head" }, element("div", {}, element("h2", {}, title), hint && quiet(hint)));
}
