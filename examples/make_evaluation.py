"""Write a made-up evaluation of four language models: a judge's log, battles between them, and three raters' grades."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).with_name("evaluation")
PROMPTS = 400
PASS_RATES = {"ash": 0.75, "elm": 0.66, "oak": 0.55, "yew": 0.45}
FLATTERED = "oak"


def log(rng):
    for model, rate in PASS_RATES.items():
        is_right = rng.random(PROMPTS) < rate
        is_misjudged = rng.random(PROMPTS) < np.where(is_right, 0.02, 0.65 if model == FLATTERED else 0.08)
        for prompt, (truth, judge) in enumerate(
            zip(is_right.tolist(), (is_right ^ is_misjudged).tolist(), strict=True)
        ):
            scores = {"judge": int(judge), "faithfulness": round(rng.beta(2 + 4 * truth, 2), 2)}
            yield {"model": model, "prompt": prompt, "scores": scores} | ({} if prompt % 4 else {"trusted": int(truth)})


def battles(rng, rows=900):
    names, rates = np.array(list(PASS_RATES)), np.array(list(PASS_RATES.values()))
    first = rng.integers(0, 4, rows)
    second = (first + rng.integers(1, 4, rows)) % 4
    lead = rng.logistic(5 * (rates[first] - rates[second]) + 0.35)
    winner = np.where(abs(lead) < 0.3, "tie", np.where(lead > 0, "model_a", "model_b"))
    return {"voter": rng.integers(0, 150, rows), "model_a": names[first], "model_b": names[second], "winner": winner}


def grades(rng, items=80):
    seen = (rng.normal(3.3, 1, (items, 1)) + rng.normal([0, 0.3, -0.2], 0.5, (items, 3))).round().clip(1, 5)
    table = pd.DataFrame(seen.astype(int)).rename_axis(index="item", columns="rater").stack().rename("rating")
    return table[rng.random(len(table)) < 0.9].reset_index()


def main():
    rng = np.random.default_rng(0)
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "log.jsonl").write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in log(rng)))
    pd.DataFrame(battles(rng)).to_csv(FOLDER / "battles.csv", index=False)
    grades(rng).to_csv(FOLDER / "grades.csv", index=False)


if __name__ == "__main__":
    main()
