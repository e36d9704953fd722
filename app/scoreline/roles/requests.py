"""Completes a request from the columns of its table that it does not name. What it names always wins.

Nothing is read unless a column's name could be that of a long table's models, or the request weighs evidence.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from scoreline.core.arrays import factorise
from scoreline.core.columns import Collapsed, Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import own_analyses
from scoreline.core.engine.fields import Fields
from scoreline.core.engine.groups import Buckets
from scoreline.core.engine.observations import FoundLink, time_blocks
from scoreline.core.engine.prepared import LONE, PreparedRows
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.analysis import CLASSICAL
from scoreline.readers.payload import Account
from scoreline.readers.tables import Table, read_fields
from scoreline.readers.times import Calendar
from scoreline.readers.upload import NO_LIMIT
from scoreline.roles.dependence import AmongErrors, Link, candidates, dependent_rows
from scoreline.roles.long_tables import LongTable, has_several_models, long_table, may_name_models
from scoreline.roles.profiles import may_be_id_or_time
from scoreline.roles.references import with_reference
from scoreline.schemas.check import CheckRequest
from scoreline.schemas.comparison import CompareRequest, Contenders
from scoreline.schemas.report import ModelReportRequest, ReportRequest
from scoreline.schemas.requests import ScoringRequest, Selection
from scoreline.schemas.search import SearchRequest

Request = TypeVar("Request", bound=ScoringRequest)

FIRST_ROWS = 5000
"""Enough to show that ids repeat, even if a million rows are shuffled."""

FIRST_CELLS = 1_000_000
MODEL_FIELDS = frozenset({"models", "model_by", "pair_by"})


def completed(task: Task, request: Request, account: Account, scorers: Sequence[Scorer] | None = None) -> Request:
    """`scorers` are for a request that does not list its metrics, since its route names one."""
    if not task.fields.predictions:
        if not any(may_be_id_or_time(*each) for each in (getattr(request, "x", None) or {}).items()):
            return request
        may_link = not request.independent and request.model_fields_set.isdisjoint(("unit", "time"))
        asked = scorers or list(_scorers(task, request))
        may_link &= not asked or may_be_dependent(request) or any("unit" in each.metric.columns for each in asked)
        fields, notices = with_reference(request.sent(), _calendar(request), may_link=may_link)
        account.notices += notices
        return request.model_copy(update=fields)
    if account.table is None and request.model_fields_set.isdisjoint(("over", "group_by")):
        return request
    may_be_long = not request.pool and "model_by" not in request.model_fields_set
    may_be_long &= account.table is None or any(map(may_name_models, account.table.names))
    if not may_be_long and not may_be_dependent(request, scorers):
        return request
    holders = [request, *(getattr(request, "models", None) or ())]
    is_collapsed = any(isinstance(each, Collapsed) for holder in holders for each in holder.sent().values())
    spare = SpareColumns(task, request, None if is_collapsed else account.table)
    # Samples that were averaged may have been those of several models, which only the table still shows.
    is_averaged = is_collapsed and hasattr(request, "average_by")
    uncollapsed = spare
    if is_averaged:
        uncollapsed = SpareColumns(task, request, account.table)
        uncollapsed.sent = {}
        uncollapsed.known = {}
    if may_be_long and (long := _long_table(task, request, uncollapsed)):
        models = None if is_averaged else spare.read([long.model_by])[long.model_by]
        request = _unpooled(request, long, models, account)
    if may_be_dependent(request, scorers):
        links = _links(task, request, spare, scorers)
        account.notices += map(dependent_rows, links)
        request = request.model_copy(update=dict(_as_field(task, request, each, scorers) for each in links))
    return request


def may_be_dependent(request: ScoringRequest, scorers: Sequence[Scorer] | None = None) -> bool:
    """Whether it weighs evidence, and leaves open how its rows are linked."""
    if request.independent or not request.model_fields_set.isdisjoint(("unit", "time")):
        return False
    if getattr(request.interval, "method", None) in CLASSICAL:
        return False
    if isinstance(request, CheckRequest):
        return any(rule.evidence for rule in request.rules)
    if isinstance(request, CompareRequest | SearchRequest):
        return True
    return any(each.reads_links for each in [*request.analyses(), *own_analyses(scorers or (), ())])


class SpareColumns:
    """The columns that hold neither truth nor predictions. Those that the request lacks are read when asked for."""

    def __init__(self, task: Task, request: ScoringRequest, table: Table | None) -> None:
        keys = {"unit", "time", *(key.field for layout in task.layouts for key in layout.keys if key.holds == "keys")}
        self.table = table
        self.unaligned = task.rows.unaligned
        self.known: dict[str, Column] = {}
        for field in ("group_by", "pair_by", "over"):
            named = getattr(request, field, None) or {}
            self.known |= {name: each for name, each in named.items() if table is None or not isinstance(each, Buckets)}
        holders = [request, *(getattr(request, "models", None) or ())]
        sent = [(name, each) for holder in holders for name, each in holder.sent().items() if isinstance(each, Column)]
        self.sent = dict(sent)
        scored = {header for name, each in sent if name not in keys for header in each.headers}
        self.names = [
            name for name in dict.fromkeys([*(table.names if table else ()), *self.known]) if name not in scored
        ]

    def read(self, names: Sequence[str]) -> dict[str, Column]:
        """Without those that cannot be read, or that do not line up with the request's rows."""
        if self.table and (unread := [name for name in names if name not in self.known]):
            with suppress(Invalid):
                self.known |= {each.headers[0]: each for each in read_fields(self.table, [], NO_LIMIT, unread)}
        size = next((len(each) for name, each in self.sent.items() if name not in self.unaligned), None)
        return {
            name: self.known[name] for name in names if name in self.known and size in (None, len(self.known[name]))
        }

    def heads(self) -> dict[str, Column]:
        rows = max(min(FIRST_ROWS, FIRST_CELLS // max(len(self.names), 1)), 100)
        heads = {name: each.take(np.arange(min(rows, len(each)))) for name, each in self.read(list(self.known)).items()}
        if self.table and (unread := [name for name in self.names if name not in heads]):
            with suppress(Invalid):
                heads |= self.table.head(unread, rows)
        return {name: heads[name] for name in self.names if name in heads}


def _long_table(task: Task, request: ScoringRequest, spare: SpareColumns) -> LongTable | None:
    named = spare.read([name for name in spare.names if may_name_models(name)])
    if "qrels" in request.model_fields_set or not any(map(has_several_models, named.values())):
        return None
    own = {*task.fields.predictions, *task.rows.unaligned}
    shared = {name: each for name, each in spare.sent.items() if name not in own}
    keys = spare.read([name for name, head in spare.heads().items() if head.values.dtype.kind != "f"])
    has_truth = all(layout.outputs for layout in task.layouts)
    found = long_table(
        keys, [each for name, each in shared.items() if not hasattr(Fields, name)] if has_truth else None
    )
    if found is None and "query_id" in shared:
        # Rankers retrieve different items, so only the queries need recur.
        return long_table(named | {"query_id": shared["query_id"]}, None)
    return found


def _unpooled(request: Request, long: LongTable, models: Column | None, account: Account) -> Request:
    """A report compares the models. Any other request must keep them apart by itself."""
    name = long.model_by
    if name in account.filtered:
        return request
    is_grouped = name in (getattr(request, "group_by", None) or ())
    if models and isinstance(request, ModelReportRequest) and not request.model_fields_set & MODEL_FIELDS:
        if is_grouped:
            message = f"{long}, so the figures of all the rows pool the models. To compare them, do not slice by that."
            account.notices.append(Notice("long_table", message))
            return request
        account.notices.append(Notice("long_table", f"{long}, so its models are compared."))
        return request.model_copy(update=_as_comparison(request, long, models))
    if isinstance(request, CheckRequest):
        is_grouped = all(
            name in request.groups_of(rule)
            or (models and rule.where is not None and len(set(models.values[rule.where.values])) < 2)
            for rule in request.rules
        )
    if is_grouped:
        return request
    compared = f"model_by={name} and pair_by={','.join(long.pair_by)}"
    detail = (
        f"{long}, so scoring it whole would pool its models. Keep them apart with group_by={name}, pick one with "
        f"where.{name}=<model>, compare them with {compared}, or send pool=true."
    )
    raise Invalid("long_table", detail, "pool")


def _as_comparison(request: ModelReportRequest, long: LongTable, models: Column) -> dict[str, Any]:
    over = {name: each for name, each in (request.over or {}).items() if name not in (long.model_by, *long.pair_by)}
    fields: dict[str, Any] = {"model_by": models, "pair_by": long.pair_by, "over": over}
    if long.model_by in (reference := getattr(request, "reference", None) or {}).get("over", ()):
        fields["reference"] = {**reference, "model_by": reference["over"][long.model_by]}
    return fields


def _links(task: Task, request: ScoringRequest, spare: SpareColumns, scorers: Sequence[Scorer] | None) -> list[Link]:
    heads = spare.heads()
    groups = getattr(request, "group_by", None) or {}
    possible = [
        each
        for each in candidates(heads)
        # A column that makes the groups as it is, is a category to the caller.
        if each.field == "time" or each.name not in groups or isinstance(groups[each.name], Buckets)
    ]
    periods = (name for name, each in groups.items() if isinstance(each, Buckets) and each.zone and name in heads)
    possible += [Link(name, "time", heads[name]) for name in periods if name not in {each.name for each in possible}]
    if not possible:
        return []
    try:
        with np.errstate(all="ignore"):
            searched = getattr(request, "over", None)
            dependence = AmongErrors(_prepared(task, request), scorers or list(_scorers(task, request)), searched or ())
            return dependence.find(possible, spare.read, _calendar(request))
    except Invalid:
        # The verb will meet the same fault, and say it in its own terms.
        return []


def _calendar(request: ScoringRequest) -> Calendar:
    return Calendar.of(getattr(request, "time_zone", None), request.date_order)


def _prepared(task: Task, request: ScoringRequest) -> PreparedRows:
    has_models = isinstance(request, Contenders) and request.model_fields_set & MODEL_FIELDS
    shared, models = (
        request.contenders() if isinstance(request, Contenders) and has_models else (request.inputs(), [LONE])
    )
    unread = {"group_by", "over", *(request.own_fields if isinstance(request, ReportRequest) else ())}
    inputs = {name: value for name, value in shared.items() if name not in unread}
    return PreparedRows.of(task, inputs | {"missing": "drop"}, models)


def _scorers(task: Task, request: ScoringRequest) -> Iterator[Scorer]:
    if isinstance(request, CheckRequest):
        yield from {rule.scorer.key: rule.scorer for rule in request.checked_rules(task) if rule.evidence}.values()
    elif isinstance(request, SearchRequest | Selection):
        yield from request.scorers(task) or ()


def _as_field(task: Task, request: ScoringRequest, link: Link, scorers: Sequence[Scorer] | None) -> tuple[str, Column]:
    """A time that was only found must change no value. Where `time` could, its blocks serve as units instead."""
    column = FoundLink(link.column.values)
    asked = scorers or list(_scorers(task, request))
    orders_values = request.model_fields_set & {"history", *task.rows.unaligned} or any(
        "time" in each.metric.columns for each in asked
    )
    if link.field == "time" and orders_values:
        return "unit", FoundLink(time_blocks(factorise(column.values)[1]))
    return link.field, column
