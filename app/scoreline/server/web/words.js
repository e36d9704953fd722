const NAMES = new Map(
  Object.entries({
    roc_auc: "ROC AUC",
    r2: "R²",
    matthews_corrcoef: "Matthews correlation",
    brier_score_loss: "Brier score",
    root_mean_squared_error: "RMSE",
    mean_absolute_percentage_error: "MAPE",
    weighted_absolute_percentage_error: "WAPE",
    r_precision: "R-precision",
    v_measure: "V-measure",
    adjusted_rand: "Adjusted Rand",
    fowlkes_mallows: "Fowlkes-Mallows",
    davies_bouldin: "Davies-Bouldin",
    calinski_harabasz: "Calinski-Harabasz",
  }),
);

export function metricName(key) {
  const words = key.replace("_macro", " (macro)").replaceAll("_", " ").replace("@", " at ").replace("ndcg", "NDCG");
  return NAMES.get(key) ?? words[0].toUpperCase() + words.slice(1);
}

export function figure(value) {
  if (value == null) return "undefined";
  const size = Math.abs(value);
  let digits = { maximumSignificantDigits: 4 };
  if (size === 0 || (size >= 0.01 && size < 10)) digits = { minimumFractionDigits: 3, maximumFractionDigits: 3 };
  else if (size >= 1e-4 && size < 0.01) digits = { maximumSignificantDigits: 3 };
  else if (size < 1e-4 || size >= 1e12) digits = { maximumSignificantDigits: 3, notation: "scientific" };
  else if (size >= 1000) digits = { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits).replaceAll("-", "−");
}

export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 2 : 0 });

export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;

export const range = ({ low, high }) => `${figure(low)} to ${figure(high)}`;

/** For a table. Beside a minus sign a dash would be misread. */
export const shortRange = (interval) => (interval.low < 0 ? range(interval) : range(interval).replace(" to ", "–"));

/** A class or a key. A long integer arrives as raw JSON, which keeps its digits. */
export const label = (value) => (value == null ? "(missing)" : String(value.rawJSON ?? value));

/** A message of the API, with its fields and metrics named as the page names them. Quoted values stay as they are. */
export function plainly(message, fields, catalogue) {
  return message.replace(/(?<!\w)'[^']*'|"[^"]*"|\b[a-z]+(?:_[a-z0-9]+)+\b/g, (word) => {
    const field = fields.find(({ name }) => name === word);
    if (field) return `“${field.label}”`;
    return catalogue.some(({ name, aliases }) => name === word || aliases.includes(word)) ? metricName(word) : word;
  });
}
