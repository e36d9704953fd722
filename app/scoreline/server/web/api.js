// Every request is the user's file, untouched, with the other fields in a JSON part.
import { byId, fill } from "./elements.js";

let key = null;
let asking = null;

export class Problem extends Error {
  constructor({ detail, code, field, status }) {
    super(detail);
    // Whether the same file may well succeed on another try.
    const isPassing = status === undefined || status === 408 || status >= 500;
    Object.assign(this, { code, field, isPassing });
  }
}

/** The reply as a Blob. `request` is `{path, file, fields}`. */
export async function send(request, { signal, onProgress } = {}) {
  for (;;) {
    const offered = key;
    const reply = await post(request, signal, onProgress);
    if (reply.status === 200) return reply.response;
    if (reply.status !== 401) throw await problemOf(reply);
    if (offered === key && !(await (asking ??= askForKey()))) {
      throw new Problem({ detail: "This server scores nothing without an API key.", code: "key_required" });
    }
  }
}

export async function sendForJson(request, options) {
  const text = await (await send(request, options)).text();
  options.signal.throwIfAborted();
  // Classes may be 64-bit ids, which a JavaScript number would round.
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
      ? JSON.rawJSON(context.source)
      : value,
  );
}

/** Descriptions and bounds only add to the results, so the page goes on without them. */
export async function fetchCatalogue(signal) {
  const reply = await fetch("v1/metrics", { signal, headers: key ? { Authorization: `Bearer ${key}` } : {} });
  return reply.ok ? (await reply.json()).metrics : [];
}

/** The key stays out of the command, which is likely to be shared. */
export function curlCommand({ path, file, fields }, output) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const parts = [
    `curl ${quoted(new URL(path, document.baseURI).href)}`,
    key && '-H "Authorization: Bearer $SCORELINE_KEY"',
    // curl has quotes of its own, without which a comma or a semicolon would end the name.
    `-F ${quoted(`data=@"${file.name.replace(/["\\]/g, "\\$&")}"`)}`,
    `--form-string ${quoted(`request=${JSON.stringify(fields)}`)}`,
    output && `-o ${quoted(output)}`,
  ];
  return parts.filter(Boolean).join(" \\\n  ");
}

function post({ path, file, fields }, signal, onProgress) {
  signal?.throwIfAborted();
  const body = new FormData();
  // Browsers guess types badly (on Windows a CSV is "Excel"), so the server goes by the name and the content.
  body.append("data", file.slice(), file.name);
  if (fields) body.append("request", JSON.stringify(fields));
  // fetch cannot report the progress of an upload.
  const request = new XMLHttpRequest();
  request.open("POST", path);
  request.responseType = "blob";
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  request.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
  signal?.addEventListener("abort", () => request.abort());
  return new Promise((resolve, reject) => {
    const detail = "The file could not be sent. Check the connection, or choose the file again if it has changed.";
    request.onload = () => resolve(request);
    request.onabort = () => reject(signal.reason);
    request.onerror = () => reject(new Problem({ detail, code: "unsent" }));
    request.send(body);
  });
}

async function problemOf(reply) {
  const isOurs = reply.response?.type.startsWith("application/problem+json");
  const detail = `The server answered with status ${reply.status}.`;
  return new Problem(isOurs ? JSON.parse(await reply.response.text()) : { detail });
}

function askForKey() {
  const dialog = byId("key-dialog");
  const reason = key ? "That key was not accepted. Try another." : "Ask whoever runs it. The key is forgotten when you leave.";
  fill(byId("key-reason"), reason);
  dialog.returnValue = byId("key").value = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      asking = null;
      if (dialog.returnValue === "send") key = byId("key").value.trim();
      resolve(dialog.returnValue === "send");
    };
  });
}
