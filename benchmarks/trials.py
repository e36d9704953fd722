"""What the simulations share: many samples answered by few requests, and the page that their tables go to."""

import json
import re
import sys
import zlib
from pathlib import Path

import numpy as np

from scoreline.readers.upload import Upload
from scoreline.service.steps import prepare
from scoreline.service.verbs import VERBS

DOCS = Path(__file__).parents[1] / "docs" / "evidence"
ROWS_A_REQUEST = 100_000
POPULATION_ROWS = 300_000
"""True values are taken from this many rows, which leaves them a thirtieth of the error of a sample of 300."""


def generator_for(*words):
    return np.random.default_rng(zlib.crc32(" ".join(map(str, words)).encode()))


def ask(verb, task, fields):
    return json.loads(prepare(VERBS[verb], VERBS[verb].find(task), Upload(fields=fields)).reply().content)


def replies(verb, task, draw, rows, trials, **fields):
    """A reply for each of `trials` samples. A group is scored as if it were sent alone, so samples go as groups."""
    step = max(ROWS_A_REQUEST // rows, 1)
    for start in range(0, trials, step):
        samples = [draw() for _ in range(min(step, trials - start))]
        if all(_is_table(sample, rows) for sample in samples):
            trial = {"trial": np.arange(len(samples)).repeat(rows)}
            yield from ask(verb, task, {**_joined(samples), **fields, "group_by": trial})["groups"]
        else:
            yield from (ask(verb, task, sample | fields) for sample in samples)


def _is_table(sample, rows):
    """Whether it is columns of one length and options, which stay as they are when samples are joined."""
    return all(
        all(_is_table(model, rows) for model in value)
        if name == "models"
        else len(value) == rows and not name.endswith("_id")
        if isinstance(value, np.ndarray)
        else not isinstance(value, dict)
        for name, value in sample.items()
    )


def _joined(samples):
    joined = dict(samples[0])
    for name, value in joined.items():
        each = [sample[name] for sample in samples]
        if name == "models":
            joined[name] = [_joined(model) for model in zip(*each, strict=True)]
        elif isinstance(value, np.ndarray):
            joined[name] = np.concatenate(each)
    return joined


def exit_unless_known(fault, failures, known):
    """Names every failure, and exits with 1 if one is new."""
    if listed := [each for each in failures if each in known]:
        print(f"{fault}, as known: {', '.join(listed)}", file=sys.stderr)
    if new := [each for each in failures if each not in known]:
        sys.exit(f"{fault}: {', '.join(new)}")


def table(headings, rows, left=1):
    """Markdown, with all but the first `left` columns to the right."""
    rule = ["---"] * left + ["---:"] * (len(headings) - left)
    return "\n".join(f"| {' | '.join(line)} |" for line in (headings, rule, *rows))


def write_section(page, heading, text):
    """Replaces the section of that heading, or adds it, so that a part can be measured again by itself."""
    path, section = DOCS / page, f"## {heading}\n\n{text}\n\n"
    pattern = re.compile(rf"^## {re.escape(heading)}\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)
    whole, found = pattern.subn(lambda _: section, path.read_text(encoding="utf-8"))
    path.write_text((whole if found else f"{whole.rstrip()}\n\n{section}").rstrip() + "\n", encoding="utf-8")
