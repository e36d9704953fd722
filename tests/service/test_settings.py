import os

import pytest

from scoreline.server import serving
from scoreline.server.settings import load_settings


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_BODY_BYTES", "plenty"),
        ("MAX_BODY_BYTES", "-1"),
        ("DEADLINE_SECONDS", "nan"),
        ("CORS_ORIGINS", "https://dashboard.example/"),
        ("DATA_ROOT", "/no/such/folder"),
        ("SCHEDULER", "tcp://scheduler"),
        ("API_KEYS", " , "),
        ("API_KEY", "secret"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(name, value):
    os.environ[f"SCORELINE_{name}"] = value
    with pytest.raises(SystemExit, match=f"SCORELINE_{name}: ") as stop:
        load_settings()
    assert value not in str(stop.value)


def test_sizes_take_units_and_an_orchestrators_variables_are_left_alone():
    os.environ.update(SCORELINE_MAX_BODY_BYTES="2MiB", SCORELINE_API_KEYS="", SCORELINE_SERVICE_PORT="8000")
    settings = load_settings()
    assert (settings.max_body_bytes, settings.api_keys) == (2 * 1024 * 1024, ())


def test_an_origin_is_spelt_as_a_browser_sends_it():
    os.environ["SCORELINE_CORS_ORIGINS"] = "https://A.example:443,http://b.example:80,http://c.example:443"
    assert load_settings().cors_origins == ("https://a.example", "http://b.example", "http://c.example:443")


def test_a_relative_data_root_means_the_same_on_a_worker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.environ["SCORELINE_DATA_ROOT"] = "."
    assert load_settings().data_root == str(tmp_path)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "scoring.example"])
def test_a_data_root_without_keys_never_listens_beyond_loopback(tmp_path, monkeypatch, host):
    monkeypatch.setattr(serving, "_run", lambda *_, **__: pytest.fail("the server started"))
    os.environ["SCORELINE_DATA_ROOT"] = str(tmp_path)
    with pytest.raises(SystemExit, match="SCORELINE_API_KEYS"):
        serving.serve(host, 8000)
