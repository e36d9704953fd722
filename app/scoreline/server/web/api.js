// The page makes one request: the user's files, untouched, with the choices made so far.
import { byId, fill } from "./elements.js";

const UNSENT = "The file could not be sent. Check the connection, or choose the file again if it has changed.";
const BY_STATUS = {
  408: "The upload took too long.",
  413: "The file is larger than this server takes. Saved as Parquet, it would be smaller.",
  503: "The server is busy.",
};

let key = null;

export class Problem extends Error {
  /** `isPassing` says whether the same file may well succeed on another try. */
  constructor(message, isPassing = true) {
    super(message);
    this.isPassing = isPassing;
  }
}

export async function send(files, request, signal, onProgress) {
  for (;;) {
    const { status, response } = await post(files, request, signal, onProgress);
    if (status === 200 && response) return response;
    if (status !== 401) {
      const message = BY_STATUS[status] ?? response?.detail ?? `The server answered with status ${status}.`;
      throw new Problem(message, !response || status === 408 || status >= 500);
    }
    if (!(await askForKey())) throw new Problem("This server scores nothing without an API key.");
  }
}

/** The key stays out of the command, which is likely to be shared. `origin` is where the first file can be fetched. */
export function curlCommand({ path, fields, parts }, files, origin) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const address = (place) => quoted(new URL(place, document.baseURI).href);
  // curl has quotes of its own, without which a comma or a semicolon would end the name.
  const named = ({ name }) => `"${name.replace(/["\\]/g, "\\$&")}"`;
  const source = (place) => (origin && place === 0 ? "-;filename=" : "") + named(files[place]);
  const lines = [
    origin && `curl -fsS ${address(origin)} |`,
    `curl -fsS ${address(path)}`,
    key && '-H "Authorization: Bearer $SCORELINE_KEY"',
    ...Object.entries(parts).map(([part, place]) => `-F ${quoted(`${part}=@${source(place)}`)}`),
    `--form-string ${quoted(`request=${fields}`)}`,
    "-o report.html",
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

function post(files, asked, signal, onProgress) {
  signal.throwIfAborted();
  const body = new FormData();
  // Browsers guess types badly (on Windows a CSV is "Excel"), so the server goes by the name and the content.
  files.forEach((file, place) => body.append(place ? "truth" : "data", file.slice(), file.name));
  body.append("request", JSON.stringify({ names: files.map(({ name }) => name), ...asked }));
  // fetch cannot report the progress of an upload.
  const request = new XMLHttpRequest();
  request.open("POST", "page");
  request.responseType = "json";
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  signal.addEventListener("abort", () => request.abort());
  return new Promise((resolve, reject) => {
    request.onload = () => resolve(request);
    request.onabort = () => reject(signal.reason);
    request.onerror = () => reject(new Problem(UNSENT));
    request.send(body);
  });
}

function askForKey() {
  const dialog = byId("key-dialog");
  const reason = key ? "That key was not accepted. Try another." : "Ask whoever runs it. The key is forgotten when you leave.";
  fill(byId("key-reason"), reason);
  dialog.returnValue = byId("key").value = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (dialog.returnValue === "send") key = byId("key").value.trim();
      resolve(dialog.returnValue === "send");
    };
  });
}
