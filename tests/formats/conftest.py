import pytest

from scoreline.readers import arrow as arrays
from scoreline.readers import delimited


@pytest.fixture(params=[0, 1 << 30], ids=["long", "short"])
def at_any_length(request, monkeypatch):
    """Short CSV files are read row by row, and long ones by pyarrow."""
    monkeypatch.setattr(delimited, "WORTH_THREADS", request.param)
    monkeypatch.setattr(delimited, "SCANNED_BYTES", 5)
    monkeypatch.setattr(arrays, "MANY_TEXTS", request.param + 1)
