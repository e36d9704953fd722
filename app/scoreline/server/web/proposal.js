// Guesses the task and its columns from their names and kinds. The user sees every guess and can change it.
import { TASKS, isDiscrete, isNumeric } from "./tasks.js";
import { label } from "./words.js";

/** Words that suggest each role, the surest first. */
const CLUES = {
  y_true: "y_true true truth actual actuals gold target obs observed relevance relevant rel grade label labels outcome y class",
  y_score: "y_score proba prob probability score confidence p",
  y_pred: "y_pred pred predicted prediction predictions preds yhat y_hat forecast estimate output cluster",
  query_id: "query_id query qid user_id",
  group_by: "group segment slice region country site model method arm fold resample split cohort category",
};
const AFFIRMATIVE = ["1", "true", "yes", "y", "positive", "pos"];
const MOST_CLASSES = 50;

const wordsOf = (name) => `_${name.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "_")}_`;

function named(role, columns) {
  for (const clue of CLUES[role].split(" ")) {
    const found =
      columns.find(({ name }) => wordsOf(name) === `_${clue}_`) ??
      (clue.length > 1 ? columns.find(({ name }) => wordsOf(name).includes(`_${clue}_`)) : undefined);
    if (found) return found;
  }
}

/** For each class, the column named after it: `cat`, `p_cat` or `.pred_cat`. */
export function columnsOfClasses(truth, columns) {
  const numeric = columns.filter((column) => column !== truth && isNumeric(column));
  return (truth?.values ?? []).map((value) => {
    const endings = numeric.filter(({ name }) => wordsOf(name).endsWith(wordsOf(label(value))));
    return numeric.find(({ name }) => name === label(value)) ?? endings.sort((a, b) => a.name.length - b.name.length)[0];
  });
}

export function positiveClass(truth, scoreName) {
  if (truth?.values?.length !== 2) return undefined;
  return (
    truth.values.find((value) => scoreName && wordsOf(scoreName).endsWith(wordsOf(label(value)))) ??
    truth.values.find((value) => AFFIRMATIVE.includes(label(value).toLowerCase()))
  );
}

function roles(columns) {
  const without = (...taken) => columns.filter((column) => column.kind !== "other" && !taken.includes(column));
  const sure = columns.find(({ name }) => name === "y_true");
  const predictions = without(sure).filter((column) => named("y_pred", [column]) || named("y_score", [column]));
  const stems = predictions.map(({ name }) => wordsOf(name));
  const candidates = without(...predictions);
  const predicted = named("y_pred", predictions.filter(isDiscrete)) ?? named("y_pred", predictions);
  const truth =
    sure ??
    candidates.find(({ name }) => stems.some((stem) => stem.startsWith(wordsOf(name)))) ??
    named("y_true", candidates) ??
    candidates.find(({ kind, n_distinct }) => kind === predicted?.kind && (kind === "number" || n_distinct <= MOST_CLASSES)) ??
    candidates.find((column) => column.n_distinct > 1 && column.n_distinct <= MOST_CLASSES) ??
    candidates.find(isNumeric);
  const rest = without(truth);
  const score =
    named("y_score", rest.filter((column) => isNumeric(column) || column.kind === "list")) ??
    (predicted ? undefined : named("y_score", rest.filter(({ kind }) => kind === "text")));
  return { truth, score, predicted, rest, query: named("query_id", rest.filter(isDiscrete)) };
}

export function proposeTask(columns) {
  const { truth, score, predicted, rest, query } = roles(columns);
  if (!truth || !rest.length) return "statistics";
  if (query && score && !predicted && isNumeric(truth)) return "ranking";
  if (predicted && wordsOf(predicted.name).includes("_cluster_")) return "clustering";
  const isAmount = truth.kind === "number" || (truth.kind === "integer" && !truth.values);
  const isScoredByClass = truth.values && columnsOfClasses(truth, columns).every(Boolean);
  const isRating = isDiscrete(truth) && truth.n_distinct > 2 && predicted?.kind === "number" && !isScoredByClass;
  if (!isAmount && !isRating) return "classification";
  return predicted || rest.some(isNumeric) ? "regression" : "statistics";
}

/** The choices of the form: a column's name for each field, or a list of them. */
export function proposeChoices(task, columns) {
  const { truth, score, predicted, rest, query } = roles(columns);
  const fractions = rest.filter(({ kind }) => kind === "number");
  const picks = { y_true: truth, y_pred: predicted, y_score: score, query_id: query, x: truth && isNumeric(truth) ? truth : columns.find(isNumeric) };
  let each = [];
  if (task === "regression") picks.y_pred = predicted ?? score ?? fractions[0] ?? rest.find(isNumeric);
  if (task === "classification") {
    each = columnsOfClasses(truth, columns);
    if (truth?.n_distinct === 2) {
      const own = each[truth.values?.indexOf(positiveClass(truth))] ?? each.find(Boolean);
      picks.y_score = own ?? score ?? fractions.find(({ min, max }) => min >= 0 && max <= 1);
      if (predicted?.kind === "number") picks.y_score ??= predicted;
    } else if (score?.kind !== "list") delete picks.y_score;
    if (!predicted && truth?.values) {
      const shares = ({ values }) => values?.length > 1 && values.every((value) => truth.values.includes(value));
      if (truth.kind === "text" || !picks.y_score) picks.y_pred = rest.find(shares);
    }
  }
  const taken = Object.values(picks);
  const keys = rest.filter((column) => !taken.includes(column) && isDiscrete(column) && column.values?.length > 1);
  picks.group_by = named("group_by", keys);
  picks.sample_weight = columns.find(({ name }) => name === "sample_weight");

  const choices = {};
  for (const { name, fits } of TASKS[task].fields) {
    if (picks[name] && fits(picks[name])) choices[name] = picks[name].name;
  }
  if (task === "classification") {
    if (each.length > 2 && each.every(Boolean)) choices.y_score = each.map(({ name }) => name);
    else choices.pos_label = positiveClass(truth, choices.y_score);
  }
  return choices;
}
