import numpy as np

from tests.asking import ask


def test_macro_precision_is_covered_when_some_classes_are_never_predicted():
    """Classes 2 to 7 are always taken for class 0, so the true value is (0.4 / 0.6 + 1) / 8."""
    shares, predicted = [0.4, 0.4, *[0.2 / 6] * 6], [0, 1, 0, 0, 0, 0, 0, 0]
    generator, covered = np.random.default_rng(0), 0
    for _ in range(100):
        count = generator.multinomial(300, shares)
        ends = ask("precision", y_true=list(range(8)), y_pred=predicted, count=count, interval=True)["interval"]
        covered += ends["low"] <= (0.4 / 0.6 + 1) / 8 <= ends["high"]
    assert covered >= 92
