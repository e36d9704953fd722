import { Problem, curlCommand, fetchCatalogue, sendForJson } from "./api.js";
import { byId, copy, element, fill, problemNote, quiet } from "./elements.js";
import { Form, WANTED } from "./form.js";
import { DARK } from "./plots.js";
import { showResults } from "./results.js";
import { counted } from "./words.js";

let file, form, catalogue;
let running = new AbortController();

/** Runs a step in place of whichever was running. */
async function run(step, onProblem) {
  running.abort();
  const { signal } = (running = new AbortController());
  fill(byId("file-problem"));
  fill(byId("general-problem"));
  byId("output").ariaBusy = "true";
  try {
    await step(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Problem)) throw error;
    byId("results").hidden = true;
    onProblem(error);
  } finally {
    if (!signal.aborted) {
      byId("output").ariaBusy = "false";
      report("");
    }
  }
}

function report(text, share) {
  fill(byId("status-text"), text);
  byId("progress").hidden = share === undefined;
  byId("progress").value = share ?? 0;
}

const uploading = (next) => (share) => (share < 1 ? report("Uploading", share) : report(next));

function open(chosen) {
  form = undefined;
  byId("settings").hidden = byId("results").hidden = true;
  fill(byId("file-name"), chosen.name);
  fill(byId("file-facts"));
  const read = async (signal) => {
    report("Uploading", 0);
    const table = await sendForJson({ path: "v1/columns", file: chosen }, { signal, onProgress: uploading("Reading…") });
    catalogue ??= await fetchCatalogue(signal);
    document.body.classList.add("loaded");
    fill(byId("file-facts"), `${counted(table.n, "row")}, ${counted(table.columns.length, "column")}`);
    file = chosen;
    form = new Form(table.columns, catalogue, evaluate);
    evaluate();
  };
  return run(read, (problem) => {
    document.body.classList.remove("loaded");
    fill(byId("file-facts"), WANTED);
    const retry = element("button", { type: "button", class: "link", click: () => open(chosen) }, "Try again");
    fill(byId("file-problem"), problemNote(problem.message, problem.isPassing && retry));
  });
}

function evaluate() {
  const results = byId("results");
  const score = async (signal) => {
    if (form.lacking) {
      results.hidden = true;
      fill(byId("general-problem"), quiet(form.lacking));
      return;
    }
    const request = { path: `v1/evaluate/${form.task}`, file, fields: { ...form.fields, ...form.definition.extras } };
    results.ariaBusy = "true";
    report("Uploading", 0);
    const ask = () => sendForJson(request, { signal, onProgress: uploading("Scoring…") });
    const reply = await ask().catch(async (problem) => {
      // The page asked for the intervals, not the user, so their cost must not stand between a file and its results.
      if (problem.code !== "limit_exceeded" || !request.fields.interval) throw problem;
      Object.assign(request.fields, { interval: false, unit: undefined });
      const plain = await ask();
      plain.warnings.push({ message: "There are no intervals: on so many rows or slices they would take too long." });
      return plain;
    });
    Object.assign(results, { hidden: false, ariaBusy: "false" });
    fill(byId("curl"), curlCommand(request));
    report("Drawing…");
    await showResults(reply, request, form, signal);
  };
  return run(score, (problem) => {
    const retry = element("button", { type: "button", class: "link", click: evaluate }, "Try again");
    const isPlaced = form.blame(problem);
    fill(byId("general-problem"), isPlaced ? quiet("See the note beside the columns.") : problemNote(form.plainly(problem.message), retry));
  });
}

byId("settings").onsubmit = (event) => event.preventDefault();
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) open(target.files[0]);
  // Otherwise choosing the same file again, after editing it, would do nothing.
  target.value = "";
};
byId("example").onclick = async () => open(new File([await (await fetch("assets/example.csv")).blob()], "example.csv"));
byId("copy").onclick = ({ target }) => {
  byId("curl").hidden = false;
  copy(byId("curl").textContent, target);
};
DARK.onchange = () => form && !byId("results").hidden && evaluate();

addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { files } = event.dataTransfer;
  if (files.length === 1) open(files[0]);
  if (files.length > 1) fill(byId("file-problem"), problemNote(`Drop one file at a time. ${WANTED}`));
});
