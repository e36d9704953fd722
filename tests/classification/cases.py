"""Seeded classification data with ties, weights, text labels and negative scores."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Case:
    """`truth` and `predicted` hold class numbers; `names` spells them in requests."""

    kind: str
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    decisions: np.ndarray
    weight: np.ndarray | None
    names: list

    @property
    def classes(self):
        return list(range(len(self.names)))

    @property
    def weights(self):
        return np.ones(len(self.truth)) if self.weight is None else self.weight

    def indicator(self, labels):
        return labels.astype(bool) if self.kind == "multilabel" else labels[:, None] == np.array(self.classes)

    def body(self, scores):
        if self.kind == "multilabel":
            return {"y_true": self.truth, "y_pred": self.predicted, "y_score": scores, "sample_weight": self.weight}
        spelled = {"y_true": [self.names[c] for c in self.truth], "y_pred": [self.names[c] for c in self.predicted]}
        side = {"pos_label": self.names[1]} if self.kind == "binary" else {}
        return {**spelled, "y_score": scores, "labels": self.names, "sample_weight": self.weight, **side}


def make_case(kind, seed):
    """Every class is true, predicted right and predicted wrong at least once, so no rate is 0/0."""
    rng = np.random.default_rng(seed)
    size = 2 if kind == "binary" else int(rng.choice([3, 4, 11]))
    n = 2 * size + int(rng.integers(3, 50))
    every = np.arange(size)
    if kind == "multilabel":
        truth, predicted = rng.integers(0, 2, (2, n, size))
        truth[:4], predicted[:4] = (np.array(rows)[:, None] ^ (every % 2) for rows in ([0, 0, 1, 1], [0, 1, 0, 1]))
        for matrix in (truth, predicted):
            matrix[4:, 0], matrix[4:, 1] = 1 - matrix[4:, 2], matrix[4:, 2] | matrix[4:, 1]
    else:
        truth, predicted = rng.integers(0, size, (2, n))
        truth[: 2 * size], predicted[: 2 * size] = np.tile(every, 2), np.r_[every, np.roll(every, 1)]
    signal = truth if kind == "multilabel" else truth[:, None] == every
    decisions = (rng.normal(size=(n, size)) + signal).round(int(rng.choice([0, 1, 12])))
    probabilities = np.exp(decisions) / np.exp(decisions).sum(axis=1, keepdims=True)
    if kind == "binary":
        decisions, probabilities = decisions[:, 1], probabilities[:, 1].round(int(rng.choice([1, 2, 12])))
    weight = [None, rng.integers(1, 5, n).astype(float), rng.random(n) + 0.01][seed % 3]
    names = [list(range(size)), [f"c{c}" for c in rng.permutation(size)], (rng.permutation(size) * 7 - 9).tolist()]
    return Case(kind, truth, predicted, probabilities, decisions, weight, names[seed // 3 % 3])
