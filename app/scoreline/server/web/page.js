import { Problem, curlCommand, send } from "./api.js";
import { byId, element, fill } from "./elements.js";
import { hasOpenQuestion, revealNamed, showControls } from "./form.js";
import { addTools, rowsTable } from "./tools.js";

const EXAMPLE = "assets/example.csv";
const FORGOTTEN = "The browser let go of the file when you left the page. Choose it again to change the report.";
const TYPING_PAUSE = 500;
const NO_ANSWER = { controls: [], facts: "", report: "" };

let state = { files: [], choices: {}, answer: NO_ANSWER };
let running = new AbortController();

function open(files, origin) {
  state = { files, origin, choices: {}, answer: NO_ANSWER };
  show();
  update();
}

function choose(control, value) {
  const { controls } = state.answer;
  const place = controls.findIndex(({ name }) => name === control.name);
  const kept = controls.slice(0, place).map(({ name }) => name);
  const isVoid = (name) => (control.voids.includes("*") ? !kept.includes(name) : control.voids.includes(name));
  state.choices = Object.fromEntries(Object.entries(state.choices).filter(([name]) => !isVoid(name)));
  state.choices[control.name] = value;
  // Questions that are asked together are answered in one upload.
  if (!(control.is_asked && hasOpenQuestion())) update(["number", "text"].includes(control.kind) ? TYPING_PAUSE : 0);
}

/** Runs a step in place of whichever was running. Until it ends, the last report can be neither read nor used. */
async function run(step) {
  running.abort();
  const { signal } = (running = new AbortController());
  setBusy(true);
  showProblem();
  try {
    await step(signal);
  } catch (error) {
    if (signal.aborted) return;
    state.answer = { ...state.answer, report: "" };
    show();
    showProblem(error, () => run(step));
    if (!(error instanceof Problem)) throw error;
  } finally {
    if (!signal.aborted) setBusy(false);
  }
}

function ask(request, signal) {
  if (!state.files.every((file) => file instanceof File)) throw new Problem(FORGOTTEN, false);
  setStatus("Uploading", 0);
  const onProgress = (share) => (share < 1 ? setStatus("Uploading", share) : setStatus("Scoring…"));
  return send(state.files, { choices: state.choices, ...request }, signal, onProgress);
}

const update = (pause = 0) =>
  run(async (signal) => {
    if (pause) await new Promise((resolve) => setTimeout(resolve, pause));
    signal.throwIfAborted();
    state.answer = await ask({}, signal);
    show();
    // Back from another page finds the report there. Chromium would lose a state that holds the files themselves.
    history.replaceState({ ...state, files: state.files.map(({ name }) => ({ name })) }, "");
  });

/** The worst rows of a slice or a cell. They are no part of the report, so they are not downloaded with it. */
async function showRows(part, title, button) {
  await run(async (signal) => {
    const { rows, problem, controls } = await ask({ part }, signal);
    fill(byId("rows-title"), title);
    fill(byId("rows"), rows ? rowsTable(rows) : [problem, ...controls.map((each) => each.problem)]);
    byId("rows-dialog").showModal();
  });
  // The report was inert when the dialog opened, so the browser cannot give the focus back by itself.
  byId("rows-dialog").onclose = () => button.focus();
}

function show() {
  const { files, answer } = state;
  const isMarked = answer.controls.some(({ is_asked, problem }) => is_asked || problem);
  document.body.classList.toggle("loaded", files.length > 0);
  if (files.length) {
    fill(byId("file-name"), files.map(fileLine));
    fill(byId("file-facts"), answer.facts);
  }
  byId("add").hidden = files.length !== 1;
  showControls(answer.controls, choose);
  showProblem(answer.problem && new Problem(answer.problem, false));
  byId("waiting").hidden = !isMarked;
  byId("result").hidden = !answer.report;
  byId("curl").hidden = true;
  // The server has escaped every user's text in it, and the page's policy would let no script in it run.
  byId("report").innerHTML = answer.report.slice(answer.report.indexOf("<article"), answer.report.lastIndexOf("</body>"));
  addTools(byId("report"), showRows);
  revealNamed([...byId("report").querySelectorAll(".warning")].map(({ textContent }) => textContent).join());
  document.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
}

function fileLine({ name }, place, files) {
  const click = () => open(files.toSpliced(place, 1), place ? state.origin : undefined);
  const remove = element("button", { type: "button", "aria-label": `Remove ${name}`, click }, "Remove");
  return element("span", {}, name, files.length > 1 && remove);
}

function showProblem(problem, retry) {
  if (document.activeElement === byId("retry")) byId("choose").focus();
  byId("problem").hidden = !problem;
  byId("retry").hidden = !problem?.isPassing;
  byId("retry").onclick = retry;
  fill(byId("problem-text"), problem?.message);
  if (problem) byId("problem").scrollIntoView({ block: "nearest" });
}

function setBusy(isBusy) {
  byId("output").ariaBusy = byId("output").inert = isBusy;
  if (!isBusy) setStatus("");
}

function setStatus(text, share) {
  fill(byId("status-text"), text);
  byId("progress").hidden = share === undefined;
  byId("progress").value = share ?? 0;
}

function take(files) {
  if (files.length > 2) showProblem(new Problem("The page takes one file, or two.", false));
  else if (files.length) open(files);
}

function onPick(input, use) {
  input.onchange = () => {
    if (input.files.length) use([...input.files]);
    // Otherwise choosing the same file again, after editing it, would do nothing.
    input.value = "";
  };
}

onPick(byId("file"), take);
onPick(byId("second"), ([file]) => {
  byId("choose").focus();
  open([state.files[0], file], state.origin);
});
byId("choose").onclick = () => byId("file").click();
byId("add").onclick = () => byId("second").click();
byId("settings").onsubmit = (event) => event.preventDefault();
byId("example").onclick = () =>
  run(async (signal) => {
    const reply = await fetch(EXAMPLE, { signal }).catch(() => null);
    if (!reply?.ok) throw new Problem("The example could not be fetched. Check the connection.");
    open([new File([await reply.blob()], "example.csv")], EXAMPLE);
  });

byId("download").onclick = () => {
  const href = URL.createObjectURL(new Blob([state.answer.report], { type: "text/html" }));
  const { name } = state.files[state.answer.parts.data];
  element("a", { href, download: `${name.replace(/\.[^.]*$/, "")} report.html` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};

byId("copy").onclick = async ({ target }) => {
  const command = curlCommand(state.answer, state.files, state.origin);
  fill(byId("curl"), command).hidden = false;
  try {
    await navigator.clipboard.writeText(command);
    fill(target, "Copied");
  } catch {
    // Outside HTTPS and localhost a browser may refuse.
    getSelection().selectAllChildren(byId("curl"));
    fill(target, "Selected for copying");
  }
  setTimeout(() => fill(target, "Copy as curl"), 2000);
};

addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const dropped = [...event.dataTransfer.files];
  // A file joins one that the user brought and that could be read, unless it is a new version of that.
  const [first, second] = state.files;
  const joins = first instanceof File && !second && !state.origin && byId("problem").hidden && dropped.length === 1;
  take(joins && dropped[0].name !== first.name ? [first, ...dropped] : dropped);
});

if (history.state && performance.getEntriesByType("navigation")[0]?.type !== "navigate") {
  state = history.state;
  show();
}
