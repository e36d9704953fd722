# `make generated` writes this from the requests' schemas.
# ruff: noqa
# fmt: off
from typing import Any, TypedDict, Unpack, overload
from scoreline.core.own_metrics import PythonMetric
from scoreline.scorers import scorer

from scoreline.schemas.check import CheckReply
from scoreline.schemas.comparison import CompareReply
from scoreline.schemas.replies import EvaluateReply
from scoreline.schemas.replies import MetricReply
from scoreline.schemas.report import ReportReply
from scoreline.schemas.search import SearchReply
from scoreline.schemas.search import WorstReply
from scoreline.schemas.tables import TableDescription
from scoreline.writers.formats import File

__all__ = ['metric', 'evaluate', 'compare', 'check', 'search', 'worst', 'report', 'plot', 'columns', 'Metric', 'scorer']

Metric = PythonMetric

class _Shared(TypedDict, total=False):
    sample_weight: Any
    count: Any
    unit: Any
    time: Any
    missing: str
    y_true: Any
    y_pred: Any
    y_score: Any
    labels: Any
    pos_label: None | int | str
    threshold: None | float
    tag_separator: None | str
    ignore_label: None | int | str
    interval: Any
    baseline: Any
    permutation_test: Any
    date_order: None | str
    source: Any
    truth_source: None | str
    where: Any
    truth: Any
    on: Any
    derive: Any
    independent: bool
    pool: bool
    y_lower: Any
    y_upper: Any
    y_train: Any
    series_id: Any
    history: Any
    season: None | int
    cutoff: Any
    quantile_by: Any
    sample_by: Any
    pair_by: Any
    x: Any
    y: Any
    gold: Any
    gold_probability: Any
    average_by: Any
    duration: Any
    event: Any
    censoring_ties: None | str
    times: Any
    sheet: Any
    second_sheet: Any
    header: Any
    decimal: Any
    totals: Any
    records_at: Any
    rows: Any

class _Metric(_Shared, total=False):
    estimate: Any
    reference_where: Any
    reference: Any
    normalize: None | bool | str
    adjusted: bool
    weights: None | str
    replace_undefined_by: Any
    average: None | str
    zero_division: int | str
    beta: float
    pre_test_probability: None | float
    result: str
    samplewise: bool
    target_names: Any
    max_fpr: None | float
    multi_class: str
    curve: bool
    max_points: int
    interpolation: str
    scale_by_half: bool | str
    k: None | int
    n_bins: int
    strategy: str
    bins: Any
    span: float
    drop_intermediate: bool
    thresholds: Any
    metric: str
    metric_params: Any
    maximize: None | str
    at_least: Any
    cost_fp: None | float
    cost_fn: None | float
    costs: Any
    multioutput: Any
    epsilon: None | float
    alpha: None | float
    delta: float
    power: float
    force_finite: bool
    n_features: int
    quantiles: Any
    fair: bool
    point_forecast: bool
    features: Any
    a: Any
    b: Any
    eps: None | float
    average_method: str
    sample_size: None | int
    random_state: int
    similarity: str
    query_id: Any
    item_id: Any
    qrels: Any
    run: Any
    user_factors: Any
    item_factors: Any
    item_biases: Any
    exclude: Any
    log_base: float
    gain: str
    ignore_ties: bool
    ties: None | str
    min_relevance: None | float
    no_relevant: None | str
    per_query: bool
    truncate: bool
    catalog_size: None | int
    q: Any
    ddof: int
    center: str
    with_mean: bool
    bias: bool
    kind: str
    range: Any
    horizon: None | float
    reference_by: Any
    min_distance: float
    model_a: Any
    model_b: Any
    winner: Any
    ratings: Any
    rater_by: Any
    scale: None | str
    form: str

@overload
def metric(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Metric]) -> MetricReply: ...
@overload
def metric(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Metric]) -> File: ...

class _Evaluate(_Shared, total=False):
    variables: Any
    metrics: Any
    group_by: Any
    buckets: Any
    time_zone: None | str
    versus: Any
    estimate: Any
    reference_where: Any
    reference: Any
    quantiles: Any
    features: Any
    a: Any
    b: Any
    query_id: Any
    item_id: Any
    qrels: Any
    run: Any
    user_factors: Any
    item_factors: Any
    item_biases: Any
    exclude: Any
    k: None | int
    ties: None | str
    min_relevance: None | float
    no_relevant: None | str
    horizon: None | float
    reference_by: Any
    model_a: Any
    model_b: Any
    winner: Any
    ratings: Any
    rater_by: Any

@overload
def evaluate(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Evaluate]) -> EvaluateReply: ...
@overload
def evaluate(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Evaluate]) -> File: ...

class _Compare(_Shared, total=False):
    variables: Any
    metrics: Any
    group_by: Any
    buckets: Any
    time_zone: None | str
    versus: Any
    model_by: Any
    level: None | float
    permutations: None | int
    seed: None | int
    folds: None | int
    models: Any
    quantiles: Any
    features: Any
    a: Any
    b: Any
    query_id: Any
    item_id: Any
    qrels: Any
    run: Any
    user_factors: Any
    item_factors: Any
    item_biases: Any
    exclude: Any
    k: None | int
    ties: None | str
    min_relevance: None | float
    no_relevant: None | str
    better: str
    repeats: None | int
    horizon: None | float
    ratings: Any
    rater_by: Any

@overload
def compare(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Compare]) -> CompareReply: ...
@overload
def compare(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Compare]) -> File: ...

class _Check(_Shared, total=False):
    variables: Any
    metrics: Any
    group_by: Any
    buckets: Any
    time_zone: None | str
    versus: Any
    model_by: Any
    level: None | float
    permutations: None | int
    seed: None | int
    folds: None | int
    rules: Any
    estimate: Any
    reference_where: Any
    reference: Any
    models: Any
    quantiles: Any
    features: Any
    a: Any
    b: Any
    query_id: Any
    item_id: Any
    qrels: Any
    run: Any
    user_factors: Any
    item_factors: Any
    item_biases: Any
    exclude: Any
    k: None | int
    ties: None | str
    min_relevance: None | float
    no_relevant: None | str
    better: str
    repeats: None | int
    horizon: None | float
    reference_by: Any
    model_a: Any
    model_b: Any
    winner: Any
    ratings: Any
    rater_by: Any

@overload
def check(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Check]) -> CheckReply: ...
@overload
def check(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Check]) -> File: ...

class _Search(_Shared, total=False):
    variables: Any
    metric: Any
    better: None | str
    over: Any
    depth: int
    min_rows: int
    top: int
    quantiles: Any
    query_id: Any
    item_id: Any
    qrels: Any
    run: Any
    user_factors: Any
    item_factors: Any
    item_biases: Any
    exclude: Any
    k: None | int
    ties: None | str
    min_relevance: None | float
    no_relevant: None | str
    horizon: None | float

@overload
def search(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Search]) -> SearchReply: ...
@overload
def search(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Search]) -> File: ...

class _Worst(_Shared, total=False):
    variables: Any
    metric: Any
    better: None | str
    model_by: Any
    show: Any
    top: int
    models: Any
    quantiles: Any
    query_id: Any
    item_id: Any
    qrels: Any
    run: Any
    user_factors: Any
    item_factors: Any
    item_biases: Any
    exclude: Any
    k: None | int
    ties: None | str
    min_relevance: None | float
    no_relevant: None | str
    horizon: None | float

@overload
def worst(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Worst]) -> WorstReply: ...
@overload
def worst(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Worst]) -> File: ...

class _Report(_Shared, total=False):
    variables: Any
    metrics: Any
    group_by: Any
    buckets: Any
    time_zone: None | str
    versus: Any
    model_by: Any
    level: None | float
    permutations: None | int
    seed: None | int
    folds: None | int
    models: Any
    title: None | str
    judged_by: None | str
    over: Any
    worst: None | int
    reference: Any
    quantiles: Any
    features: Any
    a: Any
    b: Any
    query_id: Any
    item_id: Any
    qrels: Any
    run: Any
    user_factors: Any
    item_factors: Any
    item_biases: Any
    exclude: Any
    k: None | int
    ties: None | str
    min_relevance: None | float
    no_relevant: None | str
    better: str
    repeats: None | int
    horizon: None | float
    reference_where: Any
    reference_by: Any
    model_a: Any
    model_b: Any
    winner: Any
    ratings: Any
    rater_by: Any

@overload
def report(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Report]) -> ReportReply: ...
@overload
def report(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Report]) -> File: ...

class _Plot(_Shared, total=False):
    group_by: Any
    buckets: Any
    time_zone: None | str
    model_by: Any
    title: None | str
    theme: str
    width: None | int
    height: None | int
    wrap: None | int
    zoom: float
    models: Any
    metric: Any
    variables: Any
    estimate: Any
    reference_where: Any
    reference: Any
    normalize: None | bool | str
    max_fpr: None | float
    average: None | str
    multi_class: str
    curve: bool
    max_points: int
    interpolation: str
    n_bins: int
    strategy: str
    bins: Any
    span: float
    drop_intermediate: bool
    thresholds: Any
    metric_params: Any
    range: Any
    reference_by: Any
    min_distance: float
    alpha: float
    model_a: Any
    model_b: Any
    winner: Any

@overload
def plot(name: str, /, data: Any = None, *, format: None = None, **fields: Unpack[_Plot]) -> File: ...
@overload
def plot(name: str, /, data: Any = None, *, format: str, **fields: Unpack[_Plot]) -> File: ...

class _Columns(TypedDict, total=False):
    sheet: Any
    second_sheet: Any
    header: Any
    decimal: Any
    totals: Any
    records_at: Any
    rows: Any

@overload
def columns(data: Any = None, *, format: None = None, **fields: Unpack[_Columns]) -> TableDescription: ...
@overload
def columns(data: Any = None, *, format: str, **fields: Unpack[_Columns]) -> File: ...
