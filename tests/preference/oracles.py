"""An independent answer for each metric of battles."""

import choix
import numpy as np
import pandas as pd

FIRST_GETS = {"model_a": 1, "model_b": 0, "tie": 0.5}


def both_ways(battles):
    won = [FIRST_GETS[winner] for winner in battles["winner"]]
    a, b = list(battles["model_a"]), list(battles["model_b"])
    table = pd.DataFrame({"model": a + b, "rival": b + a, "won": won + [1 - each for each in won]})
    return table[table.model != table.rival]


def bradley_terry(battles):
    wins = both_ways(battles).pivot_table("won", "model", "rival", "sum", fill_value=0)
    logits = choix.ilsr_pairwise_dense(wins.to_numpy(float), tol=1e-13, max_iter=10_000)
    return {"labels": list(wins.index), "values": 1000 + 400 * (logits - logits.mean()) / np.log(10)}


ORACLES = {
    "bradley_terry": bradley_terry,
    "win_rate": lambda battles: {"values": both_ways(battles).groupby("model").won.mean().to_numpy()},
    "win_matrix": lambda battles: {"matrix": both_ways(battles).pivot_table("won", "model", "rival").to_numpy()},
}
