import pytest

from tests.asking import ask, assert_matches
from tests.classification.cases import make_case
from tests.classification.oracles import ORACLES


@pytest.mark.filterwarnings("ignore:::sklearn")
@pytest.mark.parametrize("name", ORACLES)
def test_agrees_with_its_oracle(name):
    oracle, compared = ORACLES[name], 0
    for kind in oracle.kinds:
        for seed in range(18 if kind == "binary" else 6):
            case = make_case(kind, seed)
            scores = getattr(case, oracle.scores)
            for options in oracle.options:
                if (want := oracle.answer(case, scores, **options)) is not None:
                    assert_matches(ask(name, **case.body(scores), **options), want, f"{kind} {seed} {options}")
                    compared += 1
    assert compared >= 6
