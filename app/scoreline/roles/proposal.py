"""Proposes the task and the columns with which to score a table.

Each layout of each task is tried with each column as its truth. Such a reading earns points for telling names and
for values that fit. The best one is proposed, without the fields on which a close rival differs from it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from scoreline.core.arrays import kinds
from scoreline.core.caching import cached_property
from scoreline.core.catalogue import TASKS
from scoreline.core.engine.task import Given, Layout
from scoreline.roles.outputs import TELLING_ROWS, Output, OutputSearch, outputs_of, usual_positive
from scoreline.roles.profiles import MODEL_NAMES, SIDE_RESULT, Profile

MARGIN = 1
"""A reading that is behind by fewer points is a rival."""

ENOUGH_ROWS = 100
"""On fewer, a good model may well seem unrelated to its truth, so being related counts for less than the margin."""

SHORTLIST = 40
CORRELATED_COLUMNS = 2000
CORRELATED_ROWS = 500


@dataclass
class Guess:
    task: str
    request: dict[str, Any] = field(default_factory=dict)
    unsure: dict[str, list[Any]] = field(default_factory=dict)
    """The fields that the evidence does not settle, each with the values that it could take."""

    models: list[dict[str, Any]] = field(default_factory=list)
    reading: "Interpretation | None" = None

    def choose(self, name: str, values: Sequence[Any], *, is_sure: bool = True) -> None:
        """Settles a field if there is just one value for it."""
        values = [value for place, value in enumerate(values) if value not in values[:place]]
        if is_sure and len(values) == 1 and name not in self.unsure:
            self.request[name] = values[0]
        else:
            self.request.pop(name, None)
            self.unsure[name] = values


@dataclass(frozen=True, eq=False)
class Interpretation:
    """A column as the truth of a task, and the columns that would then be its keys and its models' outputs."""

    task: str
    layout: Layout
    truth: Profile
    keys: dict[str, list[Profile]]
    columns: Sequence[Profile]
    shortlist: Sequence[Profile]

    @cached_property
    def found(self) -> list[Output]:
        taken = {self.truth, *(column for columns in self.keys.values() for column in columns)}
        singles, families = (
            [column for column in columns if column not in taken and column.may_be_output]
            for columns in (self.shortlist, self.columns)
        )
        event = next(iter(self.keys.get("event", ())), None)
        found: list[Output] = []
        for made in self.layout.outputs:
            found += outputs_of(OutputSearch(made, self.truth, singles, families, event))
        in_matrices = {column for each in found if len(each.columns) > 1 for column in each.columns}
        return [each for each in found if len(each.columns) > 1 or each.columns[0] not in in_matrices]

    @cached_property
    def outputs(self) -> list[Output]:
        """Those of `found` that are taken for a model's."""
        found = self.found
        if any(each.is_on_scale and each.is_declared and each.field == "y_score" for each in found):
            # A tool that gives probabilities may give the margins behind them too.
            found = [each for each in found if each.is_on_scale]
        if declared := [each for each in found if each.is_declared]:
            declared = [each for each in declared if not each.is_doubtful] or declared
            return [each for each in found if each in declared or self._goes_with(each, declared)]
        telling = [each for each in found if each.is_on_scale and (each.is_related or each.is_named)]
        named = [each for each in telling if each.is_named]
        if any(each.is_related for each in named):
            # Not every model has a known name, but beside one that has, a feature is not taken for the first.
            return named + [
                each for each in telling if each.is_close and each not in named and each.field == named[0].field
            ]
        if not (named or any(each.is_close for each in telling)):
            return telling or [each for each in found if each.is_related or self.truth.truth_points]
        return [
            each for each in telling if each.is_close or each.is_named or self.truth.n_distinct > 2 or _is_score(each)
        ]

    def _goes_with(self, output: Output, declared: Sequence[Output]) -> bool:
        """Beside declared outputs, any other column needs strong evidence."""
        column = output.columns[0]
        if output.is_declared or not output.is_related:
            return False
        is_cut = column.n_present >= TELLING_ROWS and any(each.decides(column) for each in declared)
        return is_cut or output.is_named

    @cached_property
    def name_points(self) -> float:
        truth = self.truth
        # `churn` is the truth beside `churn_prob` or `predicted_churn`.
        names = [each.columns[0].words for each in self.outputs if each.is_declared]
        is_stem = bool(truth.words) and any(
            truth.words in (name[: len(truth.words)], name[-len(truth.words) :]) for name in names
        )
        return max(truth.truth_points, 2.5 * (is_stem or truth.says(self.layout.truth.names)))

    @cached_property
    def value_points(self) -> float:
        related = 2 if self.truth.n_present >= ENOUGH_ROWS else 0.9
        # That one feature is close to another says nothing of what the named models predict.
        witnesses = [each for each in self.outputs if each.is_named] or self.outputs
        return max(related * each.is_related + 1.5 * each.is_close for each in witnesses)

    @cached_property
    def points(self) -> float:
        """0 for a reading that nothing speaks for."""
        if not self.layout.outputs:
            return self.layout.points + self.name_points / 2.5 * self.truth.says(self.layout.truth.names)
        is_named = any(each.is_named for each in self.outputs)
        related = [each for each in self.outputs if each.is_related]
        is_borne_out = any(each.is_close or self.name_points or each.columns[0].truth_points for each in related)
        is_untestable = bool(self.outputs) and self.name_points >= 2 and self.truth.n_present < TELLING_ROWS
        if not (is_named or is_borne_out or is_untestable):
            # A share or a flag that goes with a flag may be a feature, so it is only worth a question.
            return MARGIN * any(self.truth.n_distinct == 2 and each.is_on_scale for each in related)
        if not (self.is_supported or any(each.is_on_scale for each in self.outputs)):
            # Any amount goes with some flag, and is no classifier's score for that.
            return MARGIN
        points = self.layout.points + 2 * is_named + self.name_points + self.value_points
        # A column that the scores give exactly is the prediction, unless its name says otherwise.
        could_be_cut = self.truth.n_present >= TELLING_ROWS and self.name_points < 2
        return points - 3.4 * (could_be_cut and any(each.decides(self.truth) for each in self.outputs))

    @property
    def is_supported(self) -> bool:
        """A table may hold no truth at all, and a feature that the model leans on goes with its predictions too."""
        if self.name_points >= 2 or not self.layout.outputs:
            return True
        made = {column for each in self.outputs for column in each.columns}
        spare = [each for each in self.shortlist if each not in made and each.n_distinct > 1 and not each.is_time]
        has_few_features = len(spare) <= 2 or self.layout.points > 0
        is_close_enough = self.truth.kind == "text" or self.truth.n_present < TELLING_ROWS
        return any(
            (each.is_close or has_few_features) if each.is_related else (each.is_close and is_close_enough)
            for each in self.outputs
        )

    @cached_property
    def guess(self) -> Guess:
        guess = Guess(self.task, reading=self)
        truth = self.layout.truth
        if truth.is_several:
            guess.request[truth.field] = [each.name for each in _alike(truth, self.columns)]
        elif self.is_supported or not truth.is_optional:
            guess.choose(truth.field, [self.truth.name] * bool(self.truth.name), is_sure=self.is_supported)
        for key in self.layout.keys:
            names = [each.name for each in self.keys[key.field] if not any(each in out.columns for out in self.outputs)]
            if names and key.holds == "coordinates":
                guess.request[key.field] = names[0] if len(names) == 1 else names
            elif names:
                # A query's id and its text say the same.
                are_alike = key.holds == "keys" and len({each.n_distinct for each in self.keys[key.field]}) == 1
                guess.choose(key.field, names[:1] if are_alike else names)
                if key.holds == "flags" and (flags := self.keys[key.field][0]).greatest != 1:
                    guess.choose("pos_label", flags.labels)
        self._add_outputs(guess)
        return guess

    def _forecast_keys(self, levels: Profile) -> list[str]:
        """In a long table of quantiles, the columns that tell one forecast from another. Empty if they do not."""
        taken = {self.truth, levels, *(column for each in self.outputs for column in each.columns)}
        keys = [
            each
            for each in self.columns
            if each not in taken and each.kind in ("integer", "text", "time") and each.present.all()
            if 1 < each.n_distinct <= each.n_present / 2
        ]
        if not (keys and levels.kind == "number" and 0 < levels.least < levels.greatest < 1):
            return []
        are_apart = len(kinds(levels.sample, *(each.sample for each in keys))[0]) == len(levels.sample)
        return [each.name for each in keys] * are_apart

    def _add_outputs(self, guess: Guess) -> None:
        outputs = self.outputs
        stacking = (each for each in self.columns if each.says(self.layout.stacked_by))
        levels = next((each for each in stacking if 1 < each.n_distinct <= each.n_present / 2), None)
        if levels and self.task == "regression" and (keys := self._forecast_keys(levels)):
            guess.request |= {"quantile_by": levels.name, "pair_by": keys}
        is_stacked = levels and "quantile_by" not in guess.request
        is_sure = any(each.is_named or each.is_close for each in outputs) or (
            len(outputs) == 1 and outputs[0].is_on_scale
        )
        if is_stacked or not is_sure or all(each.is_doubtful for each in outputs):
            for name in dict.fromkeys(each.field for each in outputs):
                guess.choose(name, [each.names for each in outputs if each.field == name], is_sure=False)
            return
        options = {name: value for each in reversed(outputs) for name, value in each.options.items()}
        # Models are compared under one set of options, which are those of the first that has any.
        outputs = [each for each in outputs if not each.is_doubtful and each.options.items() <= options.items()]
        if options.keys() & {"quantiles", "times"}:
            outputs = [each for each in outputs if each.options or each.field != "y_pred"]
        models = _models(outputs)
        # The request takes the model whose columns are named after the fields, or else the first.
        models.sort(key=lambda model: -sum(name == value for name, value in model.items()))
        guess.request |= {name: value for name, value in models[0].items() if name != "name"}
        guess.models = models if len(models) > 1 else []
        has_classes = any(made.relation == "same_classes" for made in self.layout.outputs)
        if has_classes and isinstance(positive := usual_positive(self.truth.labels), str):
            options.setdefault("pos_label", positive)
        for name, value in options.items():
            guess.choose(name, self.truth.labels if value is None else [value], is_sure=value is not None)


def _is_score(output: Output) -> bool:
    return output.field == "y_score"


def _models(outputs: Sequence[Output]) -> list[dict[str, Any]]:
    """A score and a prediction are one model's if they are named alike, if the first gives the second, or if alone."""
    scores = [each for each in outputs if _is_score(each)]
    left = [each for each in outputs if not _is_score(each)]
    is_one_model = len(scores) == len(left) == 1
    models = []
    for score in scores:
        models.append({"name": score.columns[-1].name, score.field: score.names})
        namesakes = (each for each in left if each.owner == score.owner)
        cuts = (each for each in left if is_one_model or score.decides(each.columns[0]))
        if own := next(chain(namesakes, cuts), None):
            models[-1][own.field] = own.names
            left.remove(own)
    return models + [{"name": each.columns[-1].name, each.field: each.names} for each in left]


def propose(profiles: Sequence[Profile], chosen: str | None = None) -> Guess:
    """With a `chosen` task, only its columns."""
    columns = [each for each in profiles if each.kind != "other"]
    with np.errstate(all="ignore"):
        shortlist = shortlisted(columns)
        readings = [
            reading
            for task in ([TASKS[chosen]] if chosen else TASKS.values())
            for layout in task.layouts
            for reading in _readings(task.name, layout, columns, shortlist)
            if reading.points > 0
        ]
        if not readings:
            return Guess(chosen or "statistics", unsure={} if chosen else {"x": []})
        # Features that agree with each other are beside the point in a table that names its predictions.
        if any(each.is_named for reading in readings for each in reading.outputs):
            readings = [
                each
                for each in readings
                if each.name_points >= 2 or not each.outputs or any(out.is_named for out in each.outputs)
            ]
        best = max(readings, key=lambda reading: reading.points)
        rivals = [each.guess for each in readings if each is not best and each.points > best.points - MARGIN]
        return _without_disputes(best.guess, rivals)


def _without_disputes(guess: Guess, rivals: Sequence[Guess]) -> Guess:
    tasks = list(dict.fromkeys(each.task for each in (guess, *rivals)))
    if len(tasks) > 1:
        guess.unsure = {"task": tasks, **guess.unsure}
    for name in [*guess.request, *guess.unsure.keys() - {"task"}]:
        own = guess.unsure.get(name, [guess.request.get(name)])
        others = [
            value
            for each in rivals
            for value in ([each.request[name]] if name in each.request else each.unsure.get(name, []))
        ]
        if any(value not in own for value in others):
            guess.choose(name, [*own, *others], is_sure=False)
    reading = guess.reading
    assert reading
    fields = {each.field for each in reading.outputs}
    if reading.layout.truth.field in guess.unsure and not any(each.is_named for each in reading.outputs):
        # Only the truth tells which of the columns with no telling name are predictions.
        for name in fields & guess.request.keys():
            guess.choose(name, [each.names for each in reading.outputs if each.field == name], is_sure=False)
    if fields & guess.unsure.keys():
        guess.models = []
    return guess


def _readings(
    task: str, layout: Layout, columns: Sequence[Profile], shortlist: Sequence[Profile]
) -> Iterator[Interpretation]:
    if layout.beside and not any(each.says(layout.beside) for each in columns):
        return
    keys = {key.field: _columns_for(key, layout, columns) for key in layout.keys}
    if not all(keys[key.field] or key.is_optional for key in layout.keys):
        return
    given = layout.truth
    if given.is_several and len(_alike(given, columns)) < 2:
        return
    truths = [
        each
        for each in shortlist
        if each.holds(given.holds) and (each.n_distinct > 1 or each.truth_points or not layout.outputs)
    ]
    if layout.outputs:
        made = frozenset().union(*(each.names for each in layout.outputs))
        truths = [each for each in truths if not (each.is_output or each.says(SIDE_RESULT | made))]
        truths = [each for each in truths if each.truth_points or not each.says(MODEL_NAMES | layout.stacked_by)]
    if given.is_optional and columns:
        truths.insert(0, Profile("", "other", np.full(len(columns[0].sample), np.nan)))
    for truth in truths:
        others = {name: [each for each in found if each is not truth] for name, found in keys.items()}
        is_complete = all(others[key.field] or key.is_optional for key in layout.keys)
        if is_complete and (truth.says(given.names) or not given.needs_name):
            yield Interpretation(task, layout, truth, others, columns, shortlist)


def _alike(given: Given, columns: Sequence[Profile]) -> list[Profile]:
    return [each for each in columns if each.says(given.names) and each.holds(given.holds)]


def _columns_for(key: Given, layout: Layout, columns: Sequence[Profile]) -> list[Profile]:
    free = [each for each in columns if not (layout.outputs and each.is_output) and not each.says(layout.beside)]
    if key.holds == "coordinates":
        vectors = [each for each in free if each.sample.ndim == 2]
        return vectors[:1] or [each for each in free if each.holds(key.holds) and not each.may_order_rows]
    is_exact = key.holds != "flags"
    named = [
        each
        for each in free
        if not key.names or (each.says_only(key.names, key.fillers) if is_exact else each.says(key.names))
    ]
    return [each for each in named if each.holds(key.holds)]


def shortlisted(columns: Sequence[Profile]) -> list[Profile]:
    """In a wide table: the columns with telling names, and those that go most closely with a model's output."""
    columns = [each for each in columns if not each.is_identifier]
    if len(columns) <= SHORTLIST:
        return columns
    outputs = sorted((each for each in columns if each.is_output), key=lambda column: not column.labels)
    truths = sorted((each for each in columns if each.truth_points), key=lambda column: -column.truth_points)
    # Tools put their results at either end of a table.
    chosen = {*outputs[: SHORTLIST // 2], *truths[: SHORTLIST // 8], *columns[:3], *columns[-3:]}
    half = CORRELATED_COLUMNS // 2
    if flat := [each for each in dict.fromkeys([*columns[:half], *columns[-half:]]) if each.sample.ndim == 1]:
        values = np.array([column.sample[:: len(column.sample) // CORRELATED_ROWS | 1] for column in flat])
        values = np.nan_to_num(values - np.nansum(values, axis=1, keepdims=True) / (values == values).sum(1)[:, None])
        values = np.nan_to_num(values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.float32)
        against = np.flatnonzero([bool(each.is_output or each.truth_points or not outputs) for each in flat])
        closeness = np.abs(values @ values[against].T)
        closeness[against, np.arange(len(against))] = 0
        ranked = (flat[place] for place in np.argsort(-closeness.max(axis=1, initial=0), kind="stable"))
        chosen.update([column for column in ranked if not column.is_output][: SHORTLIST // 2])
    return [column for column in columns if column in chosen]
