import pandas as pd
import pytest

from tests.servers import ROOT


@pytest.fixture(scope="session")
def path():
    return ROOT / "examples" / "predictions.csv"


@pytest.fixture(scope="session")
def frame(path):
    return pd.read_csv(path)
