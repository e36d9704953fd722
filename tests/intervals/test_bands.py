import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from benchmarks.coverage import bands
from tests.asking import ask, ask_many, assert_matches, codes
from tests.catalogue.shapes import ROWS, named_shapes, taken
from tests.datasets.support import SMALL, assert_same, one, scatter

SHAPES = named_shapes("classification", 0)
CURVES = [
    ("roc_curve", {}, "tpr"),
    ("roc_auc", {"curve": True}, "tpr"),
    ("precision_recall_curve", {}, "precision"),
    ("calibration_curve", {"strategy": "quantile"}, "fraction_positive"),
    ("calibration_curve", {"strategy": "smooth"}, "fraction_positive"),
]
each_curve = pytest.mark.parametrize(("name", "options", "height"), CURVES)


@each_curve
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("side", ["count", "sample_weight", "unit"])
def test_a_band_holds_its_curve_and_has_width(name, options, height, shape, side):
    sides = {side: np.random.default_rng(0).integers(0, 5, ROWS)}
    reply = ask(name, **SHAPES[shape], **sides, **options, interval={"level": 0.9})
    low, middle, high = (np.array(reply["curve"][height + end]) for end in ("_low", "", "_high"))
    assert ((low >= 0) & (low <= middle) & (middle <= high) & (high <= 1) & (low < high)).all()
    assert reply["band"] == {"level": 0.9}
    assert "no_interval" not in codes(reply)


@each_curve
def test_counts_are_repeats_and_weights_have_no_scale(name, options, height):
    columns, count = SHAPES["binary"], np.random.default_rng(0).integers(0, 4, ROWS)

    def band(**body):
        curve = ask(name, **body, **options, interval=True)["curve"]
        return [curve[f"{height}_{end}"] for end in ("low", "high")]

    assert_matches(band(**columns, count=count), band(**taken(columns, np.arange(ROWS).repeat(count))))
    assert_matches(band(**columns, sample_weight=count * 1e-9), band(**columns, sample_weight=count))


def test_a_bin_has_wilsons_interval():
    truth, scores = [1, 0, 0, 0, 0, 1, 1, 0], [0.1] * 5 + [0.9] * 3
    for weights in (None, [2] * 8):
        curve = ask("calibration_curve", y_true=truth, y_score=scores, sample_weight=weights, interval=True)["curve"]
        want = proportion_confint([1, 2], [5, 3], method="wilson")
        assert_matches([curve["fraction_positive_low"], curve["fraction_positive_high"]], want)


@each_curve
def test_a_group_and_a_source_have_the_band_of_their_rows(tmp_path, name, options, height):
    columns, keys = SHAPES["binary"] | {"sample_weight": np.arange(ROWS) % 3 + 1.0}, np.arange(ROWS) % 2
    request = {"metrics": [{"name": name, **options}], "interval": True}
    for key, group in enumerate(ask_many("classification", **columns, **request, group_by={"g": keys})["groups"]):
        alone = ask_many("classification", **taken(columns, keys == key), **request)["metrics"][name]
        assert_matches(group["metrics"][name], {field: alone[field] for field in ("curve", "band")})
    for folder, sent in ((tmp_path / "weighted", columns), (tmp_path / "plain", SHAPES["binary"])):
        folder.mkdir()
        scatter(folder, sent, files=2)
        assert_same(one(name, folder, SMALL, **options, interval=True), ask(name, **sent, **options, interval=True))


@each_curve
def test_one_class_alone_is_no_error(name, options, height):
    reply = ask(name, y_true=[0, 0, 0], y_score=[0.1, 0.2, 0.3], **options, interval=True)
    assert len(reply["curve"][f"{height}_low"]) == len(reply["curve"][height])


def test_the_simulation_holds_and_sees_the_misses_of_ignoring_units():
    def without_units(generator, rows):
        return {name: column for name, column in bands.shared_noise(generator, rows).items() if name != "unit"}

    held, ignored = (bands.coverage(draw, "ROC", 600, 40, 60_000) for draw in (bands.shared_noise, without_units))
    assert ignored.held < 0.9 < held.held
