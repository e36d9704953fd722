"""How much the clusters tell about the classes."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.tasks.clustering.metrics.chance import expected_information
from scoreline.core.tasks.clustering.summaries.contingency import Contingency, Margin

family = Family("clustering", columns=("y_true", "y_pred"), better="higher", bounds=(0, 1))

Beta: TypeAlias = Annotated[float, Ge(0), "How many times as much completeness counts as homogeneity."]
AverageMethod: TypeAlias = Annotated[
    Literal["arithmetic", "geometric", "min", "max"], "How to average the entropies of the classes and the clusters."
]


@family.metric(bounds=(0, None))
def mutual_info(table: Contingency) -> Floats:
    """The information that classes and clusters share, in nats: Σ p(i, j) log(p(i, j) / (p(i) p(j)))."""
    return table.information


@family.metric(aliases={"nmi": {}})
def normalized_mutual_info(table: Contingency, *, average_method: AverageMethod = "arithmetic") -> Floats:
    """Mutual information divided by the average of the two entropies. It is not adjusted for chance."""
    share = np.where(table.information > 0, table.information / _average_entropy(table, average_method), 0.0)
    return np.where(table.matches, 1.0, np.minimum(share, 1))


@family.metric(
    bounds=(None, 1),
    weighted=False,
    batched=False,
    aliases={"ami": {}},
    undefined="average_method is min and every row is alone in its class, or in its cluster",
)
def adjusted_mutual_info(table: Contingency, *, average_method: AverageMethod = "arithmetic") -> float:
    """Mutual information beyond chance: (MI - E[MI]) / (average entropy - E[MI]).

    E[MI] is the mean over random clusters of the same sizes.
    """
    classes, clusters = table.classes.totals, table.clusters.totals
    if table.matches:
        return 1.0
    if np.count_nonzero(classes) == 1 or np.count_nonzero(clusters) == 1:
        return 0.0
    if classes.max() == 1 or clusters.max() == 1:
        # Every random clustering then has the same information, which is the smaller entropy.
        return np.nan if average_method == "min" else 0.0
    expected = expected_information(classes, clusters)
    return float(np.minimum((table.information - expected) / (_average_entropy(table, average_method) - expected), 1))


@family.metric()
def homogeneity(table: Contingency) -> Floats:
    """How far each cluster holds only one class: 1 - H(class | cluster) / H(class), and 1 for a single class."""
    return _explained(table, table.classes, table.clusters)


@family.metric()
def completeness(table: Contingency) -> Floats:
    """How far each class stays in one cluster: 1 - H(cluster | class) / H(cluster), and 1 for a single cluster."""
    return _explained(table, table.clusters, table.classes)


@family.metric(undefined="beta and completeness are 0")
def v_measure(table: Contingency, *, beta: Beta = 1.0) -> Floats:
    """The weighted harmonic mean of homogeneity h and completeness c: (1 + beta) h c / (beta h + c)."""
    pure, whole = homogeneity(table), completeness(table)
    return np.where(pure + whole == 0, 0.0, np.minimum((1 + beta) * pure * whole / (beta * pure + whole), 1))


@family.metric(better=None, bounds=(None, None), undefined="beta and completeness are 0")
def homogeneity_completeness_v_measure(table: Contingency, *, beta: Beta = 1.0) -> Outcome:
    """All three at once: homogeneity, completeness, v_measure."""
    scores = {
        "homogeneity": homogeneity(table),
        "completeness": completeness(table),
        "v_measure": v_measure(table, beta=beta),
    }
    return Outcome(table={name: np.atleast_1d(score) for name, score in scores.items()})


def _explained(table: Contingency, unknown: Margin, known: Margin) -> Floats:
    return np.where(known.entropy_within == 0, 1.0, table.information / unknown.entropy)


def _average_entropy(table: Contingency, method: str) -> Floats:
    both = np.array([table.classes.entropy, table.clusters.entropy])
    if method == "geometric":
        return np.asarray(np.sqrt(both).prod(axis=0))
    return np.asarray(both.mean(axis=0) if method == "arithmetic" else np.sort(both, axis=0)[int(method == "max")])
