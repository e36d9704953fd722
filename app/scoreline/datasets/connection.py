"""One read-only transaction on a database that the operator has named, through ADBC.

The drivers' messages hold addresses, users and cells, so none is passed on.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from scoreline.core.errors import Invalid, Unavailable, quote
from scoreline.core.limits import GATHERED_VALUES

CONNECT_SECONDS = 5
UNAVAILABLE_STATES = ("08", "40", "53", "55", "57", "58")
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
        if state and not state.startswith(UNAVAILABLE_STATES):
            why = "Its user may not read that table" if state == "42501" else "Its own log has the cause"
            detail = f"The database {name} refused the query (SQLSTATE {state}). {why}."
            raise Invalid("unreadable_source", detail, "source") from None
        detail = f"The database {name} is down, does not admit this user, or broke off the query. Try again."
        raise Unavailable("database_unavailable", detail, "source") from None
