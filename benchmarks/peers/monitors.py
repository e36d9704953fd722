"""python monitors.py PEER FOLDER: times Evidently or NannyML on two Parquet files, and prints the result as JSON.

It runs in an environment of its own, since Evidently needs pandas 2.
"""

import json
import os
import resource
import statistics
import sys
import time
import warnings

MEMORY_BYTES = 6 << 30
NO_TELEMETRY = dict.fromkeys(("DO_NOT_TRACK", "NML_DISABLE_USAGE_LOGGING", "NML_DISABLE_USER_ANALYTICS"), "1")
RUNS = 3


def evidently(current, reference):
    from evidently import Report
    from evidently.metrics import ValueDrift

    report = Report([ValueDrift(column=name, method="psi") for name in current]).run(current, reference)
    return [float(each["value"]) for each in report.dict()["metrics"]]


def evidently_report(current, _):
    from evidently import BinaryClassification, DataDefinition, Dataset, Report
    from evidently.presets import ClassificationPreset

    columns = BinaryClassification(target="y_true", prediction_probas="y_score")
    rows = Dataset.from_pandas(current, data_definition=DataDefinition(classification=[columns]))
    report = Report([ClassificationPreset()]).run(rows)
    report.get_html_str(as_iframe=False)
    return next(float(each["value"]) for each in report.dict()["metrics"] if each["metric_name"].startswith("RocAuc("))


def nannyml(current, reference):
    from nannyml import CBPE

    columns = {"y_true": "y_true", "y_pred": "y_pred", "y_pred_proba": "y_score"}
    estimator = CBPE(**columns, metrics=["roc_auc"], chunk_number=1, problem_type="classification_binary")
    result = estimator.fit(reference).estimate(current)
    return float(result.filter(period="analysis").to_df()["roc_auc", "value"].iloc[0])


def main():
    os.environ.update(NO_TELEMETRY)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    warnings.simplefilter("ignore")
    import pandas as pd

    peer = {"evidently": evidently, "evidently-report": evidently_report, "nannyml": nannyml}[sys.argv[1]]
    frames = [pd.read_parquet(f"{sys.argv[2]}/{side}.parquet") for side in ("current", "reference")]
    peer(*(frame.head(2000) for frame in frames))
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        result = peer(*frames)
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": statistics.median(times), "result": result}))


if __name__ == "__main__":
    main()
