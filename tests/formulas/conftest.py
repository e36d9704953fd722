import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def loans():
    generator = np.random.default_rng(5)
    size = 400
    region = generator.choice(["north", "south", "west"], size)
    y_true = (generator.random(size) < 0.4).astype(int)
    return pd.DataFrame(
        {
            "y_true": y_true,
            "y_score": (0.3 + 0.35 * y_true * (region != "west") + generator.normal(0, 0.15, size)).clip(0.01, 0.99),
            "old": generator.random(size),
            "amount": generator.integers(1, 50, size) * 100.0,
            "region": region,
            "w": generator.uniform(0.5, 30, size),
            "times": generator.integers(1, 4, size),
        }
    )
