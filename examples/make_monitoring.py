"""Writes the invented tables of the monitoring recipe: three weeks of predictions, and the labels of the first two.

In the third week, Germany's customers change: more of them are hard to call, and a new plan appears.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS, DAYS = 12_600, 21
rng = np.random.default_rng(0)
seconds = np.sort(rng.integers(DAYS * 86_400, size=ROWS))
country = rng.choice(["DE", "FR"], ROWS)
is_labelled = seconds < 14 * 86_400
has_changed = ~is_labelled & (country == "DE")
usage = rng.normal(0, np.where(has_changed, 0.5, 1))
plan = np.where(has_changed & (rng.random(ROWS) < 0.1), "trial", rng.choice(["basic", "pro"], ROWS, p=[0.7, 0.3]))
churned = rng.random(ROWS) < 1 / (1 + np.exp(0.5 + 2.4 * usage))

predictions = {
    "id": np.arange(ROWS),
    "ts": pa.array(np.datetime64("2026-03-02", "ms") + seconds.astype("timedelta64[s]"), pa.timestamp("ms", "UTC")),
    "country": country,
    "age": rng.integers(18, 80, ROWS),
    "plan": plan,
    "usage": (50 + 12 * usage).round(1),
    "y_score": (1 / (1 + np.exp(3.5 * usage))).round(3),
}
labels = {"id": np.flatnonzero(is_labelled), "y_true": churned[is_labelled].astype(np.int8)}
folder = Path(__file__).with_name("monitoring")
folder.mkdir(exist_ok=True)
for name, columns in (("predictions", predictions), ("labels", labels)):
    pq.write_table(
        pa.table(columns), folder / f"{name}.parquet", compression="zstd", use_dictionary=["country", "plan"]
    )
