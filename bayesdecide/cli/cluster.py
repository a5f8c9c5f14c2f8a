"""Where the fits of a long command run."""

from collections.abc import Iterator
from contextlib import contextmanager

CONNECT_SECONDS = 10


@contextmanager
def workers(scheduler: str | None, jobs: int) -> Iterator[int]:
    """Yields `n_jobs`: as given, or all the workers of the Dask cluster at this address."""
    if scheduler is None:
        yield jobs
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask. Install it with: pip install 'bayesdecide[dask]'") from None
    try:
        # As the default, a client that failed to connect would break all later use of Dask, xarray's included.
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at '{scheduler}' ({error}). Check the address, and that it runs."
        ) from None
    with client, joblib.parallel_config(backend="dask", client=client):
        yield -1
