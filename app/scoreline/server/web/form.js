// Draws the controls that the server describes.
import { byId, element, fill } from "./elements.js";

/** By name, each control's node and what it was drawn from. One that has not changed stays, with its focus. */
let drawn = new Map();

export function showControls(controls, onChange) {
  const focused = document.activeElement;
  drawn = new Map(
    controls.map((control) => {
      // Its notes change in place, so that a field in which the user is typing stays.
      const look = JSON.stringify({ ...control, value: null, hint: null, problem: null });
      const node = drawn.get(control.name)?.look === look ? drawn.get(control.name).node : draw(control, onChange);
      if (!node.contains(focused) || control.kind === "menu") setValue(node, control);
      setNotes(node, control);
      return [control.name, { look, node }];
    }),
  );
  const isFolded = ({ is_minor, is_asked, problem }) => is_minor && !is_asked && !problem;
  const nodes = (folded) => controls.filter((each) => isFolded(each) === folded).map(({ name }) => drawn.get(name).node);
  arrange(byId("controls"), nodes(false));
  arrange(byId("minor-controls"), nodes(true));
  byId("more").hidden = !nodes(true).length;
  byId("settings").hidden = !controls.length;
  if (focused.id && document.activeElement !== focused) {
    byId("more").open ||= byId("more").contains(byId(focused.id));
    byId(focused.id)?.focus();
  }
}

/** Moves no node that is in its place, since moving one closes its menu. */
function arrange(parent, nodes) {
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  nodes.forEach((node, place) => parent.children[place] === node || parent.insertBefore(node, parent.children[place] ?? null));
}

/** Unfolds the controls that a warning tells the user to set. */
export function revealNamed(text) {
  const labels = [...byId("minor-controls").querySelectorAll("label")];
  byId("more").open ||= labels.some(({ textContent }) => text.includes(`“${textContent}”`));
}

export const hasOpenQuestion = () => [...byId("settings").querySelectorAll("select")].some(({ value }) => !value);

function draw(control, onChange) {
  const { name, label, kind, options, span, is_asked } = control;
  // An id holds no spaces, and a name may hold a column's.
  const id = `field-${encodeURIComponent(name)}`;
  const attributes = { id, "aria-describedby": `${id}-notes` };
  const notes = element("div", { id: `${id}-notes`, class: "notes" });
  if (kind === "ticks") {
    const boxes = options.map(([value], place) => element("input", { id: `${id}-${place}`, type: "checkbox", value }));
    const ticks = boxes.map((box, place) => element("label", { class: "tick" }, box, options[place][1]));
    const change = () => onChange(control, boxes.filter(({ checked }) => checked).map(({ value }) => value));
    const list = element("div", { class: "ticks" }, ticks);
    return element("fieldset", { ...attributes, class: "field", change }, element("legend", {}, label), notes, list);
  }
  const change = ({ target }) => onChange(control, target.value);
  const items = options.map(([value, text]) => element("option", { value }, text));
  // Some hundred steps cross the span.
  const step = span && span[1] > span[0] ? `1e${Math.floor(Math.log10((span[1] - span[0]) / 50))}` : "any";
  const input =
    kind === "menu"
      ? element("select", { ...attributes, change }, is_asked && element("option", { value: "" }, "Choose…"), items)
      : element("input", { ...attributes, type: kind, step: kind === "number" && step, input: change });
  return element("div", { class: "field" }, element("label", { for: id }, label), input, notes);
}

function setNotes(node, { hint, problem, is_asked }) {
  node.classList.toggle("marked", is_asked || Boolean(problem));
  (node.matches("fieldset") ? node : node.querySelector("select, input")).ariaInvalid = problem ? "true" : null;
  fill(
    node.querySelector(".notes"),
    hint ? element("p", { class: "quiet" }, hint) : null,
    problem ? element("p", { class: "problem", role: "alert" }, problem) : null,
  );
}

function setValue(node, { kind, value }) {
  if (kind === "ticks") for (const box of node.querySelectorAll("input")) box.checked = value.includes(box.value);
  else node.querySelector("select, input").value = value;
}
