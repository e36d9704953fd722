"""Every metric, shape, verb, analysis and grouping, in every format and through every door.

A request must be answered or refused, alike at every door, and every format must hold the figures of the JSON.
Metrics, tasks, verbs and formats come from their registries, so a new one needs no edit here.
"""

import argparse
import io
import json
import math
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle, product
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import csv, ipc, parquet

import scoreline
from benchmarks.shapes import SHAPES
from scoreline import cli
from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.schemas.overview import shown
from scoreline.service.verbs import VERBS
from tests.servers import running_server

Fields: TypeAlias = dict[str, Any]
Reply: TypeAlias = bytes | str
"""What was written, or the code of a refusal."""

ROWS = 320
ROWS_A_QUERY = 100
GIVEN_BY_NAME = ("group_by", "over")


def _rows(fields: Fields) -> int:
    return next((len(value) for value in fields.values() if isinstance(value, np.ndarray)), 0)


def _keys(fields: Fields, *values: Any) -> np.ndarray:
    """A column that is the same for all the rows of a query."""
    places = np.unique(fields.get("query_id", np.arange(_rows(fields))), return_inverse=True)[1]
    return np.array(values)[places % len(values)]


def _with_models(fields: Fields, task: str) -> Fields:
    own = {name: fields[name] for name in TASKS[task].fields.predictions if name in fields}
    rolled = {
        name: np.roll(value, 1, axis=0) if isinstance(value, np.ndarray) else value for name, value in own.items()
    }
    shared = {name: value for name, value in fields.items() if name not in own}
    return shared | {"models": [{"name": "constructor", **own}, {"name": "rolled", **rolled}]}


def _with_gaps(fields: Fields) -> Fields:
    weights = np.where(_keys(fields, *range(17)) == 3, np.nan, 1)
    return {"missing": "drop", "sample_weight": weights}


ANALYSES: dict[str, Callable[[Fields], Fields]] = {
    "plain": lambda _: {},
    "interval": lambda _: {"interval": True},
    "bootstrap": lambda _: {"interval": {"method": "bootstrap", "resamples": 100}},
    "units": lambda fields: {"interval": True, "unit": _keys(fields, *range(60))},
    "time": lambda fields: {"interval": True, "time": _keys(fields, *range(ROWS))},
    "baseline": lambda _: {"baseline": True},
    "permutation": lambda _: {"permutation_test": {"permutations": 20}},
    "versus": lambda _: {"versus": "rest"},
    "estimate": lambda _: {"estimate": True},
    "gaps": _with_gaps,
}
GROUPINGS: dict[str, Callable[[Fields], Fields]] = {
    "whole": lambda _: {},
    "one-key": lambda fields: {"group_by": {"site": _keys(fields, "a", "toString", "c")}},
    "lone-row": lambda fields: {"group_by": {"site": _keys(fields, "alone", *["a", "b", "b"] * ROWS)}},
    "days": lambda fields: {
        "group_by": {"day": _keys(fields, "2026-01-01", "2026-01-02", "2026-01-03"), "arm": _keys(fields, 0, 1)}
    },
}


@cache
def _columns(task: str, shape: str) -> Fields:
    """A task with no shapes of its own gets its example, repeated."""
    if shape != "example":
        fields = SHAPES[task][shape](ROWS)
        return SHAPES[task][shape](ROWS * ROWS_A_QUERY) if 0 < _rows(fields) < ROWS else fields
    example = TASKS[task].fields.example
    size = max(len(value) for value in example.values() if isinstance(value, list))
    return {
        name: np.array(value * math.ceil(ROWS / size)) if isinstance(value, list) and len(value) == size else value
        for name, value in example.items()
    }


@dataclass(frozen=True)
class Subject:
    """A metric on one shape of data."""

    task: str
    metric: str
    shape: str
    for_each: bool
    """Whether it gives a value for each class, and not their average."""

    def parts(self) -> tuple[Fields, Fields]:
        """The fields of the task, and the options of the metric."""
        metric = find_scorer(self.metric).metric
        given = metric.example_options | _columns(self.task, self.shape)
        options = {name: value for name, value in given.items() if name in metric.options}
        kept = {*metric.columns, *metric.example_options, "sample_weight", "pos_label"}
        fields = {name: value for name, value in given.items() if name in kept and name not in options}
        return fields, options | ({"average": "none"} if self.for_each else {})


@dataclass(frozen=True)
class Case:
    subject: Subject
    verb: str
    analysis: str
    grouping: str
    has_models: bool

    @property
    def name(self) -> str:
        return self.subject.metric if VERBS[self.verb].subject == "metric" else self.subject.task

    def request(self) -> Fields | None:
        """None where the verb has no field for some part of the case."""
        verb = VERBS[self.verb]
        try:
            taken = verb.request(verb.find(self.name)).model_fields
        except Exception as error:
            if hasattr(error, "code"):
                return None
            raise
        fields, options = self.subject.parts()
        added = ANALYSES[self.analysis](fields) | GROUPINGS[self.grouping](fields)
        if (added and not _rows(fields)) or ("versus" in added and "group_by" not in added):
            return None
        choice = {"name": self.subject.metric, **options}
        if verb.subject == "metric":
            added |= options
        elif "rules" in taken:
            added["rules"] = [{"metric": choice, "max": 0.5}]
        else:
            added |= {"metric": choice} if "metric" in taken else {"metrics": [choice]}
        if "over" in taken and _rows(fields):
            added["over"] = {"age": _keys(fields, *range(7))}
        request = (_with_models(fields, self.subject.task) if self.has_models else fields) | added
        return request if request.keys() <= taken.keys() else None


@cache
def subjects() -> list[Subject]:
    """Every metric, on each shape for which it is not refused."""
    return [
        subject
        for task in TASKS.values()
        for metric in task.metrics
        for shape in SHAPES.get(task.name, ["example"])
        for for_each in {False, "average" in metric.options}
        if shape != "indented" and _is_taken(subject := Subject(task.name, metric.name, shape, for_each))
    ]


def _is_taken(subject: Subject) -> bool:
    fields, options = subject.parts()
    return isinstance(python("metric", subject.metric, fields | options), bytes)


def _variations() -> list[tuple[str, str, str, bool]]:
    verbs = [verb.name for verb in VERBS.values() if verb.request]
    return list(product(verbs, ANALYSES, GROUPINGS, (False, True)))


def every_case() -> Iterator[Case]:
    cases = (Case(subject, *variation) for subject in subjects() for variation in _variations())
    return (case for case in cases if case.request())


def sampled_cases(count: int, seed: int) -> Iterator[Case]:
    """The tasks take turns, so that one with few metrics is not passed over."""
    chance = random.Random(seed)
    variations = _variations()
    for _, task in zip(range(count), cycle(TASKS)):
        own = [subject for subject in subjects() if subject.task == task]
        drawn = iter(lambda own=own: Case(chance.choice(own), *chance.choice(variations)), None)
        yield next(case for case in drawn if case.request())


def _as_json(request: Fields) -> str:
    def listed(array: np.ndarray) -> list[Any]:
        return np.where(array == array, array, None).tolist()

    return json.dumps(request, default=listed)


def _as_table(request: Fields, folder: Path) -> tuple[Fields, Path | None]:
    """Moves the request's columns into a Parquet file, and leaves their names."""
    columns = {}

    def named(name: str, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        columns[name] = pa.array(value.tolist(), from_pandas=True)
        return name

    fields = {name: named(name, value) for name, value in request.items()}
    for name in fields.keys() & GIVEN_BY_NAME:
        fields[name] = [named(*column) for column in request[name].items()]
    if "models" in fields:
        fields["models"] = [
            {name: named(f"{model['name']}.{name}", value) for name, value in model.items()}
            for model in request["models"]
        ]
    if not columns:
        return fields, None
    parquet.write_table(pa.table(columns), folder / "rows.parquet")
    return fields, folder / "rows.parquet"


def python(verb: str, name: str, request: Fields) -> Reply:
    """For JSON it gives the objects, written out, so that every one of them is built."""
    typed = request.get("format") == "json"
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            reply = getattr(scoreline, verb)(name, **request | ({"format": None} if typed else {}))
    except scoreline.Invalid as refusal:
        return refusal.code
    return reply.content if hasattr(reply, "content") else reply.model_dump_json(exclude_unset=True).encode()


def source(verb: str, name: str, request: Fields) -> Reply:
    with tempfile.TemporaryDirectory() as folder:
        fields, table = _as_table(request, Path(folder))
        return python(verb, name, fields | ({"source": str(table)} if table else {}))


def command_line(verb: str, name: str, request: Fields) -> Reply:
    output = io.TextIOWrapper(io.BytesIO())
    errors = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(output), redirect_stderr(errors):
        fields, table = _as_table(request, Path(folder))
        (file := Path(folder, "request.json")).write_text(_as_json(fields))
        status = cli.main([verb, name, *([str(table)] if table else []), f"request=@{file}"])
    assert status != cli.FAILED, errors.getvalue()[-350:]
    return errors.getvalue().rpartition("[")[2].strip("]\n") if status == cli.REFUSED else output.buffer.getvalue()


def http(client: Any, verb: str, name: str, request: Fields) -> Reply:
    path = VERBS[verb].path.format(**{VERBS[verb].parameter: name})
    reply = client.post(path, content=_as_json(request), headers={"content-type": "application/json"})
    assert reply.status_code < 500, reply.text
    return reply.content if reply.is_success else reply.json()["code"]


TABLE_READERS: dict[str, Callable[[bytes], list[Fields]]] = {
    "rows": json.loads,
    "csv": lambda content: csv.read_csv(io.BytesIO(content)).to_pylist(),
    "arrow": lambda content: ipc.open_stream(content).read_all().to_pylist(),
    "parquet": lambda content: parquet.read_table(io.BytesIO(content)).to_pylist(),
}
OTHER_READERS: dict[str, Callable[[bytes], Any]] = {
    "svg": ElementTree.fromstring,
    "junit": ElementTree.fromstring,
    "png": lambda content: Image.open(io.BytesIO(content)).load(),
    "vega-lite": json.loads,
}


def _figures(reply: Fields) -> Iterator[float]:
    """The numbers that a table of this reply is about."""
    for scope in reply.get("groups") or [reply]:
        listed = next((scope[name] for name in ("rules", "slices", "differences", "rows") if name in scope), None)
        for result in scope.get("metrics", {"": scope}).values() if listed is None else listed:
            if not result.keys() & {"curve", "matrix", "table"}:
                found = [*map(result.get, ("value", "difference", "loss")), *(result.get("values") or ())]
                yield from (figure for figure in found if figure is not None)


def _assert_same(got: Any, want: Any, where: str) -> None:
    if isinstance(want, dict) and isinstance(got, dict):
        assert got.keys() == want.keys(), f"{where}: fields differ in {got.keys() ^ want.keys()}"
        # A message speaks of a column as it was sent: by its field, or by its name in a table.
        for name in want.keys() - {"message"}:
            _assert_same(got[name], want[name], f"{where}/{name}")
    elif isinstance(want, list) and isinstance(got, list):
        assert len(got) == len(want), f"{where}: {str(got)[:200]} is not {str(want)[:200]}"
        for ours, theirs in zip(got, want, strict=True):
            _assert_same(ours, theirs, where)
    elif isinstance(want, float) and isinstance(got, float | int):
        assert math.isclose(got, want, rel_tol=1e-7, abs_tol=1e-9), f"{where}: {got} is not {want}"
    else:
        assert got == want, f"{where}: {str(got)[:200]} is not {str(want)[:200]}"


def _assert_holds(form: str, content: bytes, figures: list[float]) -> None:
    if form in TABLE_READERS:
        cells = [cell for row in TABLE_READERS[form](content) for cell in row.values() if type(cell) in (int, float)]
        # Counted, so that a figure which two groups share must be there twice.
        absent = Counter(map(float, figures)) - Counter(map(float, cells))
        assert not absent, f"{form} lacks {list(absent)[:3]}"
    elif form in OTHER_READERS:
        OTHER_READERS[form](content)
    else:
        words = set(content.decode().split())
        assert form != "text" or words >= {shown(float(figure)) for figure in figures}, "text lacks a figure"


def cross(case: Case, client: Any) -> bool:
    """Asks at every door and in every format. False if the request is refused, as it then must be everywhere."""
    request = case.request()
    formats = VERBS[case.verb].formats
    first = next(form for form in formats if formats[form].media_type == "application/json")
    doors = {"python": python, "http": partial(http, client), "command line": command_line, "source": source}
    replies = {name: door(case.verb, case.name, request | {"format": first}) for name, door in doors.items()}
    parsed = {name: json.loads(reply) if isinstance(reply, bytes) else reply for name, reply in replies.items()}
    for name, reply in parsed.items():
        _assert_same(reply, parsed["python"], name)
    if isinstance(replies["python"], str):
        return False
    order = random.Random(repr(case)).sample(list(doors), len(doors))
    for form, name in zip((form for form in formats if form != first), cycle(order)):
        content = doors[name](case.verb, case.name, request | {"format": form})
        assert isinstance(content, bytes), f"{form} by {name} is refused as {content}"
        _assert_holds(form, content, list(_figures(parsed[name])) if "rows" in formats else [])
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="how many cases to draw (default: all of them)")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    tally = Counter[str]()
    with running_server() as server:
        for case in sampled_cases(arguments.sample, arguments.seed) if arguments.sample else every_case():
            try:
                tally["answered" if cross(case, server.client) else "refused"] += 1
            except Exception as error:
                tally["failed"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(case, f"{error!r:.400} at {Path(place.filename).name}:{place.lineno}", sep="\n  ", flush=True)
    print(", ".join(f"{count:,} {outcome}" for outcome, count in tally.items()))
    return int(tally["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
