"""Finds clusters: a column named so, or predictions that match the classes only under other names."""

import numpy as np

from scoreline.core.engine.profiles import Profile, complete
from scoreline.core.engine.recognition import EVIDENT, LIKELY, NAMED, POSSIBLE, Candidates, Guess, likeliest_truths
from scoreline.core.names import vocabulary

CLUSTER = vocabulary("cluster clusters kmeans means dbscan hdbscan gmm agglomerative leiden louvain community")
MOST_CLASSES = 20
MATCHING = 0.4
SEPARATED = 0.5


def recognise(table: Candidates) -> Guess | None:
    discrete = [column for column in table.shortlist if column.is_discrete and column.n_distinct > 1]
    named = [column for column in discrete if column.says(CLUSTER)]
    clusters = named or [each for each in discrete if _may_be_clusters(each)]
    if not clusters:
        return None
    possible = [each for each in discrete if each not in clusters and not each.is_output and not _is_measure(each)]
    related = [column for column in possible if _match(column, clusters[0]) > MATCHING]
    truths = likeliest_truths(related or [column for column in possible if column.truth_clue], related, [])
    features = _features(table, [*clusters, *truths])
    has_other_outputs = any(column.is_output for column in table.shortlist if column not in clusters)
    if named:
        fit = POSSIBLE if has_other_outputs else LIKELY + NAMED
    elif has_other_outputs or any(_agrees(column, clusters[0]) for column in possible):
        return None
    elif related:
        # Classes that a tool has numbered look the same, so only numbers that are mixed up tell clusters for sure.
        fit = EVIDENT if all(each.kind == "integer" and each.n_distinct > 2 for each in truths) else LIKELY
    elif not truths and any(_separation(column, clusters[0]) > SEPARATED for column in features):
        fit = POSSIBLE + NAMED
    else:
        return None
    guess = Guess(fit)
    guess.add_models([{"name": column.name, "y_pred": column.name} for column in clusters])
    if truths:
        guess.choose("y_true", truths)
    if features:
        guess.request["features"] = features[0].name if len(features) == 1 else [each.name for each in features]
    elif not truths:
        guess.unsure["y_true"] = [column.name for column in possible]
    return guess


def _features(table: Candidates, taken: list[Profile]) -> list[Profile]:
    free = [column for column in table.columns if column not in taken and not column.is_output]
    vectors = [column for column in free if column.sample.ndim == 2]
    return vectors[:1] or [column for column in free if _is_measure(column) and not column.says(CLUSTER)]


def _may_be_clusters(column: Profile) -> bool:
    return (column.is_output or column.says({"segment"})) and column.kind == "integer" and not _is_measure(column)


def _is_measure(column: Profile) -> bool:
    return column.is_amount and (
        column.kind == "number" or (column.n_distinct > MOST_CLASSES and not column.truth_clue)
    )


def _match(classes: Profile, clusters: Profile) -> float:
    """The share of the errors of guessing the commonest class that knowing the cluster saves, beyond luck."""
    one, other = (codes.astype(np.intp) for codes in complete(classes.codes, clusters.codes))
    cells, counts = np.unique(other * len(classes.labels) + one, return_counts=True)
    commonest = np.zeros(len(clusters.labels))
    np.maximum.at(commonest, cells // len(classes.labels), counts)
    base = np.bincount(one, minlength=1).max()
    return float((commonest.sum() - np.count_nonzero(commonest) + 1 - base) / max(len(one) - base, 1))


def _agrees(classes: Profile, predicted: Profile) -> bool:
    """Whether the predictions are the classes themselves about as often as any renaming would make them."""
    one, other = complete(classes.codes, predicted.codes_in(classes.labels))
    if not len(one) or (other < 0).mean() > 0.5:
        return False
    base = np.bincount(one.astype(np.intp)).max() / len(one)
    match = _match(classes, predicted)
    return match <= MATCHING or bool(np.mean(one == other) > base + (1 - base) * match - 0.2)


def _separation(feature: Profile, clusters: Profile) -> float:
    """The greatest share of a coordinate's variance that lies between the clusters."""
    codes, values = complete(clusters.codes, feature.sample)
    if not len(codes):
        return 0.0
    values = values.reshape(len(values), -1) - values.mean(axis=0)
    between = sum(values[codes == code].sum(axis=0) ** 2 / (codes == code).sum() for code in np.unique(codes))
    return float(np.nan_to_num(between / (values**2).sum(axis=0)).max())
