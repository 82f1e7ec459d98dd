import threading
from concurrent.futures import ThreadPoolExecutor

from snugfit.spec.caching import cached_property


def test_two_objects_can_compute_a_property_at_once():
    both = threading.Barrier(2, timeout=5)

    class Waiting:
        @cached_property
        def turn(self):
            return both.wait()

    objects = [Waiting(), Waiting()]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda each: each.turn, objects)) == [0, 1]
    assert sorted(each.turn for each in objects) == [0, 1]
