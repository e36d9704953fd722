"""Drift distances from SciPy, or written out with pandas."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import jensenshannon


def shares(x, reference, ends=()):
    x, reference = pd.Series(x), pd.Series(reference)
    if pd.api.types.is_numeric_dtype(reference):
        edges = sorted([-np.inf, *np.nanquantile(reference, np.arange(1, 10) / 10), *ends, np.inf])
        x, reference = (pd.cut(side, edges, right=False, labels=False).fillna(-1) for side in (x, reference))
    counted = [side.fillna("(missing)").value_counts(normalize=True) for side in (x, reference)]
    return pd.concat(counted, axis=1).fillna(0).to_numpy().T


def psi(x, reference):
    p, q = (np.where(side > 0, side, 1e-4) for side in shares(x, reference))
    return (
        stats.entropy(p, q) * p.sum() + stats.entropy(q, p) * q.sum() + (p.sum() - q.sum()) * np.log(p.sum() / q.sum())
    )


def present(values):
    return pd.Series(values).dropna().to_numpy(float)


def report_distance(x, reference):
    """Numbers have one more bin beyond each end of the reference."""
    return jensenshannon(*shares(x, reference, [np.min(reference), np.nextafter(np.max(reference), np.inf)]), base=2)


DISTANCES = {
    "population_stability_index": psi,
    "jensen_shannon_distance": lambda x, reference: jensenshannon(*shares(x, reference), base=2),
    "total_variation_distance": lambda x, reference: np.abs(np.subtract(*shares(x, reference))).sum() / 2,
    "ks_distance": lambda x, reference: stats.ks_2samp(present(x), present(reference), method="asymp").statistic,
    "wasserstein_distance": lambda x, reference: stats.wasserstein_distance(present(x), present(reference)),
}
ORACLES = {**DISTANCES, "drift_report": report_distance}
