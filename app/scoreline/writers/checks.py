"""A check as JSON, a table, text, Markdown or JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.engine.outcome import CHARACTERS_A_VALUE
from scoreline.core.errors import Notice
from scoreline.core.inference.checks import OUTCOMES, PASS, Check, Judgement
from scoreline.schemas.overview import aligned, printable, shown, warning_lines
from scoreline.writers.documents import values_in_key
from scoreline.writers.formats import Deferred, records
from scoreline.writers.prometheus import gauges
from scoreline.writers.tables import numbers, texts, with_warnings
from scoreline.writers.tidy import codes_of, table_of

if TYPE_CHECKING:
    import pyarrow as pa

FIGURES = ("value", "low", "high", "n", "n_dropped")
HEADINGS = {"n": "Rows", "n_dropped": "Dropped"}
GROUPS_SHOWN = 10


def check_document(check: Check) -> dict[str, Any]:
    rules = list(map(_rule_document, check.judgements))
    return {"passed": check.passed, "level": check.level, "warnings": check.warnings, "rules": rules}


def _rule_document(judgement: Judgement) -> dict[str, Any]:
    estimates = judgement.estimates
    places = np.arange(len(judgement.outcomes) if estimates.groups or estimates.labels else 0)
    size = 2 * len(FIGURES) + (values_in_key(estimates.groups) if estimates.groups else 0)
    size += max((len(str(label)) for label in estimates.labels or ()), default=0) // CHARACTERS_A_VALUE
    return {
        "name": judgement.rule.name,
        "metric": judgement.rule.scorer.key,
        **{name: column[0] for name, column in _parts(judgement, judgement.order[:1]).items()},
        "warnings": judgement.estimates.warnings,
        "groups": Deferred(len(places), lambda span: records(_parts(judgement, places[span])), size),
    }


def _parts(judgement: Judgement, places: Ints) -> dict[str, Sequence[Any]]:
    estimates = judgement.estimates
    names: dict[str, Sequence[Any]] = {}
    if estimates.groups:
        names["key"] = estimates.groups.keys_of(estimates.group_of[places])
    if estimates.labels:
        names["label"] = [estimates.labels[place] for place in (places % len(estimates.labels)).tolist()]
    return {
        **names,
        "outcome": [OUTCOMES[each] for each in judgement.outcomes[places].tolist()],
        **{name: getattr(estimates, name)[places].tolist() for name in _figures(judgement)},
        "rows_needed": judgement.rows_needed[places].tolist(),
    }


def _figures(judgement: Judgement) -> list[str]:
    return [name for name in FIGURES if getattr(judgement.estimates, name) is not None]


def _described(judgement: Judgement, places: Ints) -> dict[str, Sequence[Any]]:
    """For people, a part's key and label are one text."""
    parts = _parts(judgement, places)
    keys = parts.pop("key", [{}] * len(places))
    labels = parts.pop("label", [None] * len(places))
    named = ([*key.items(), *[("label", label)] * (label is not None)] for key, label in zip(keys, labels, strict=True))
    groups = [", ".join(f"{name} = {_key(value)}" for name, value in pairs) for pairs in named]
    return {"group": groups, **parts}


def _key(value: Any) -> str:
    return "(missing)" if value is None else str(value)


def _rules(check: Check) -> dict[str, list[Any]]:
    worst = [_described(each, each.order[:1]) for each in check.judgements]
    names = "outcome", *_figures(check.judgements[0]), "rows_needed", "group"
    columns = {name: [each[name][0] for each in worst] for name in names}
    return {"rule": [each.rule.name for each in check.judgements], **columns}


def check_table(check: Check) -> "pa.Table":
    rules = _rules(check)
    needed = rules["rows_needed"]
    return table_of(
        {
            "name": texts(rules["rule"]),
            "metric": texts([each.rule.scorer.key for each in check.judgements]),
            "outcome": texts(rules["outcome"]),
            **{name: numbers(np.array(rules[name])) for name in FIGURES if name in rules},
            "rows_needed": numbers(np.array([each or 0 for each in needed]), np.array([bool(each) for each in needed])),
            "group": texts([group or None for group in rules["group"]]),
            "warnings": texts([codes_of([*check.warnings, *each.estimates.warnings]) for each in check.judgements]),
        }
    )


def check_gauges(check: Check) -> bytes:
    passed = numbers(np.array([each.is_accepted for each in check.judgements]))
    return gauges(check_table(check).append_column("passed", passed))


def check_warnings(check: Check) -> Iterator[tuple[str, Notice]]:
    yield from (("", notice) for notice in check.warnings)
    for each in check.judgements:
        yield from ((each.rule.scorer.key, notice) for notice in each.estimates.warnings)


def _summary(check: Check) -> dict[str, list[Any]]:
    rules = _rules(check)
    rules["outcome"] = [
        f"{each.outcome} (allowed)" if each.is_accepted and each.outcome != "pass" else each.outcome
        for each in check.judgements
    ]
    del rules["rows_needed"]
    if any(groups := rules.pop("group")):
        rules["worst group"] = groups
    return rules


def _headline(check: Check) -> str:
    counts = ((outcome, sum(each.outcome == outcome for each in check.judgements)) for outcome in OUTCOMES)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in counts if count)
    return f"{'Passed' if check.passed else 'Not passed'}: {tally}"


def _details(judgement: Judgement) -> tuple[str, dict[str, Sequence[Any]] | None]:
    """Sentences on a rule that did not pass, and the worst of its groups that did not."""
    sentences = []
    groups = None
    count = int(np.count_nonzero(judgement.outcomes != PASS))
    if count and len(judgement.outcomes) > 1:
        sentences.append(f"{count:,} of {len(judgement.outcomes):,} groups did not pass.")
        if count > GROUPS_SHOWN:
            sentences.append(f"These are the worst {GROUPS_SHOWN}.")
        groups = _described(judgement, judgement.order[: min(count, GROUPS_SHOWN)])
        del groups["rows_needed"]
    if needed := judgement.rows_needed[judgement.order[0]]:
        sentences.append(f"About {needed:,} rows would settle {'the worst' if groups else 'this'}.")
    return " ".join(sentences), groups


def check_text(check: Check) -> bytes:
    sections = [f"{_headline(check)}\n", aligned(_summary(check))]
    for each in check.judgements:
        sentences, groups = _details(each)
        if sentences:
            sections.append(f"{printable(each.rule.name)}: {sentences}\n{aligned(groups) if groups else ''}")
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
        worst = _described(each, each.order[:1])
        figures = ", ".join(f"{name} {shown(worst[name][0])}" for name in _figures(each))
        message = printable(f"{each.outcome}: {figures}{worst['group'][0] and ' in '}{worst['group'][0]}")
        if each.outcome != "pass":
            verdict = SubElement(case, "skipped" if each.is_accepted else "failure", message=message)
            sentences, groups = _details(each)
            verdict.text = f"{sentences}\n{aligned(groups)}" if groups else sentences
        warnings = warning_lines(("", notice) for notice in (*check.warnings, *each.estimates.warnings))
        SubElement(case, "system-out").text = "\n".join([message, *warnings])
    indent(suites)
    return bytes(tostring(suites, "utf-8", xml_declaration=True))
