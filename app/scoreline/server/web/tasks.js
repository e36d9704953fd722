// What each task asks of the user, and which pictures it shows.

export const isNumeric = ({ kind }) => kind === "number" || kind === "integer";
export const isDiscrete = ({ kind }) => kind === "integer" || kind === "text" || kind === "boolean";
/** One stray word turns a column of numbers into text. It can still be chosen, so that the server names the cell. */
const isAmount = (column) => isNumeric(column) || column.kind === "text";
const isScore = (column) => isAmount(column) || column.kind === "list";
const isKey = (column) => isDiscrete(column) || column.kind === "time";

/** Past this many classes, a legend takes several columns. */
const SHORT_LEGEND = 17;
const WEIGHT = { name: "sample_weight", label: "Row weight", fits: isNumeric };
const UNIT = { name: "unit", label: "Repeated subject", fits: isDiscrete, hint: "An id that several rows share, such as a patient. The ranges allow for it." };
const GROUP = { name: "group_by", label: "Slice by", fits: isKey, hint: "Shows where the model is weak." };

export const TASKS = {
  classification: {
    label: "Classification",
    fields: [
      { name: "y_true", label: "True class", fits: isDiscrete, isRequired: true },
      { name: "y_score", label: "Score", fits: isScore, hint: "A probability or a decision value." },
      { name: "y_pred", label: "Predicted class", fits: isDiscrete, hint: "Without it, the score decides." },
      { name: "pos_label", label: "Positive class" },
      { name: "threshold", label: "Threshold" },
      GROUP,
      UNIT,
      WEIGHT,
    ],
    extras: { interval: true, baseline: true },
    plots: ({ y_score }, { hasSlider, hasProbabilities, classes }) => [
      ...(y_score ? ["roc_curve", "precision_recall_curve"].map((name) => ({ name, isWide: classes > SHORT_LEGEND, most: 520 })) : []),
      ...(hasSlider ? [{ name: "metric_at_thresholds", options: { metric: "f1" } }] : [{ name: "confusion_matrix", isWide: classes > 10, most: 220 + 30 * classes }]),
      ...(hasProbabilities ? [{ name: "calibration_curve" }] : []),
      ...(y_score ? [{ name: "gain_curve", panels: 2 }] : []),
    ],
  },
  regression: {
    label: "Regression",
    fields: [
      { name: "y_true", label: "True value", fits: isAmount, isRequired: true },
      { name: "y_pred", label: "Predicted value", fits: isAmount, isRequired: true },
      GROUP,
      UNIT,
      WEIGHT,
    ],
    extras: { interval: true, baseline: true },
    plots: () => [{ name: "prediction_error", panels: 2, isUnweighted: true }],
  },
  ranking: {
    label: "Ranking",
    fields: [
      { name: "query_id", label: "Query", fits: isDiscrete, isRequired: true },
      { name: "y_true", label: "Relevance", fits: (column) => isNumeric(column) || column.kind === "boolean", isRequired: true },
      { name: "y_score", label: "Score", fits: isAmount, isRequired: true },
      GROUP,
    ],
    extras: { interval: true },
    plots: () => [],
  },
  clustering: {
    label: "Clustering",
    fields: [
      { name: "y_pred", label: "Cluster", fits: isDiscrete, isRequired: true },
      { name: "y_true", label: "True class", fits: isDiscrete },
      { name: "features", label: "Features", fits: isNumeric, isMany: true },
      GROUP,
    ],
    extras: {},
    plots: () => [],
  },
  survival: {
    label: "Survival",
    fields: [
      { name: "duration", label: "Time observed", fits: isAmount, isRequired: true },
      { name: "event", label: "Event seen", fits: (column) => isNumeric(column) || column.kind === "boolean", isRequired: true, hint: "1 for the event, 0 for a censored row." },
      { name: "y_score", label: "Risk", fits: isAmount, isRequired: true, hint: "Higher means an earlier event." },
      GROUP,
      UNIT,
      WEIGHT,
    ],
    extras: { interval: true },
    plots: () => [],
  },
  statistics: {
    label: "Statistics of a column",
    fields: [{ name: "x", label: "Values", fits: isAmount, isRequired: true }, { ...GROUP, hint: null }, WEIGHT],
    extras: { interval: true },
    plots: () => [{ name: "histogram", options: { bins: 30 }, isWide: true }],
  },
};
