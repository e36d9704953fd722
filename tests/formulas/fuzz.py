"""Seeded texts, sound and damaged, through a formula and `derive`. It runs in a process of its own, under caps."""

import random
import resource
import sys

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.errors import Invalid
from scoreline.core.expressions import Aggregate, as_numbers, computed, degree, names_of, parse

LEAVES = ["a", "b", "`c d`", "2", "0", "0.5", "9e99", "'x'", "True"]
FORMS = ["-{}", "({} + {})", "{} * {}", "({} / {})", "{} ** {}", "({} == {})", "(0 < {} <= {})", "(not {})"]
FORMS += ["({} or {} and {})", "abs({})", "log({})", "sqrt({})", "max({}, {}, {})", "where({}, {}, {})"]
JUNK = [*"()[]{}`'\"\\#.,:;=*@~%\n\t\0\f é\ud800", "lambda: ", " if a else ", " for a in b", "f'", "1j", "None"]
JUNK += ["__import__('os')", "(" * 300, "-" * 900, "9" * 400, "**9" * 300, " or a" * 190, "<a" * 400, "not " * 240]
COLUMNS = {"a": Column(np.array([1.0, -2, 0])), "b": Column(np.array([0, 1, 0]), ["x", "y"])}


def grown(generator, depth, leaf):
    if depth == 0 or generator.random() < 0.2:
        return leaf()
    form = generator.choice(FORMS)
    return form.format(*(grown(generator, depth - 1, leaf) for _ in range(form.count("{}"))))


def text_of(generator, in_rows):
    def term():
        return grown(generator, 3, lambda: generator.choice(LEAVES))

    text = term() if in_rows else grown(generator, 2, lambda: f"{generator.choice(['mean', 'sum'])}({term()})")
    for _ in range(generator.choice([0, 1, 1, 3])):
        place = generator.randrange(len(text) + 1)
        text = text[:place] + generator.choice(JUNK) + text[place + generator.randrange(3) :]
    return text


def leaf_of(leaf):
    if isinstance(leaf, Aggregate):
        return Column(np.asarray(as_numbers(computed(leaf.term, leaf_of, "formula"), leaf.term, "formula").sum()))
    return COLUMNS.get(leaf.name, COLUMNS["a"])


@np.errstate(all="ignore")
def run(trials):
    """How many were computed. All others must be refused."""
    generator = random.Random(0)
    answered = 0
    for trial in range(trials):
        text = text_of(generator, trial % 2)
        try:
            tree = parse(text, "formula", in_rows=trial % 2)
            hash((tree, degree(tree), *names_of(tree)))
            computed(tree, leaf_of, "formula")
            answered += 1
        except Invalid as refusal:
            refusal.detail.encode()
    return answered


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
    print(run(int(sys.argv[1])))
