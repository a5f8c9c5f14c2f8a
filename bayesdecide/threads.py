"""Use the cores for independent pieces of work, instead of inside each small matrix product."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

MOST_THREADS, CELLS_FOR_BLAS_THREADS = 8, 10**6
_limiting = Lock()
# Inside a limit, how many threads its owner may still start.
_spare: ContextVar[int] = ContextVar("spare threads", default=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Yield how many threads BLAS was allowed, which respects OMP_NUM_THREADS and joblib's limits."""
    # The limit holds for the whole process, so only one caller at a time may set it and restore it.
    if not _limiting.acquire(blocking=False):
        yield _spare.get()
        return
    try:
        allowed = max((library.num_threads for library in _blas().lib_controllers), default=1)
        token = _spare.set(min(allowed, MOST_THREADS))
        try:
            with _blas().limit(limits=1):
                yield _spare.get()
        finally:
            _spare.reset(token)
    finally:
        _limiting.release()


def in_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, in order, under the caller's NumPy error state."""
    with single_threaded_blas() as n_threads:
        if n_threads == 1 or len(items) <= 1:
            return [work(item) for item in items]
        context = copy_context()
        context.run(_spare.set, 1)
        with ThreadPoolExecutor(n_threads) as pool:
            return list(pool.map(lambda item: context.copy().run(work, item), items))


def small_matrices(n_cells: float) -> AbstractContextManager[object]:
    """For work on a table of this size. Where it is small, BLAS's threads only get in each other's way."""
    return single_threaded_blas() if n_cells < CELLS_FOR_BLAS_THREADS else nullcontext()
