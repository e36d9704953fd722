"""What a report holds, and its summary, which calls a difference real only where a verdict or an interval does."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import fill

from scoreline.core.caching import cached_property
from scoreline.core.engine.task import Listing
from scoreline.core.errors import Notice
from scoreline.schemas.comparison import CompareReply, Difference, ModelResults
from scoreline.schemas.overview import aligned
from scoreline.schemas.replies import EvaluateReply, Group, Result
from scoreline.schemas.report import Finding, remarkable
from scoreline.schemas.search import SearchReply, WorstReply
from scoreline.writers.plots.look import Spec, rounded_ranges
from scoreline.writers.report.wording import Digits, Wording, counted, listed, name, quoted, slice_name
from scoreline.writers.tables import with_warnings


@dataclass
class ReportedGroups:
    groups: Sequence[Group]
    keys: Sequence[str]
    """The metrics that they have. The first judges them."""

    buckets: Mapping[str, object]
    time_zone: str | None
    """None unless some are periods."""

    plot: Spec | None = None

    @cached_property
    def _rounded(self) -> dict[str, dict[object, str]]:
        return {name: rounded_ranges(group.key[name] for group in self.groups) for name in self.buckets}

    def name_of(self, group: Group) -> str:
        key = {name: self._rounded.get(name, {}).get(each, each) for name, each in group.key.items()}
        return slice_name(key, self.buckets)


@dataclass
class Report:
    title: str
    wording: Wording
    scored: EvaluateReply
    headline: Sequence[str]
    """Keys of results that are one number, as `others` are."""

    others: Sequence[str]
    against_guessing: str | None
    listings: Sequence[Listing]
    """Each with the keys of its results."""

    columns: Mapping[str, Sequence[str]]
    """The table's columns that each field read."""

    model: str = ""
    """The name of the first of several."""

    lead: tuple[float, float] | None = None
    """The interval of `against_guessing` minus what guessing gives, by the paired test."""

    plots: dict[str, Spec] = field(default_factory=dict)
    slicing: ReportedGroups | None = None
    comparison: CompareReply | None = None
    search: SearchReply | None = None
    worst: WorstReply | None = None
    drift: "Report | None" = None
    warnings: list[Notice] = field(default_factory=list)

    @property
    def n(self) -> int:
        return self.scored.n

    @property
    def subject(self) -> str:
        return quoted(self.model) if self.model else "The model"


APART = ("worse", "higher", "lower")
SERIAL = "serial_errors"


def findings(report: Report) -> list[Finding]:
    found = [*_comparison(report), *_against_guessing(report), *_in_words(report), *_weakest(report)]
    found += _slices(report, report.slicing) if report.slicing and report.slicing.keys else ()
    found += _search(report, report.search) if report.search and report.search.over else ()
    if _is_serial(report):
        found = list(map(_doubted, found))
    return [*found, *_flagged(report), *(_flagged(report.drift) if report.drift else ())]


def _is_serial(report: Report) -> bool:
    return any(notice.code == SERIAL for result in report.scored.metrics.values() for notice in result.warnings)


def _doubted(finding: Finding) -> Finding:
    """Every test took the rows to be independent, and they plainly are not."""
    if finding.tone not in ("good", "bad"):
        return finding
    text = f"{finding.text} This may be chance, since neighbouring rows err alike."
    return Finding(topic=finding.topic, tone="unsure", text=text)


def _likely(result: Result, digits: Digits) -> str:
    return f" (likely {digits.interval(result.interval)})" if result.interval else ""


def _against_guessing(report: Report) -> Iterator[Finding]:
    if (key := report.against_guessing) is None:
        return
    result = report.scored.metrics[key]
    wording = report.wording
    if result.value is None or result.baseline is None:
        return
    digits = wording.digits(key, [result])
    model = quoted(report.model) if report.model else "the model"
    figures = f"{wording.term(key).title} is {digits(result.value)}{_likely(result, digits)}"
    figures += f", where guessing gives {digits(result.baseline)}."
    # The paired test sees more under a heavy tail, and the model's own interval where its units differ in size.
    leads = [report.lead] if report.lead else []
    if (own := result.interval) and own.low is not None and own.high is not None:
        leads.append((own.low - result.baseline, own.high - result.baseline))
    is_above = any(low > 0 for low, _ in leads)
    is_below = any(high < 0 for _, high in leads)
    if not (is_above or is_below):
        text = f"These {wording.counted[1]} do not show that {model} does better than guessing. {figures}"
        yield Finding(topic="overall", tone="unsure", text=text if result.interval else figures)
        return
    is_better = is_above == (wording.scorers[key].better == "higher")
    # A lead of more than the interval's width would stand even if a small sample made that twice too narrow.
    is_near = all(min(abs(low), abs(high)) < high - low for low, high in leads)
    is_shaky = is_near and any(notice.code == "small_sample" for notice in result.warnings)
    verdict = f"{'seems to do' if is_shaky else 'does'} {'better' if is_better else 'worse'} than guessing"
    text = f"{report.subject} {verdict}{', on little evidence' * is_shaky}. {figures}"
    yield Finding(topic="overall", tone="unsure" if is_shaky else "good" if is_better else "bad", text=text)


def _in_words(report: Report) -> Iterator[Finding]:
    sentences = list[str]()
    wording = report.wording
    for key in report.headline:
        result = report.scored.metrics[key]
        term = wording.term(key)
        if term.sentence and result.value is not None:
            is_percent = "{percent}" in term.sentence
            digits = Digits(wording.digits(key, [result]).beside, is_percent, is_rough=is_percent)
            figure = digits(result.value) + _likely(result, digits)
            positive = f"“{wording.class_name(result.options.get('pos_label'))}”"
            text = term.sentence.format(value=figure, percent=figure, positive=positive)
            has_baseline = not sentences and result.baseline is not None and key != report.against_guessing
            sentences.append(f"{text}, against {digits(result.baseline)} by guessing." if has_baseline else f"{text}.")
    for key in () if sentences or report.against_guessing else report.headline[:1]:
        result = report.scored.metrics[key]
        digits = wording.digits(key, [result])
        sentences.append(f"{wording.term(key).title} is {digits(result.value)}{_likely(result, digits)}.")
    for key, result in report.scored.metrics.items():
        digits = wording.digits(key, [result])
        if result.n_gold:
            alone = f"The judge alone gives {digits(result.uncorrected)}."
            sentences.append(f"That is corrected by {result.n_gold:,} trusted scores. {alone}")
        if not sentences and result.values and result.labels:
            sentences.append(_leader(result, wording.term(key).title))
    if sentences:
        yield Finding(topic="overall", tone="neutral", text=" ".join(sentences))


def _leader(result: Result, title: str) -> str:
    """Of a result with a value for each model or column."""
    labels = result.labels or ()
    if not (
        known := {label: value for label, value in zip(labels, result.values or (), strict=True) if value is not None}
    ):
        return f"{title} is undefined."
    best = max(known, key=known.__getitem__)
    text = f"{title} is highest for {quoted(best)}, at {Digits.among(known.values())(known[best])}."
    ranks = zip(labels, result.rank_values or (), strict=False)
    rivals = [quoted(label) for label, rank in ranks if rank and rank.low == 1 and label != best]
    return f"{text} {listed(rivals)} could also be first." if rivals else text


def leaderboard(report: Report, comparison: CompareReply) -> tuple[str, list[ModelResults], list[Difference]]:
    """The metric that judges the models, those from best to worst, and the best minus each other on every metric."""
    key = next(key for key in (*report.headline, *report.others) if key in comparison.models[0].metrics)
    better = report.wording.scorers[key].better
    models = sorted(comparison.models, key=lambda model: badness(model.metrics[key].value, better))
    pairs = {(each.metric, each.a, each.b): each for one in comparison.differences for each in (one, _reversed(one))}
    metrics = dict.fromkeys([key, *models[0].metrics])
    return key, models, [pairs[metric, models[0].name, other.name] for metric in metrics for other in models[1:]]


def badness(value: float | None, better: str | None) -> float:
    """A key that sorts from best to worst, and then what is undefined. It keeps the order where nothing is better."""
    return math.inf if value is None else value * {"higher": -1, "lower": 1, None: 0}[better]


def _reversed(pair: Difference) -> Difference:
    figures = {"difference": pair.difference, "low": pair.high, "high": pair.low}
    verdict = {"a_better": "b_better", "b_better": "a_better"}.get(pair.verdict, pair.verdict)
    negated = {name: value and -value for name, value in figures.items()}
    return pair.model_copy(update={"a": pair.b, "b": pair.a, "verdict": verdict, **negated})


def _comparison(report: Report) -> Iterator[Finding]:
    """By one metric, since the verdicts allow for the number of models and not for that of metrics."""
    if not report.comparison or not report.comparison.differences:
        return
    key, _, differences = leaderboard(report, report.comparison)
    title = report.wording.term(key).title
    second, *others = (each for each in differences if each.metric == key)
    pair = f"{quoted(second.a)} and {quoted(second.b)}"
    is_settled = second.verdict == "a_better"
    if is_settled:
        text = f"{quoted(second.a)} beats {quoted(second.b)}{', the second best,' * bool(others)} on {title}."
    elif report.wording.scorers[key].better is None:
        text = f"{title} does not say which of {pair} is better."
    else:
        text = f"{quoted(second.a)} leads on {title}, but it is not settled which of {pair} is better."
    if second.difference is not None:
        digits = report.wording.digits(key, (), (second.difference, second.low, second.high))
        text += f" The difference is {digits(second.difference, signed=True)}"
        text += f" (likely {digits.range(second.low, second.high, signed=True)})."
    if behind := [quoted(each.b) for each in others if each.verdict == "a_better"]:
        text += f" It {'also ' * is_settled}beats {listed(behind)}."
    is_own = second.a == report.model
    text += f" The rest of this report is about {report.subject}." * (not is_own)
    yield Finding(topic="comparison", tone=("good" if is_own else "bad") if is_settled else "unsure", text=text)


def _weakest(report: Report) -> Iterator[Finding]:
    for key in filter(None, (listing.weakest_by for listing in report.listings)):
        result = report.scored.metrics.get(key)
        values = result.values if result else None
        if result and values and len(known := {each for each in values if each is not None}) > 1:
            labels = result.labels or report.scored.labels or range(1, len(values) + 1)
            lowest = (label for label, value in zip(labels, values, strict=True) if value == min(known))
            digits = Digits.among(known)
            text = (
                f"The weakest class in these rows is {listed(map(quoted, lowest), 3)}, with an F1 of "
                f"{digits(min(known))}. The strongest has {digits(max(known))}."
            )
            yield Finding(topic="classes", tone="neutral", text=text)


def standing_apart(slicing: ReportedGroups) -> list[int]:
    """The places of the slices that are worse than the rest, or differ where nothing is better. The farthest first."""
    contrasts = enumerate(group.metrics[slicing.keys[0]].versus for group in slicing.groups)
    gaps = {place: abs(versus.difference or 0) for place, versus in contrasts if versus and versus.verdict in APART}
    return sorted(gaps, key=gaps.__getitem__, reverse=True)


def _slices(report: Report, slicing: ReportedGroups) -> Iterator[Finding]:
    key = slicing.keys[0]
    wording = report.wording
    columns = listed(map(quoted, slicing.groups[0].key))
    title = wording.term(key).title
    has_direction = wording.scorers[key].better is not None
    if not (apart := [slicing.groups[place] for place in standing_apart(slicing)]):
        if any((versus := group.metrics[key].versus) and versus.p_value is not None for group in slicing.groups):
            how = "worse than" if has_direction else "different from"
            text = f"No slice by {columns} is clearly {how} the rest on {title}. That does not rule out a gap."
            yield Finding(topic="slices", tone="neutral", text=text)
        return
    names = [f"“{slicing.name_of(group)}”" for group in apart]
    result = apart[0].metrics[key]
    assert result.value is not None
    assert result.versus
    rest = result.value - (result.versus.difference or 0)
    digits = wording.digits(key, [result], [rest])
    text = (
        f"By {columns}, {names[0]} {'is the weakest slice' if has_direction else 'stands out'}. "
        f"{title} is {digits(result.value)} in its {counted(apart[0].n, wording.counted)}, "
        f"against {digits(rest)} in the rest{'' if _is_serial(report) else ', which is more than chance explains'}."
    )
    if names[1:]:
        text += f" Also {'worse than' if has_direction else 'apart from'} the rest: {listed(names[1:])}."
    yield Finding(topic="slices", tone="bad" if has_direction else "neutral", text=text)


def _search(report: Report, search: SearchReply) -> Iterator[Finding]:
    words = report.wording.counted
    if not search.slices:
        columns = listed(map(quoted, search.over), 3)
        text = f"A search of {columns} found no {words[1]} where the model is clearly weaker."
        yield Finding(topic="search", tone="neutral", text=text)
        return
    worst, *others = search.slices
    digits = report.wording.digits(search.metric, [worst], [worst.rest])
    text = (
        f"{report.subject} is weaker where {name(worst.description, 200)}. "
        f"{report.wording.term(search.metric).title} is {digits(worst.value)} in those {counted(worst.n, words)}, "
        f"against {digits(worst.rest)} in the rest."
    )
    if worst.gap < 0.95 * abs((worst.value or 0) - (worst.rest or 0)):
        text += f" It was chosen for being bad, so on new {words[1]} expect a gap nearer {digits(worst.gap)}."
    text += f" The search found {counted(len(others), ('more weak spot', 'more weak spots'))}." if others else ""
    yield Finding(topic="search", tone="bad", text=text)


def _flagged(report: Report) -> Iterator[Finding]:
    for listing in report.listings:
        if not listing.flag or not report.scored.metrics[key := listing.results[0].key or ""].columns:
            continue
        column, some, none = listing.flag
        names = _marked(report.scored.metrics[key], column)
        slicing = report.slicing
        sentences = [some.format(listed(names))] if names else []
        places = dict[str, list[str]]()
        if slicing:
            for group in slicing.groups:
                for each in _marked(group.metrics.get(key), column):
                    places.setdefault(each, []).append(f"“{slicing.name_of(group)}”")
        if local := [f"{each} (in {listed(where, 3)})" for each, where in places.items() if each not in names]:
            sentence = some.format(listed(local))
            sentences.append(f"In some slices, {sentence[0].lower()}{sentence[1:]}")
        yield Finding(topic="drift", tone="bad" if sentences else "neutral", text=" ".join(sentences) or none)


def _marked(result: Result | None, column: str) -> list[str]:
    if result is None or not (table := result.columns):
        return []
    rows = zip(next(iter(table.values())), table[column], strict=True)
    return [quoted(row) for row, is_marked in rows if is_marked]


WIDTH = 100


def as_text(report: Report) -> bytes:
    keys = [*report.headline, *report.others]
    results = [report.scored.metrics[key] for key in keys]
    ends = {end: [getattr(each.interval, end, None) for each in results] for end in ("low", "high")}
    table: dict[str, Sequence[object]] = {
        "metric": keys,
        "value": [each.value for each in results],
        **ends,
        "baseline": [each.baseline for each in results],
    }
    paragraphs = [
        *(fill(each.text, WIDTH) + "\n" for each in findings(report)),
        *([aligned(table)] if keys else []),
    ]
    notices = [
        (key, Notice(each.code, each.message))
        for key, result in zip(keys, results, strict=True)
        for each in remarkable(result.warnings)
    ]
    return with_warnings("\n".join(paragraphs), [*(("", each) for each in report.warnings), *notices])
