// Draws the controls that the server describes.
import { byId, element } from "./elements.js";

/** By name, each control's node and what it was drawn from. One that has not changed stays, with its focus. */
let drawn = new Map();

export function showControls(controls, onChange) {
  const focused = document.activeElement;
  drawn = new Map(
    controls.map((control) => {
      const look = JSON.stringify({ ...control, value: null });
      const node = drawn.get(control.name)?.look === look ? drawn.get(control.name).node : draw(control, onChange);
      if (!node.contains(focused)) setValue(node, control);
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

export const hasOpenQuestion = () => [...byId("settings").querySelectorAll("select")].some(({ value }) => !value);

function draw(control, onChange) {
  const { name, label, hint, kind, options, problem, is_asked } = control;
  const id = `field-${name}`;
  const attributes = { id, "aria-describedby": `${id}-notes`, "aria-invalid": Boolean(problem) && "true" };
  const notes = element(
    "div",
    { id: `${id}-notes` },
    hint ? element("p", { class: "quiet" }, hint) : null,
    problem ? element("p", { class: "problem", role: "alert" }, problem) : null,
  );
  const style = `field${is_asked || problem ? " marked" : ""}`;
  if (kind === "ticks") {
    const boxes = options.map(([value], place) => element("input", { id: `${id}-${place}`, type: "checkbox", value }));
    const ticks = boxes.map((box, place) => element("label", { class: "tick" }, box, options[place][1]));
    const change = () => onChange(control, boxes.filter(({ checked }) => checked).map(({ value }) => value));
    const list = element("div", { class: "ticks" }, ticks);
    return element("fieldset", { ...attributes, class: style, change }, element("legend", {}, label), notes, list);
  }
  const change = ({ target }) => onChange(control, target.value);
  const items = options.map(([value, text]) => element("option", { value }, text));
  const input =
    kind === "number"
      ? element("input", { ...attributes, type: "number", step: "any", change })
      : element("select", { ...attributes, change }, is_asked && element("option", { value: "" }, "Choose…"), items);
  return element("div", { class: style }, element("label", { for: id }, label), input, notes);
}

function setValue(node, { kind, value }) {
  if (kind === "ticks") for (const box of node.querySelectorAll("input")) box.checked = value.includes(box.value);
  else node.querySelector("select, input").value = value;
}
