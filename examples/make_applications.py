"""Write made-up loan applications, with a model that is weak for older tablet users and approves fewer in one area."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 8000
TARGET = Path(__file__).with_name("applications.parquet")


def main():
    rng = np.random.default_rng(3)
    device, age = rng.choice(["phone", "tablet", "desktop"], ROWS, p=[0.5, 0.25, 0.25]), rng.integers(21, 71, ROWS)
    area = rng.choice(["city", "suburb", "rural"], ROWS, p=[0.55, 0.35, 0.1])
    merit = rng.normal(0.3, 2.5, ROWS)
    seen = np.where((device == "tablet") & (age >= 61), rng.permutation(merit), merit) - 1.3 * (area == "rural")
    columns = {
        "device": device,
        "age": age,
        "area": area,
        "income": pa.array(rng.lognormal(10.5, 0.5, ROWS).round(-3), mask=rng.random(ROWS) < 0.08),
        "y_true": (rng.logistic(size=ROWS) < merit).astype(int),
        "y_score": np.clip(1 / (1 + np.exp(-seen)), 0.001, 0.999).round(3),
    }
    pq.write_table(pa.table(columns), TARGET, compression="zstd")


if __name__ == "__main__":
    main()
