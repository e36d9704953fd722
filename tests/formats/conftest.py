import pytest

from scoreline.readers.arrow import arrays
from scoreline.readers.sheets import delimited


@pytest.fixture(params=[0, 1 << 30], ids=["long", "short"])
def at_any_length(request, monkeypatch):
    """Short CSV files are read row by row, and long ones by pyarrow."""
    monkeypatch.setattr(delimited, "WORTH_THREADS", request.param)
    monkeypatch.setattr(delimited, "SCANNED_BYTES", 5)
    monkeypatch.setattr(arrays, "MANY_TEXTS", request.param + 1)
