import threading

from scoreline.core.caching import cached_property


def test_one_slow_instance_does_not_hold_up_another():
    both_inside = threading.Barrier(2, timeout=10)

    class Slow:
        @cached_property
        def place(self):
            return both_inside.wait()

    first, second = Slow(), Slow()
    other = threading.Thread(target=lambda: first.place)
    other.start()
    places = {second.place}
    other.join()
    assert places | {first.place} == {0, 1}
