"""A table or view of a database that the operator has named, as a table like any other, read through ADBC.

A request is one read-only transaction, and its columns come by one query where possible. The drivers' messages hold
addresses, users and cells, so none is passed on.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.columns import fold
from scoreline.core.errors import Invalid, Unavailable, quote
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.files import changed
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.lists import step_into
from scoreline.readers.tables import Reading, Stored, Table
from scoreline.readers.where import Where

CONNECT_SECONDS = 5
UNAVAILABLE_STATES = ("08", "40", "53", "55P", "57", "58")
"""The classes of SQLSTATE for a lost connection, a conflict, a lack of resources, a lock, a stop and a failed disk."""

POSTGRESQL_SETTINGS = """
SELECT set_config(name, wanted, true) FROM pg_settings JOIN (VALUES
    ('statement_timeout', $1),
    -- A job is stopped by killing its process. Version 14 and later can notice that, though not on Windows.
    ('client_connection_check_interval', CASE WHEN version() ~ 'Visual C|mingw|msvc' THEN '0' ELSE '500' END),
    -- Either would give the rows in another order each time, and so other resamples.
    ('synchronize_seqscans', 'off'),
    ('max_parallel_workers_per_gather', '0')
) AS ours (name, wanted) USING (name)"""
POSTGRESQL_LOOKUP = """
SELECT format('%I.%I', nspname, relname) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND nspname !~ '^(pg_|information_schema$)'
    AND (nspname || '.' || relname = $1 OR relname::text = $1 AND pg_table_is_visible(pg_class.oid))"""
SQLITE_LOOKUP = """
SELECT '"' || replace(name, '"', '""') || '"' FROM sqlite_master
WHERE type IN ('table', 'view') AND $1 IN (name, 'main.' || name)"""


@dataclass(frozen=True, eq=False)
class Connection:
    name: str
    cursor: Any
    is_sqlite: bool

    def fetch(self, query: str, parameters: Sequence[object] = ()) -> pa.Table:
        with _asking(self.name):
            self.cursor.execute(query, parameters)
            return self.cursor.fetch_arrow_table()

    def quoted(self, table: str, field: str) -> str:
        """The name as the database's own catalogue writes it, so that no text of a caller's becomes SQL."""
        lookup = SQLITE_LOOKUP if self.is_sqlite else POSTGRESQL_LOOKUP
        found: list[str] = self.fetch(lookup, [table]).column(0).to_pylist() if table.isprintable() else []
        if not found:
            detail = f"The database {self.name} has no table or view {quote(table)}. Mind its schema and letter case."
            raise Invalid("source_not_found", detail, field)
        return found[0]


@contextmanager
def connected_to(name: str, address: str, seconds: float) -> Iterator[Connection]:
    """Every query sees the same snapshot, and may take so many `seconds`, or with 0 any time."""
    is_sqlite = address.startswith("sqlite:")
    if is_sqlite:
        address = Path("/", address.removeprefix("sqlite:").lstrip("/")).as_uri() + "?mode=ro"
    elif "connect_timeout=" not in address:
        address += f"{'&' if '?' in address else '?'}connect_timeout={CONNECT_SECONDS}"
    try:
        driver = import_module(f"adbc_driver_{'sqlite' if is_sqlite else 'postgresql'}.dbapi")
    except ImportError:
        raise Invalid("source_unavailable", "Databases need: pip install 'scoreline[sql]'.", "source") from None
    with _asking(name):
        opened = driver.connect(address)
    cursor = opened.cursor()
    try:
        connection = Connection(name, cursor, is_sqlite)
        if is_sqlite:
            # The driver takes a column's type from its first batch, and would fail at the first fraction after that.
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(GATHERED_VALUES.most + 1)})
        else:
            with _asking(name):
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            connection.fetch(POSTGRESQL_SETTINGS, [str(round(1000 * seconds))])
        yield connection
    finally:
        with suppress(Exception):
            cursor.close()
            opened.close()


@contextmanager
def _asking(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        state = "".join(re.findall(r"SQLSTATE: (\w{5})", str(error))[-1:])
        if "no such " in str(error) and "sqlite" in str(error).lower():
            detail = f"A view of the database {name} names a table, column or function that is not there."
            raise Invalid("unreadable_source", detail, "source") from None
        if state and not state.startswith(UNAVAILABLE_STATES):
            why = "Its user may not read that table" if state == "42501" else "Its own log has the cause"
            detail = f"The database {name} refused the query (SQLSTATE {state}). {why}."
            raise Invalid("unreadable_source", detail, "source") from None
        detail = f"The database {name} is down, does not admit this user, or broke off the query. Try again."
        raise Unavailable("database_unavailable", detail, "source") from None


AS_SENT = {"bool", "integer", "float4", "float8", "numeric", "date", "time", "timestamp", "timestamptz", "bytea", ""}
"""The driver gives any other type of PostgreSQL's as text, or as bytes that mean nothing here."""

ALIKE = {"int2": "integer", "int4": "integer", "int8": "integer", "varchar": "text", "jsonb": "json"}
CASTS = {"money": "numeric", "_numeric": "float8[]"}
COMPARISONS = {"g": ">= {}", "l": "<= {}", "i": "IN ({})"}
MOST_LISTED = 1000
UNTYPED = "untyped"
"""A column of SQLite's that may hold numbers. An import from CSV leaves empty text where one is missing."""


@dataclass(frozen=True)
class SqlColumn:
    reference: str
    kind: str
    """PostgreSQL's name for its type, which for an array starts with an underscore. For SQLite, none or `UNTYPED`."""

    compared_as: pa.DataType
    """Null where the database might compare its cells otherwise than `where` does."""

    path: tuple[str, ...] = ()
    """The steps into its JSON."""

    @property
    def expression(self) -> str:
        if self.kind == UNTYPED:
            return f"nullif({self.reference}, '')"
        if self.kind not in CASTS and ALIKE.get(element := self.kind.lstrip("_"), element) in AS_SENT:
            return self.reference
        return f"{self.reference}::{CASTS.get(self.kind, 'text[]' if self.kind.startswith('_') else 'text')}"


@dataclass
class Query:
    """The rows of a table, or of two that are joined, with the columns that have been fetched."""

    connection: Connection
    relation: str
    columns: Mapping[str, SqlColumn]
    """Those that `where` may name."""

    wanted: Sequence[SqlColumn]
    """They all come with the first fetch."""

    condition: str = "TRUE"
    parameters: list[object] = field(default_factory=list)
    fetched: dict[str, pa.Array] = field(default_factory=dict)

    def narrow(self, wheres: Sequence[Where]) -> None:
        headers = Headers(list(self.columns))
        alternatives = []
        for where in wheres:
            named = {name: self.columns[headers.find(name, where.field)] for name in where.names if name in headers}
            terms = ["TRUE"]
            for name, test, values in where.stored(pa.schema({name: named[name].compared_as for name in named})):
                if len(values) <= MOST_LISTED:
                    places = ", ".join(f"${len(self.parameters) + number + 1}" for number in range(len(values)))
                    self.parameters += values.to_pylist()
                    tested = named[name].reference if self.connection.is_sqlite else named[name].expression
                    terms.append(f"{tested} {COMPARISONS[test[0]].format(places)}")
            alternatives.append(" AND ".join(terms))
        self.condition = " OR ".join(alternatives)

    def levels(self, column: SqlColumn) -> pa.Array:
        """Those of an enum, in its order."""
        if column.kind in ("text", UNTYPED, *AS_SENT):
            return pa.array([])
        kind = f"pg_typeof((SELECT {column.reference} FROM {self.relation} LIMIT 0))"
        query = f"SELECT enumlabel::text FROM pg_enum WHERE enumtypid = {kind} ORDER BY enumsortorder"
        return self.connection.fetch(query).column(0).combine_chunks()

    def load(self, columns: Iterable[SqlColumn], most_rows: int) -> Mapping[str, pa.Array]:
        """By their expressions."""
        asked = {column.expression for column in columns}
        if asked <= self.fetched.keys():
            return self.fetched
        expressions = sorted({*asked, *self.fetched, *(column.expression for column in self.wanted)})
        limit = GATHERED_VALUES.most // len(expressions)
        query = f"SELECT {', '.join(expressions)} FROM {self.relation} WHERE {self.condition}"
        table = self.connection.fetch(f"{query} LIMIT {min(most_rows, limit + 1)}", self.parameters)
        if len(table) > limit:
            detail = f"The limit is {GATHERED_VALUES.most:,} values from a database. Keep fewer rows with where."
            raise Invalid("limit_exceeded", detail, "source")
        arrays = dict(zip(expressions, map(_plain, table.columns), strict=True))
        if most_rows > limit:
            self.fetched = arrays = _in_the_order_of(self.fetched, arrays)
        return arrays


def _plain(column: pa.ChunkedArray) -> pa.Array:
    """The driver gives a `numeric` as text. Whole ones stay whole, since as floats long ids would merge."""
    array = column.combine_chunks()
    if not isinstance(array, pa.ExtensionArray):
        return array
    with suppress(pa.ArrowInvalid):
        return array.storage.cast(pa.int64())
    return array.storage.cast(pa.float64())


def _in_the_order_of(earlier: Mapping[str, pa.Array], later: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """A query for more columns may be planned otherwise, and give the same rows in another order.

    Rows that agree in all the earlier columns can stand for each other, so sorting both by those pairs them.
    """
    if not earlier:
        return later
    first, second = (pa.table({name: _without_nan(each[name]) for name in earlier}) for each in (earlier, later))
    if first.equals(second):
        return later
    keys = [(column.name, "ascending") for column in first.schema if not pa.types.is_nested(column.type)]
    if keys and len(first) == len(second):
        rows = pc.sort_indices(second, keys).take(pc.sort_indices(pc.sort_indices(first, keys)))
        if first.equals(second.take(rows)):
            return {name: array.take(rows) for name, array in later.items()}
    raise changed("The view")


def _without_nan(array: pa.Array) -> pa.Array:
    """NaN never equals itself, and null does."""
    return pc.if_else(pc.is_nan(array), None, array) if pa.types.is_floating(array.type) else array


@dataclass
class DatabaseTable(Table):
    query: Query
    columns: Mapping[str, SqlColumn]

    def __post_init__(self) -> None:
        self.names = list(self.columns)

    @classmethod
    def open(cls, connection: Connection, table: str, alias: str, reading: Reading) -> Self:
        """`alias` is the field that names the table."""
        relation = f"{connection.quoted(table, alias)} AS {alias}"
        # Only its cells show what a column of SQLite holds.
        sample = connection.fetch(f"SELECT * FROM {relation} LIMIT {int(connection.is_sqlite)}")
        columns = {}
        for heading, cells in zip(sample.schema, sample.columns, strict=True):
            kind = (heading.metadata or {}).get(b"POSTGRESQL:type", b"").decode()
            compared_as = heading.type
            if connection.is_sqlite:
                first = next(iter(cells.to_pylist()), None)
                kind = "" if first and isinstance(first, str) else UNTYPED
                compared_as = pa.null() if first in (None, "") else compared_as
            elif kind in ("money", "oid"):
                compared_as = pa.null()
            escaped = heading.name.replace('"', '""')
            columns[heading.name] = SqlColumn(f'{alias}."{escaped}"', ALIKE.get(kind, kind), compared_as)
        documents = {fold(name): column for name, column in columns.items() if column.kind == "json"}
        for name in sorted(reading.named):
            top, *path = name.split(".")
            if path and top in documents:
                columns.setdefault(name, replace(documents[top], path=tuple(path)))
        wanted = [column for name, column in columns.items() if reading.wants_all or fold(name) in reading.wanted]
        return cls(Query(connection, relation, columns, wanted), columns)

    def narrow(self, wheres: Sequence[Where]) -> None:
        self.query.narrow(wheres)

    def paired(self, truth: Table, on: Mapping[str, str]) -> tuple[Table, Table] | None:
        """Keys of unlike types are left to be compared here. So are SQLite's, whose full join takes quadratic time."""
        connection = self.query.connection
        if not isinstance(truth, DatabaseTable) or truth.query.connection is not connection or connection.is_sqlite:
            return None
        here = Headers(self.names)
        there = Headers(truth.names)
        if not all(name in here and other in there for name, other in on.items()):
            return None
        keys = {here.find(name, "on"): truth.columns[there.find(other, "on")] for name, other in on.items()}
        if any(key.kind == "json" or key.kind != self.columns[name].kind for name, key in keys.items()):
            return None
        truth._refuse_repeats(", ".join(key.reference for key in keys.values()))
        own = dict(self.columns)
        equalities = []
        for name, key in keys.items():
            equalities.append(f"{own[name].reference} = {key.reference}")
            own[name] = replace(own[name], reference=f"coalesce({own[name].reference}, {key.reference})")
        relation = f"{self.query.relation} FULL JOIN {truth.query.relation} ON {' AND '.join(equalities)}"
        named = {name: column for name, column in truth.columns.items() if name not in here} | own
        joining = {*keys.values(), *(self.columns[name] for name in keys)}
        wanted = [each for each in (*self.query.wanted, *truth.query.wanted) if each not in joining]
        query = Query(connection, relation, named, wanted)
        return DatabaseTable(query, own), DatabaseTable(query, truth.columns)

    def _refuse_repeats(self, keys: str) -> None:
        query = f"SELECT concat_ws(', ', {keys}) FROM {self.query.relation} WHERE ({keys}) IS NOT NULL"
        for key in self.query.connection.fetch(f"{query} GROUP BY {keys} HAVING count(*) > 1 LIMIT 1").column(0):
            detail = f"truth_source has several rows with the key {quote(key.as_py())}. Name a view that keeps one."
            raise Invalid("repeated_key", detail, "truth_source")

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        columns = [self.columns[pick.name] for pick in picks]
        arrays = self.query.load(columns, self.most_rows)
        loaded = []
        for column in columns:
            cells = arrays[column.expression][: self.most_rows]
            if column.kind == "json":
                cells = [step_into(orjson.loads(text or "null"), column.path) for text in cells.to_pylist()]
            elif cells.type == pa.string() and len(levels := self.query.levels(column)):
                cells = pa.DictionaryArray.from_arrays(pc.index_in(cells, levels), levels, ordered=True)
            loaded.append(cells)
        return loaded
