import io
import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.asking import ask_many, refusal


def request(keys, cut, **more):
    return {"y_true": [1] * len(keys), "y_pred": [1] * len(keys), "group_by": {"t": keys}, "buckets": {"t": cut}} | more


def counted(reply):
    return [(group["key"]["t"], group["n"]) for group in reply["groups"]]


def cut_by(keys, cut, **more):
    return counted(ask_many("classification", metrics="accuracy", **request(keys, cut, **more)))


def test_spellings_of_a_time_may_be_mixed():
    same_day = [
        "2026-03-02",
        "2026-03-02T10:00",
        "2026-03-02 23:59:59.999999999",
        "2026-03-03T01:00:00+02:00",
        "2026-03-01 22:00:00-0500",
        "2026-03-03 00:30:00+01",
        "2026-03-02T05:00Z",
        "2026-03-02 05:00:00.5 UTC",
        "20260302T101500Z",
        "2026/03/02 10:15",
    ]
    keys = ["2026-03-03T00:00:00Z", None, *same_day]
    assert cut_by(keys, "1d") == [("2026-03-02T00:00:00Z", 10), ("2026-03-03T00:00:00Z", 1), (None, 1)]


FLOORS = {
    "15m": lambda t: t.replace(minute=t.minute // 15 * 15),
    "1h": lambda t: t.replace(minute=0),
    "6h": lambda t: t.replace(hour=t.hour // 6 * 6, minute=0, fold=0),
    "1d": lambda t: t.replace(hour=0, minute=0, fold=0),
    "1w": lambda t: FLOORS["1d"](t) - timedelta(days=t.weekday()),
    "1mo": lambda t: FLOORS["1d"](t).replace(day=1),
    "1q": lambda t: FLOORS["1mo"](t).replace(month=(t.month - 1) // 3 * 3 + 1),
    "1y": lambda t: FLOORS["1mo"](t).replace(month=1),
}


@pytest.mark.parametrize("every", FLOORS)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Sao_Paulo", "Asia/Kathmandu"])
def test_periods_follow_the_clock_of_the_zone_across_its_changes(every, zone):
    changes = [datetime(2018, month, day, tzinfo=UTC) for month, day in ((2, 18), (3, 25), (10, 28), (11, 4), (1, 1))]
    times = [change + timedelta(minutes=minutes) for change in changes for minutes in range(-1500, 1500, 53)]
    starts = Counter(FLOORS[every](time.astimezone(ZoneInfo(zone))).astimezone(UTC) for time in times)
    expected = [(start.astimezone(ZoneInfo(zone)).isoformat(), n) for start, n in sorted(starts.items())]
    assert cut_by([time.isoformat() for time in times], every, time_zone=zone) == expected


def test_a_time_without_an_offset_is_local():
    keys = ["2026-03-08", "2026-03-08 02:30", "2026-03-08T23:30:00"]
    assert cut_by(keys, "1d", time_zone="America/New_York") == [("2026-03-08T00:00:00-05:00", 3)]


@pytest.mark.parametrize(
    ("value", "day"),
    [(date(2026, 3, 2), 2), (datetime(2026, 3, 2, 1), 2), (datetime(2026, 3, 2, 1, tzinfo=UTC), 1)],
)
def test_typed_times_are_cut_as_their_text_is(client, value, day):
    file = io.BytesIO()
    pq.write_table(pa.table({"y_true": [1, 0], "y_pred": [1, 1], "t": [value, None]}), file)
    reply = client.post(
        "/v1/evaluate/classification?group_by=t&buckets.t=1d&time_zone=America/New_York",
        content=file.getvalue(),
        headers={"content-type": "application/vnd.apache.parquet"},
    )
    assert counted(reply.json()) == [(f"2026-03-0{day}T00:00:00-05:00", 1), (None, 1)]


@pytest.mark.parametrize("unit", [1, 1.0, 10**3, 10**6, 10**9])
def test_epoch_numbers_in_any_one_unit(unit):
    midnight = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp())
    keys = [(midnight - 1) * unit, midnight * unit]
    assert cut_by(keys, "1d") == [("2026-03-01T00:00:00Z", 1), ("2026-03-02T00:00:00Z", 1)]


def test_ranges_are_in_numeric_order_and_lose_no_row():
    expected = [("(-inf, 9)", 1), ("[9, 18.5)", 2), ("[100, inf)", 2), (None, 1)]
    assert cut_by([100, 9, None, -3, 18.4, 1e9], [9, 18.5, 100]) == expected


def test_edges_in_a_query_string(client):
    table = "y_true,y_pred,t\n1,1,17\n1,0,18\n0,0,70\n"
    for edges in ("buckets.t=18,65", f"buckets={json.dumps({'t': [18, 65]})}"):
        url = f"/v1/evaluate/classification?group_by=t&{edges}"
        reply = client.post(url, content=table, headers={"content-type": "text/csv"})
        assert counted(reply.json()) == [("(-inf, 18)", 1), ("[18, 65)", 1), ("[65, inf)", 1)]


def test_a_long_run_of_periods_meets_the_limit_on_groups():
    seconds = 1_700_000_000 + np.arange(1_000_001)
    assert "1,000,000 groups" in refusal(ask_many, "classification", **request(seconds, "1s")).detail


@pytest.mark.parametrize(
    ("body", "code", "index"),
    [
        (request([None, "2026-03-02", "03-02-26"], "1d"), "invalid_time", 2),
        (request(["2026-02-30"], "1d"), "invalid_time", 0),
        (request(["2/3/2026"], "1d"), "ambiguous_date", None),
        (request([20260230], "1d"), "invalid_time", 0),
        (request([True], "1d"), "invalid_time", 0),
        (request([1_700_000_000, 1_700_000_000_000], "1d"), "invalid_time", 1),
        (request(["2026-03-02"], "daily"), "invalid_option", None),
        (request(["2026-03-02"], "0d"), "invalid_option", None),
        (request(["2026-03-02"], "1d", time_zone="Mars/Olympus"), "invalid_option", None),
        (request(["2026-03-02"], [1, 2]), "not_a_number", None),
        (request([1], [2, 2]), "invalid_option", None),
        (request([1], []), "invalid_option", None),
        (request([1], [1], time_zone="UTC"), "invalid_option", None),
        (request([1], [1], group_by={"other": [1]}), "unknown_column", None),
    ],
)
def test_what_cannot_be_cut_is_refused(body, code, index):
    problem = refusal(ask_many, "classification", **body)
    assert (problem.code, problem.index) == (code, index)


@pytest.mark.parametrize(
    ("fields", "way_out"),
    [({"time_zone": "+02:00"}, "IANA"), ({"time_zone": ""}, "IANA"), ({"buckets": "1d"}, "buckets.time=1d")],
)
def test_a_refusal_shows_the_way_out(fields, way_out):
    assert way_out in refusal(ask_many, "classification", **request(["2026-03-02"], "1d", **fields)).detail


@pytest.mark.parametrize(
    ("keys", "order"),
    [
        (["01/09/2021 00:15", "25/09/2021 23:15"], None),
        (["9/1/2021 12:15 AM", "9/25/2021 11:15:00 PM"], None),
        (["1.9.2021", "02.09.2021"], None),
        (["2021/09/01", "2021/9/2"], None),
        (["01/09/2021", "02/09/21"], "dmy"),
        (["09/01/2021", "09-02-2021"], "mdy"),
        (["2021-09", "20210930"], None),
        ([2021090114, 2021093023], None),
        ([20210901, 20210930], None),
    ],
)
def test_dates_as_people_write_them(keys, order):
    assert cut_by(keys, "1mo", date_order=order) == [("2021-09-01T00:00:00Z", 2)]


def test_twelve_hour_clocks_and_dates_that_contradict_each_other():
    hours = cut_by(["3/15/2025 12:05 AM", "3/15/2025 12:05 pm", "3/15/2025 1:05 PM"], "1h")
    assert [key[11:13] for key, _ in hours] == ["00", "12", "13"]
    assert refusal(ask_many, "classification", **request(["25/09/2021", "09/25/2021"], "1d")).code == "ambiguous_date"


@pytest.mark.parametrize(
    ("zone", "time"), [("America/Vancouver", "2026-12-15T07:30:00Z"), ("Europe/Paris", "2090-07-01T22:30:00Z")]
)
def test_the_rules_of_a_zone_are_those_of_tzdata(zone, time):
    with files("tzdata.zoneinfo").joinpath(zone).open("rb") as file:
        start = FLOORS["1d"](datetime.fromisoformat(time).astimezone(ZoneInfo.from_file(file)))
    assert cut_by([time], "1d", time_zone=zone) == [(start.isoformat(), 1)]


def test_quantiles_cut_equal_shares_and_keep_ties_together():
    expected = [("(-inf, 3)", 2), ("[3, 5)", 2), ("[5, 7)", 2), ("[7, inf)", 2), (None, 1)]
    assert cut_by([*range(1, 9), None], {"quantiles": 4}) == expected
    assert cut_by([0] * 8 + [5, 6], {"quantiles": 4}) == [("(-inf, 5)", 8), ("[5, inf)", 2)]
