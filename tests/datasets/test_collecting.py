import gc

from scoreline.datasets.collecting import without_full_collections


def test_full_collections_wait_for_the_last_of_overlapping_passes():
    before, first, second = gc.get_threshold(), without_full_collections(), without_full_collections()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        full = gc.get_stats()[2]["collections"]
        held = [[] for _ in range(1_000_000)]
        assert held
        assert gc.get_stats()[2]["collections"] == full
    assert gc.get_threshold() == before
