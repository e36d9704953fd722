"""A check as JSON, a table, text, Markdown or JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.errors import Notice
from scoreline.core.inference.checks import Check, Judgement
from scoreline.schemas.overview import aligned, printable, shown, warning_lines
from scoreline.writers.documents import VALUES_A_RESULT, sliced
from scoreline.writers.formats import Deferred, records
from scoreline.writers.prometheus import gauges
from scoreline.writers.tables import array, integers, subjects, table_of, with_warnings
from scoreline.writers.tidy import codes_of

if TYPE_CHECKING:
    import pyarrow as pa

Row: TypeAlias = dict[str, Any]

FIGURES = ("value", "low", "high", "n", "n_dropped")
HEADINGS = {"n": "Rows", "n_dropped": "Dropped"}
GROUPS_SHOWN = 10


def check_document(check: Check) -> dict[str, Any]:
    rules = list(map(_rule_document, check.judgements))
    return {"passed": check.passed, "level": check.level, "warnings": check.warnings, "rules": rules}


def _rule_document(judgement: Judgement) -> dict[str, Any]:
    places = np.arange(len(judgement.order) if judgement.groups or judgement.labels else 0)
    return {
        "name": judgement.rule.name,
        "metric": judgement.rule.scorer.key,
        **{name: column[0] for name, column in _parts(judgement, judgement.order[:1]).items()},
        "warnings": judgement.warnings,
        "groups": Deferred(len(places), lambda span: records(_parts(judgement, places[span])), VALUES_A_RESULT),
    }


def _parts(judgement: Judgement, places: Ints) -> dict[str, list[Any]]:
    names = {}
    if judgement.groups:
        names["key"] = judgement.groups.keys_of(judgement.group_of[places])
    if labels := judgement.labels:
        names["label"] = [labels[place % len(labels)] for place in places.tolist()]
    return names | sliced(judgement.columns, places)


def _worst(judgement: Judgement, count: int = 1) -> list[Row]:
    """For people, a part's key and label are one text."""
    rows = []
    for place in judgement.order[:count, None]:
        row = {name: column[0] for name, column in _parts(judgement, place).items()}
        names = [f"{name} = {'(missing)' if value is None else value}" for name, value in row.pop("key", {}).items()]
        names += [f"label = {row.pop('label')}"] if judgement.labels else []
        rows.append({"group": ", ".join(names), **row})
    return rows


def _columns(rows: Sequence[Row], *names: str) -> dict[str, list[Any]]:
    """Those of `names` that the rows have."""
    return {name: [row[name] for row in rows] for name in names if name in rows[0]}


def check_table(check: Check) -> "pa.Table":
    judgements = check.judgements
    rows = [_worst(each)[0] for each in judgements]
    return table_of(
        {"name": [each.rule.name for each in judgements], "metric": [each.rule.scorer.key for each in judgements]},
        {name: np.array(column) for name, column in _columns(rows, "outcome", *FIGURES).items()},
        {
            "rows_needed": integers([row["rows_needed"] for row in rows]),
            "group": [row["group"] or None for row in rows],
            "warnings": [codes_of(check.warnings + each.warnings) for each in judgements],
        },
    )


def check_gauges(check: Check) -> bytes:
    return gauges(check_table(check).append_column("passed", array([each.is_accepted for each in check.judgements])))


def check_warnings(check: Check) -> Iterator[tuple[str, Notice]]:
    return subjects(check.warnings, ((each.rule.scorer.key, each.warnings) for each in check.judgements))


def _summary(check: Check) -> dict[str, list[Any]]:
    rows = []
    for each in check.judgements:
        (row,) = _worst(each)
        outcome = f"{each.outcome} (allowed)" if each.is_accepted and each.outcome != "pass" else each.outcome
        rows.append(row | {"rule": each.rule.name, "outcome": outcome})
    groups = [row["group"] for row in rows]
    return _columns(rows, "rule", "outcome", *FIGURES) | ({"worst group": groups} if any(groups) else {})


def _headline(check: Check) -> str:
    counts = Counter(sorted(each.outcome for each in check.judgements))
    tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    return f"{'Passed' if check.passed else 'Not passed'}: {tally}"


def _details(judgement: Judgement) -> tuple[str, dict[str, list[Any]]]:
    """Sentences on a rule that did not pass, and the worst of its groups that did not."""
    sentences = []
    groups = {}
    count = int(np.count_nonzero(judgement.columns["outcome"] != "pass"))
    if count and len(judgement.order) > 1:
        sentences.append(f"{count:,} of {len(judgement.order):,} groups did not pass.")
        if count > GROUPS_SHOWN:
            sentences.append(f"These are the worst {GROUPS_SHOWN}.")
        groups = _columns(_worst(judgement, min(count, GROUPS_SHOWN)), "group", "outcome", *FIGURES)
    if needed := _worst(judgement)[0]["rows_needed"]:
        among = " in the worst group" if judgement.groups else " that meet its where" * bool(judgement.rule.where)
        sentences.append(f"About {needed:,} rows{among} would settle this.")
    return " ".join(sentences), groups


def check_text(check: Check) -> bytes:
    sections = [f"{_headline(check)}\n", aligned(_summary(check))]
    for each in check.judgements:
        sentences, groups = _details(each)
        if sentences:
            sections.append(f"{printable(each.rule.name)}: {sentences}\n{aligned(groups)}")
    return with_warnings("\n".join(sections), check_warnings(check))


def check_markdown(check: Check) -> bytes:
    sections = [f"### {_headline(check)}", _markdown_table(_summary(check))]
    if any(each.rule.evidence for each in check.judgements):
        sections.append(
            f"Low and high are a {check.level * 100:g}% interval. "
            "Inconclusive means that the data shows neither that a bound holds nor that it is broken."
        )
    for each in check.judgements:
        sentences, groups = _details(each)
        if sentences:
            sections.append(f"{_code(each.rule.name)}: {sentences}")
        if groups:
            sections.append(_markdown_table(groups))
    if lines := warning_lines(check_warnings(check)):
        sections += ["Warnings:", "\n".join(f"- {_code(line)}" for line in lines)]
    return ("\n\n".join(sections) + "\n").encode()


def _markdown_table(columns: dict[str, Any]) -> str:
    def cell(name: str, value: Any) -> str:
        if name == "outcome":
            return "**fail**" if value == "fail" else str(value)
        return shown(value) if name in FIGURES else _code(value).replace("|", "\\|")

    rows = [[HEADINGS.get(name, name.capitalize()) for name in columns]]
    rows.append(["---:" if name in FIGURES else "---" for name in columns])
    rows += [list(map(cell, columns, row)) for row in zip(*columns.values(), strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _code(text: str) -> str:
    """In a code span, a user's text cannot become a link, a tag, a picture or a mention."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " * ("`" in text)
    return text and f"{fence}{space}{printable(text)}{space}{fence}"


def check_junit(check: Check) -> bytes:
    """An inconclusive rule is a failure, unless it allows that: then it is skipped."""
    failures = sum(not each.is_accepted for each in check.judgements)
    skipped = sum(each.outcome != "pass" for each in check.judgements) - failures
    counts = {"tests": str(len(check.judgements)), "failures": str(failures), "errors": "0"}
    suites = Element("testsuites", counts)
    suite = SubElement(suites, "testsuite", counts, name="scoreline", skipped=str(skipped))
    # CI systems show only the first of the tests that share a name.
    uses = Counter(printable(each.rule.name) for each in check.judgements)
    for each in check.judgements:
        name = printable(each.rule.name)
        name = name if uses[name] == 1 else f"{name} ({each.rule.field})"
        case = SubElement(suite, "testcase", name=name, classname="scoreline.check")
        (worst,) = _worst(each)
        figures = ", ".join(f"{name} {shown(worst[name])}" for name in FIGURES if name in worst)
        message = printable(f"{each.outcome}: {figures}{worst['group'] and ' in '}{worst['group']}")
        if each.outcome != "pass":
            verdict = SubElement(case, "skipped" if each.is_accepted else "failure", message=message)
            sentences, groups = _details(each)
            verdict.text = f"{sentences}\n{aligned(groups)}" if groups else sentences
        warnings = warning_lines(subjects(check.warnings + each.warnings, ()))
        SubElement(case, "system-out").text = "\n".join([message, *warnings])
    indent(suites)
    return bytes(tostring(suites, "utf-8", xml_declaration=True))
