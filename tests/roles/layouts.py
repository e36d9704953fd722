"""Tables as tools write them. Each layout gives its columns, and the task and fields that are right for them."""

import numpy as np

LAYOUTS = {}


def layout(function):
    LAYOUTS[function.__name__] = function
    return function


def sigmoid(margins):
    return 1 / (1 + np.exp(-margins))


def binary(random, n):
    p = sigmoid(2 * random.normal(size=n)).round(4)
    return p, (random.random(n) < p).astype(int)


def several(random, n, classes):
    p = np.exp(2 * random.normal(size=(n, classes)))
    p /= p.sum(axis=1, keepdims=True)
    return p, (random.random((n, 1)) > p.cumsum(axis=1)).sum(axis=1)


def prices(random, n):
    fitted = 300_000 + 60_000 * random.normal(size=n)
    return fitted, (fitted + 25_000 * random.normal(size=n)).round(-2).astype(int)


def flag(random, n):
    return random.integers(2, size=n)


@layout
def h2o_binary(random, n):
    p, y = binary(random, n)
    columns = {"predict": (p > 0.37).astype(int), "p0": 1 - p, "p1": p, "label": y}
    return columns, "classification", {"y_true": "label", "y_pred": "predict", "y_score": ["p0", "p1"]}


@layout
def h2o_classes(random, n):
    (p, y), names = several(random, n, 3), np.array(["bird", "cat", "dog"])
    columns = {"predict": names[p.argmax(axis=1)], **dict(zip(names.tolist(), p.T, strict=True)), "animal": names[y]}
    return columns, "classification", {"y_true": "animal", "y_pred": "predict", "y_score": names.tolist()}


@layout
def decision_with_no_telling_name(random, n):
    p, y = binary(random, n)
    columns = {"flagged": (p > 0.5).astype(int), "risk_score": p, "fraud": y}
    return columns, "classification", {"y_true": "fraud", "y_pred": "flagged", "y_score": "risk_score"}


@layout
def tidymodels(random, n):
    (p, y), names = binary(random, n), np.array(["ham", "spam"])
    columns = {".pred_class": names[(p > 0.5) * 1], ".pred_ham": 1 - p, ".pred_spam": p, "id": ["Fold1"] * n}
    columns |= {".row": random.permutation(5 * n)[:n], "type": names[y], ".config": ["Model1"] * n}
    return columns, "classification", {"y_true": "type", "y_score": [".pred_ham", ".pred_spam"], "pos_label": "spam"}


@layout
def tidymodels_regression(random, n):
    fitted, y = prices(random, n)
    columns = {".pred": fitted, ".resid": y - fitted, ".pred_lower": fitted - 5e4, "rooms": 1 + y // 100_000, "sale": y}
    return columns, "regression", {"y_true": "sale", "y_pred": ".pred"}


@layout
def pycaret(random, n):
    (p, y), names = binary(random, n), np.array(["CH", "MM"])
    columns = {"Id": np.arange(n), "DiscCH": random.random(n), "Special": flag(random, n), "Purchase": names[y]}
    columns |= {"prediction_label": names[(p > 0.5) * 1], "prediction_score": np.maximum(p, 1 - p)}
    return columns, "classification", {"y_true": "Purchase", "y_pred": "prediction_label", "y_score": None}


@layout
def pycaret_classes(random, n):
    p, y = several(random, n, 3)
    columns = {"Species": y, "prediction_label": p.argmax(axis=1), "prediction_score": p.max(axis=1)}
    return columns, "classification", {"y_true": "Species", "y_pred": "prediction_label", "y_score": None}


@layout
def tidymodels_logical(random, n):
    p, y = binary(random, n)
    columns = {".pred_FALSE": 1 - p, ".pred_TRUE": p, "late": y == 1}
    return columns, "classification", {"y_true": "late", "y_score": [".pred_FALSE", ".pred_TRUE"]}


@layout
def pycaret_2(random, n):
    p, y = binary(random, n)
    columns = {"age": random.integers(18, 80, n), "default": y, "Label": (p > 0.5) * 1, "Score": np.maximum(p, 1 - p)}
    return columns, "classification", {"y_true": "default", "y_pred": "Label", "y_score": None}


@layout
def pycaret_2_regression(random, n):
    fitted, y = prices(random, n)
    columns = {"age": random.integers(18, 80, n), "charges": y + random.random(n), "Label": fitted}
    return columns, "regression", {"y_true": "charges", "y_pred": "Label"}


@layout
def spark(random, n):
    p, y = binary(random, n)
    columns = {"features": random.random((n, 2)), "label": y * 1.0, "rawPrediction": np.outer(p - 0.5, [-4, 4])}
    columns |= {"probability": np.column_stack([1 - p, p]), "prediction": (p > 0.5) * 1.0}
    return columns, "classification", {"y_true": "label", "y_pred": "prediction", "y_score": "probability"}


@layout
def pandas_predict_proba(random, n):
    p, y = several(random, n, 3)
    columns = {"": random.permutation(4 * n)[:n], "0": p[:, 0], "1": p[:, 1], "2": p[:, 2], "species": y}
    return columns, "classification", {"y_true": "species", "y_score": ["0", "1", "2"]}


@layout
def flags_before_the_truth(random, n):
    senior, gender = flag(random, n), flag(random, n)
    p = sigmoid(2 * senior - 1.5 + 1.2 * random.normal(size=n))
    columns = {"senior": senior, "gender": np.array(["f", "m"])[gender], "plan": random.choice(["a", "b", "c"], n)}
    columns |= {"churned": (random.random(n) < p) * 1, "probability": p}
    return columns, "classification", {"y_true": "churned", "y_score": "probability"}


@layout
def flags_and_a_prediction(random, n):
    smoker = flag(random, n)
    p = sigmoid(3 * smoker - 1.5 + random.normal(size=n))
    columns = {"smoker": smoker, "ill": (random.random(n) < p) * 1, "prediction": (p > 0.5) * 1}
    return columns, "classification", {"y_true": "ill", "y_pred": "prediction"}


@layout
def score_of_a_text_class(random, n):
    p, y = binary(random, n)
    columns = {"status": np.array(["good", "bad"])[y], "score": p}
    return columns, "classification", {"y_true": "status", "y_score": "score", "pos_label": "bad"}


@layout
def two_predictions_of_text(random, n):
    (p, y), names = several(random, n, 4), np.array(["a", "b", "c", "d"])
    columns = {"answer": names[p.argmax(axis=1)], "gold": names[y], "topic": random.choice(["maps", "sums"], n)}
    return columns, "classification", {"y_true": "gold", "y_pred": "answer"}


@layout
def german(random, n):
    fitted, y = prices(random, n)
    columns = {"Nr": np.arange(1, n + 1), "Istwert": y / 1000, "Prognose": fitted / 1000}
    return columns, "regression", {"y_true": "Istwert", "y_pred": "Prognose"}


@layout
def whole_number_prices(random, n):
    fitted, y = prices(random, n)
    columns = {"id": np.arange(n), "garage": flag(random, n), "price": y, "estimate": fitted.round(-3).astype(int)}
    return columns, "regression", {"y_true": "price", "y_pred": "estimate"}


@layout
def small_counts(random, n):
    mean = random.uniform(1, 12, n)
    columns = {"sold": random.poisson(mean), "forecast": mean.round().astype(int)}
    return columns, "regression", {"y_true": "sold", "y_pred": "forecast"}


@layout
def unnamed_amounts(random, n):
    fitted, y = prices(random, n)
    return {"row": np.arange(n), "xgb": fitted, "price": y}, "regression", {"y_true": "price", "y_pred": "xgb"}


@layout
def digits(random, n):
    p, y = several(random, n, 10)
    columns = {"digit": y, "prediction": p.argmax(axis=1)}
    return columns, "classification", {"y_true": "digit", "y_pred": "prediction"}


@layout
def search(random, n):
    grade = random.integers(4, size=n)
    columns = {"query": [f"q{row // 5}" for row in range(n)], "doc_id": random.permutation(9 * n)[:n]}
    columns |= {"rank": np.arange(n) % 5 + 1, "label": grade, "score": grade + random.normal(size=n)}
    return columns, "ranking", {"query_id": "query", "y_true": "label", "y_score": "score"}


@layout
def clicks(random, n):
    p, y = binary(random, n)
    columns = {"qid": np.arange(n) // 4, "mobile": flag(random, n), "clicked": y, "bm25": 20 * p}
    return columns, "ranking", {"query_id": "qid", "y_true": "clicked", "y_score": "bm25"}


@layout
def clusters(random, n):
    kind = random.integers(3, size=n)
    columns = {"x": 4 * kind + random.normal(size=n), "y": random.normal(size=n)}
    columns |= {"species": np.array(["a", "b", "c"])[kind], "cluster": np.digitize(columns["x"], [2, 6])}
    return columns, "clustering", {"y_true": "species", "y_pred": "cluster", "features": ["x", "y"]}


@layout
def clusters_called_predictions(random, n):
    kind = random.integers(3, size=n)
    found = np.where(random.random(n) < 0.9, (kind + 1) % 3, kind)
    return {"label": kind, "prediction": found}, "clustering", {"y_true": "label", "y_pred": "prediction"}


@layout
def cluster_as_a_slice(random, n):
    p, y = binary(random, n)
    columns = {"cluster": random.integers(4, size=n), "target": y, "proba": p}
    return columns, "classification", {"y_true": "target", "y_score": "proba"}


@layout
def measurements(random, n):
    return {"id": np.arange(n), "latency": random.gamma(2, 30, n)}, "statistics", {"x": "latency"}


@layout
def year_and_month(random, n):
    fitted, y = prices(random, n)
    columns = {"Year": 2023 + np.arange(n) // 12 % 2, "Month": np.arange(n) % 12 + 1, "Sales": y // 1000}
    columns["Predicted_Sales"] = (fitted // 1000).astype(int)
    return columns, "regression", {"y_true": "Sales", "y_pred": "Predicted_Sales"}


@layout
def constant_prediction(random, n):
    columns = {"actual": prices(random, n)[1] / 7, "predicted": np.full(n, 42_000)}
    return columns, "regression", {"y_true": "actual", "y_pred": "predicted"}


@layout
def constant_class(random, n):
    columns = {"actual": flag(random, n), "predicted": np.zeros(n, int)}
    return columns, "classification", {"y_true": "actual", "y_pred": "predicted"}


@layout
def model_id_beside_a_label(random, n):
    p, y = binary(random, n)
    columns = {"model_id": (p > 0.2) * 1, "label_value": y, "score": p}
    return columns, "classification", {"y_true": "label_value", "y_score": "score"}


@layout
def coded_features_that_agree(random, n):
    fitted, y = prices(random, n)
    home = random.integers(5, size=n)
    columns = {"home": home, "work": np.where(random.random(n) < 0.9, home, 0), "price": y, "prediction": fitted}
    return columns, "regression", {"y_true": "price", "y_pred": "prediction"}


@layout
def weak_risk(random, n):
    columns = {"time": random.exponential(9, n), "event": flag(random, n), "risk": random.random(n)}
    return columns, "survival", {"duration": "time", "event": "event", "y_score": "risk"}


@layout
def survival_curves(random, n):
    rate = random.uniform(0.02, 0.3, n)
    columns = {"time": random.exponential(1 / rate), "status": flag(random, n)}
    columns |= {f"surv_{time}": np.exp(-rate * time) for time in (6, 3, 12)}
    fields = {"duration": "time", "y_pred": ["surv_3", "surv_6", "surv_12"], "times": [3, 6, 12]}
    return columns, "survival", fields


@layout
def quantiles_in_columns(random, n):
    fitted, y = prices(random, n)
    columns = {"actual": y, "q0.5": fitted, "q0.1": fitted - 3e4, "q0.9": fitted + 3e4}
    return columns, "regression", {"y_pred": ["q0.1", "q0.5", "q0.9"], "quantiles": [0.1, 0.5, 0.9]}


@layout
def a_class_that_no_row_has(random, n):
    p, _ = several(random, n, 3)
    columns = {"label": np.where(p[:, 0] > p[:, 1], "cat", "dog"), "p_cat": p[:, 0], "p_dog": p[:, 1], "p_fox": p[:, 2]}
    return columns, "classification", {"y_score": ["p_cat", "p_dog", "p_fox"], "labels": ["cat", "dog", "fox"]}


@layout
def customers_in_clusters(random, n):
    kind = random.integers(3, size=n)
    columns = {"customer": random.permutation(50 * n)[:n], "customer_no": random.permutation(50 * n)[:n]}
    columns |= {"spend": 4 * kind + random.normal(size=n), "visits": random.normal(size=n), "cluster": kind}
    return columns, "clustering", {"y_pred": "cluster", "features": ["spend", "visits"]}


@layout
def models_after_a_feature_on_their_scale(random, n):
    fitted, y = prices(random, n)
    columns = {"assessed": 0.7 * y + 5e4 * random.normal(size=n), "price": y, "old_model": fitted}
    columns["new_model"] = (fitted + y) / 2
    return columns, "regression", {"y_true": "price", "y_pred": "old_model"}


@layout
def models_beside_flags_in_words(random, n):
    plan, names = flag(random, n), np.array(["no", "yes"])
    p = sigmoid(2 * plan - 3 + 1.2 * random.normal(size=n))
    columns = {"plan": names[plan], "left": names[(random.random(n) < p) * 1], "old_model": p, "new_model": p**0.95}
    return columns, "classification", {"y_true": "left", "y_score": "old_model"}


@layout
def features_named_after_the_classes(random, n):
    p, y = binary(random, n)
    columns = {"DiscCH": random.random(n), "DiscMM": random.random(n), "Purchase": np.array(["CH", "MM"])[y]}
    return columns | {"score": p}, "classification", {"y_true": "Purchase", "y_score": "score"}


@layout
def flag_whose_name_starts_with_p(random, n):
    p, y = binary(random, n)
    columns = {"p401k": y * flag(random, n), "label": y, "prediction": (p > 0.5) * 1}
    return columns, "classification", {"y_true": "label", "y_pred": "prediction"}


@layout
def judge_and_human_scores(random, n):
    p, y = binary(random, n)
    columns = {"judge_score": (p > 0.5) * 1, "human_score": np.where(np.arange(n) % 5, None, y)}
    return columns, "statistics", {"x": "judge_score", "gold": "human_score"}


@layout
def raters_who_agree(random, n):
    grade = random.integers(1, 6, n)
    columns = {f"rater_{rater}": np.clip(grade + random.integers(-1, 2, n), 1, 5) for rater in (1, 2, 3)}
    return columns, "agreement", {"ratings": list(columns)}
