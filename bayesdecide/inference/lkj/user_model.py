"""Sample a PyMC model that a user wrote."""

from typing import Any

from bayesdecide.inference.lkj.sampler import run_nutpie
from bayesdecide.progress import Progress


def sample_user_model(model: Any, chains: int, draws: int, seed: int, progress: Progress) -> Any:
    """The draws as an ArviZ DataTree."""
    import nutpie

    compiled = nutpie.compile_pymc_model(model)
    progress.start("Sampling")

    def report(share: float) -> None:
        progress.done = share

    return run_nutpie(compiled, report, chains=chains, draws=draws, tune=1000, target_accept=0.9, seed=seed)
