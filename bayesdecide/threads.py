"""Use the cores for independent pieces of work, instead of inside each small matrix product."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

MOST_THREADS = 8
_limiting = Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Yield how many threads BLAS was allowed, which respects OMP_NUM_THREADS and joblib's limits."""
    # The limit holds for the whole process, so only one caller at a time may set it and restore it.
    if not _limiting.acquire(blocking=False):
        yield 1
        return
    try:
        allowed = max((library.num_threads for library in _blas().lib_controllers), default=1)
        with _blas().limit(limits=1):
            yield min(allowed, MOST_THREADS)
    finally:
        _limiting.release()


def in_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, in order, under the caller's NumPy error state."""
    with single_threaded_blas() as n_threads:
        if n_threads == 1 or len(items) == 1:
            return [work(item) for item in items]
        context = copy_context()
        with ThreadPoolExecutor(n_threads) as pool:
            return list(pool.map(lambda item: context.copy().run(work, item), items))
