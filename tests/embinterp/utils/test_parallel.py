import multiprocessing
import operator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import pytest

from embinterp.errors import SettingsError
from embinterp.utils.parallel import connect_scheduler, map_jobs


class PickleCounter:
    """A payload that counts how often it is pickled, and unpickles to the number 10."""

    pickle_count = 0

    def __reduce__(self):
        self.pickle_count += 1
        return int, (10,)

    def __mul__(self, other):
        return 10 * other


@pytest.mark.parametrize(
    "pool",
    [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn"))],
)
def test_an_executor_gives_every_result_and_pickles_the_payload_at_most_once(pool):
    payload = PickleCounter()
    with pool(2) as executor:
        results = dict(map_jobs(operator.mul, payload, range(20), executor))
        assert results == dict(map_jobs(operator.mul, 10, range(20))) == {job: 10 * job for job in range(20)}
        assert payload.pickle_count <= 1
        with pytest.raises(ZeroDivisionError):
            list(map_jobs(operator.truediv, 1, [1, 0], executor))


def test_invalid_executor_or_address_raises():
    with pytest.raises(SettingsError, match="Executor or a Dask client"):
        map_jobs(operator.mul, 1, [1], executor=4)
    pytest.importorskip("distributed")
    with pytest.raises(SettingsError, match="cannot reach"), connect_scheduler("nonsense://"):
        pass
