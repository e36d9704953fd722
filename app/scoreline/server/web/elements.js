export const byId = (id) => document.getElementById(id);

/** Strings among the children become text nodes, so a user's text is never read as markup. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export const problemNote = (...children) => element("p", { class: "problem", role: "alert" }, ...children);

export const warningNote = (text) => element("p", { class: "warning" }, text);

export const quiet = (text) => element("p", { class: "quiet" }, text);

/** Copies the text, and says so on the button. Outside HTTPS and localhost a browser may refuse. */
export async function copy(text, button) {
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    fill(byId("curl"), text).hidden = false;
    getSelection().selectAllChildren(byId("curl"));
    byId("curl").focus();
    button.textContent = "Selected for copying";
  }
  setTimeout(() => (button.textContent = label), 2000);
}
