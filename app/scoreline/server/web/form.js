// The task and its columns: shows the choices, and turns them into the fields of a request.
import { byId, element, fill, problemNote, quiet } from "./elements.js";
import { columnsOfClasses, positiveClass, proposeChoices, proposeTask } from "./proposal.js";
import { TASKS, isNumeric } from "./tasks.js";
import { label, plainly } from "./words.js";

export const WANTED = "The page takes one table, in CSV, Excel, Parquet, Arrow or JSON Lines, with a heading on each column.";

const PERIODS = [["1h", "Hour"], ["1d", "Day"], ["1w", "Week"], ["1mo", "Month"]];
const DAY = 86_400_000;
const EACH_CLASS = Symbol("a score column for each class");

export class Form {
  constructor(columns, catalogue, onChange) {
    Object.assign(this, { columns, catalogue, onChange });
    this.#start(proposeTask(columns));
    this.#draw();
  }

  get definition() {
    return TASKS[this.task];
  }

  column(field) {
    return this.columns.find(({ name }) => name === this.choices[field]);
  }

  /** What the user has yet to choose, as a sentence. */
  get lacking() {
    const { choices } = this;
    const absent = this.definition.fields.find(({ name, isRequired }) => isRequired && choices[name] === undefined);
    if (absent && this.columns.every(({ kind }) => kind === "text") && this.task === "statistics") return `No column holds numbers. ${WANTED}`;
    if (absent) return `Choose a column for “${absent.label}”.`;
    if (Array.isArray(choices.y_score) && choices.y_score.includes(undefined)) return "Choose a score column for each class.";
    if (this.task === "classification" && !choices.y_score && !choices.y_pred) return "Choose a column for “Score” or “Predicted class”.";
    if (this.#hasOneScore && choices.pos_label === undefined) return "Choose the “Positive class”: the one that a high score points to.";
    return null;
  }

  get #hasOneScore() {
    return this.task === "classification" && Boolean(this.column("y_score")) && isNumeric(this.column("y_score"));
  }

  /** Where the score is cut, if it is the score that decides the class. */
  get #threshold() {
    if (!this.#hasOneScore || this.choices.y_pred !== undefined) return undefined;
    const { min, max } = this.column("y_score");
    const natural = min >= 0 && max <= 1 ? 0.5 : min < 0 && max > 0 ? 0 : Number(((min + max) / 2).toPrecision(2));
    return this.choices.threshold ?? natural;
  }

  get fields() {
    const { group_by, period, ...fields } = this.choices;
    if (Array.isArray(fields.y_score)) fields.labels = this.column("y_true").values;
    fields.threshold = this.#threshold;
    if (!fields.features?.length) delete fields.features;
    if (group_by !== undefined) fields.group_by = [group_by];
    if (period) fields.buckets = { [group_by]: period };
    return fields;
  }

  plainly(message) {
    return plainly(message, this.definition.fields, this.catalogue);
  }

  choose(name, value) {
    const { choices } = this;
    choices[name] = value;
    if (name === "y_true" && Array.isArray(choices.y_score)) delete choices.y_score;
    if (value === EACH_CLASS) choices.y_score = columnsOfClasses(this.column("y_true"), this.columns).map((each) => each?.name);
    if (["y_true", "y_score", "y_pred"].includes(name)) delete choices.threshold;
    if (this.task === "classification" && (name === "y_true" || name === "y_score")) {
      const score = Array.isArray(choices.y_score) ? undefined : choices.y_score;
      choices.pos_label = positiveClass(this.column("y_true"), score) ?? (name === "y_true" ? undefined : choices.pos_label);
    }
    if (name === "group_by") choices.period = periodFor(this.column("group_by"));
    this.#changed();
  }

  /** Puts the problem beside the field that caused it. Says whether there is such a field. */
  blame(problem) {
    const name = problem.field?.split(".")[0];
    const control = document.getElementById(`field-${{ labels: "y_score", buckets: "period" }[name] ?? name}`);
    if (!control) return false;
    const drop = element("button", { type: "button", class: "link", click: () => this.choose("missing", "drop") }, "Leave those rows out");
    const note = problemNote(this.plainly(problem.message), problem.code === "missing_value" && drop);
    note.id = "field-problem";
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-describedby", note.id);
    control.closest(".field").append(note);
    note.scrollIntoView({ block: "nearest" });
    return true;
  }

  #start(task) {
    this.task = task;
    this.choices = proposeChoices(task, this.columns);
  }

  #changed() {
    // A typed value changes as the focus leaves it, so let the focus arrive before its new holder is redrawn.
    setTimeout(() => {
      const focused = document.activeElement.id;
      this.#draw();
      if (focused) byId(focused)?.focus();
      this.onChange();
    });
  }

  #draw() {
    const tasks = Object.entries(TASKS).map(([name, task]) => [name, task.label]);
    const chooseTask = (task) => {
      this.#start(task);
      this.#changed();
    };
    const dropping = (isOn) => this.choose("missing", isOn ? "drop" : undefined);
    fill(
      byId("settings"),
      labelled("Task", menu("field-task", tasks, this.task, chooseTask)),
      this.definition.fields.flatMap((field) => this.#controls(field)),
      this.columns.some((column) => column.n_missing) &&
        element("div", { class: "field" }, tick("field-missing", "Leave out rows with missing values", this.choices.missing, dropping)),
    ).hidden = false;
  }

  #controls(field) {
    const { name } = field;
    const chosen = this.choices[name];
    const choose = (value) => this.choose(name, value);
    const classes = this.task === "classification" ? (this.column("y_true")?.values ?? []) : [];
    if (name === "threshold") {
      const change = ({ target }) => choose(target.value === "" ? undefined : target.valueAsNumber);
      const control = element("input", { id: "field-threshold", type: "number", step: "any", value: this.#threshold, change });
      return this.#threshold === undefined ? [] : labelled(field.label, control, quiet("A score this high counts as positive."));
    }
    if (name === "pos_label") {
      const options = [[undefined, "None"], ...classes.map((value) => [value, label(value)])];
      return classes.length ? labelled(field.label, menu("field-pos_label", options, chosen, choose)) : [];
    }
    const fitting = this.columns.filter(field.fits).map((column) => [column.name, column.name || "(no name)"]);
    if (field.isMany) return this.#ticks(field, fitting);
    const options = [[undefined, field.isRequired ? "Choose…" : "None"], ...fitting];
    if (name === "y_score" && classes.length > 1) options.splice(1, 0, [EACH_CLASS, "A column for each class"]);
    const isEach = Array.isArray(chosen);
    const control = menu(`field-${name}`, options, isEach ? EACH_CLASS : chosen, choose);
    const controls = [labelled(field.label, control, isEach ? this.#classMenus(classes) : field.hint && quiet(field.hint))];
    if (name === "group_by" && this.choices.period) {
      controls.push(labelled("Period", menu("field-period", PERIODS, this.choices.period, (value) => this.choose("period", value))));
    }
    return controls;
  }

  #classMenus(classes) {
    const options = [[undefined, "Choose…"], ...this.columns.filter(isNumeric).map(({ name }) => [name, name])];
    const { y_score } = this.choices;
    const pairs = classes.map((value, place) => {
      const control = menu(`class-${place}`, options, y_score[place], (name) => this.choose("y_score", y_score.with(place, name)));
      return element("div", { class: "pair" }, element("label", { for: control.id }, label(value)), control);
    });
    return element("div", { class: "many" }, pairs);
  }

  #ticks({ name, label: legend }, options) {
    const chosen = this.choices[name] ?? [];
    const ticks = options.map(([column, text], place) =>
      tick(`${name}-${place}`, text, chosen.includes(column), (isOn) =>
        this.choose(name, isOn ? [...chosen, column] : chosen.filter((each) => each !== column)),
      ),
    );
    return element("fieldset", { class: "field", id: `field-${name}` }, element("legend", {}, legend), element("div", { class: "many" }, ticks));
  }
}

/** A period that cuts a column of times into a few dozen slices. */
function periodFor(column) {
  if (column?.kind !== "time") return undefined;
  const days = (Date.parse(column.max) - Date.parse(column.min)) / DAY;
  return days <= 3 ? "1h" : days <= 60 ? "1d" : days <= 400 ? "1w" : "1mo";
}

/** `options` holds pairs of a value, of any type, and its text. */
export function menu(id, options, chosen, choose) {
  const items = options.map(([value, text]) => element("option", { selected: value === chosen }, text));
  return element("select", { id, change: (event) => choose(options[event.target.selectedIndex][0]) }, items);
}

function labelled(text, control, below) {
  return element("div", { class: "field" }, element("label", { for: control.id }, text), control, below);
}

function tick(id, text, isOn, toggle) {
  const box = element("input", { id, type: "checkbox", checked: Boolean(isOn), change: () => toggle(box.checked) });
  return element("label", { class: "tick" }, box, text);
}
