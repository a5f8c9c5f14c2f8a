"""Run NUTS on a set of covariance problems until the convergence checks pass."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.inference.lkj.coordinates import Coordinates, CovarianceProblem
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.loading import load_sampler
from bayesdecide.options import check_count
from bayesdecide.predictive.precisions import pack, unpack
from bayesdecide.progress import Progress
from bayesdecide.threads import single_threaded_blas

# Tuning steps and target acceptance rate; a run that diverges moves to the next pair.
CARE = [(50, 0.78), (200, 0.92), (400, 0.99)]
# Chains that have not mixed run this many times as long, thinned where that would hold many draws.
LENGTHS, MOST_DRAWS_KEPT = (1, 2, 4, 8), 1000
# ArviZ's names for nutpie's statistics. Several covariances add up their energies and steps.
STATISTICS = {"energy": "energy", "n_steps": "n_steps", "lp": "logp"}


@dataclass(frozen=True)
class Job:
    """Independent covariances that are sampled together, and the draws that each chain makes of them."""

    problems: Sequence[CovarianceProblem]
    n_draws: int


@dataclass(frozen=True)
class Run:
    """Packed covariances (chain, draw, problem, cell); where the sampler diverged, and its other `STATISTICS`."""

    covariances: Array
    diverging: Array
    statistics: Mapping[str, Array]

    def part(self, draws: slice) -> Run:
        statistics = {name: values[:, draws] for name, values in self.statistics.items()}
        return Run(self.covariances[:, draws], self.diverging[:, draws], statistics)


def check_sampler_options(draws: Any, chains: Any) -> None:
    check_count("draws", draws, 1, 10**6)
    check_count("chains", chains, 1, 64)


def sample_jobs(jobs: Sequence[Job], chains: int, seed: int, progress: Progress) -> tuple[list[Run], Diagnostics]:
    """Sample every job, with more care and for longer where the checks ask for it."""
    progress.start("Loading the sampler (the first fit after installing compiles it)")
    load_sampler()
    rng, n_draws = np.random.default_rng(seed), sum(job.n_draws for job in jobs)
    # Chains already fill the cores, and the matrices are small.
    with single_threaded_blas():
        for length in LENGTHS:
            growth = min(length, max(1, MOST_DRAWS_KEPT // n_draws))
            progress.start("Sampling" if length == 1 else "Sampling further", n_draws * len(jobs[0].problems))
            runs = [_run_job(job, chains, growth, length // growth, rng, progress) for job in jobs]
            diagnostics = _diagnose(runs)
            if diagnostics.has_mixed:
                break
    return runs, diagnostics


def _run_job(job: Job, chains: int, growth: int, thinning: int, rng: np.random.Generator, progress: Progress) -> Run:
    covariances, diverging = [], np.zeros((chains, job.n_draws * growth), dtype=bool)
    statistics = {name: np.zeros(diverging.shape) for name in STATISTICS}
    for problem in job.problems:
        coordinates, start = Coordinates(problem), progress.done

        def report(share: float, start: float = start) -> None:
            progress.done = start + share * job.n_draws

        for tune, target in CARE:
            options = {"tune": tune * thinning, "target_accept": target, "seed": int(rng.integers(2**63))}
            points, found = _nuts(coordinates, chains, job.n_draws * growth * thinning, report, options)
            if not (diverged := found["diverging"]).any():
                break
        report(1)
        kept = points[:, ::thinning]
        covariances.append([pack(coordinates.covariances(chain)) for chain in kept])
        diverging |= diverged.reshape(chains, -1, thinning).any(axis=-1)
        for name, theirs in STATISTICS.items():
            statistics[name] += found[theirs][:, ::thinning]
    return Run(np.moveaxis(np.array(covariances), 0, 2), diverging, statistics)


def _nuts(
    coordinates: Coordinates,
    chains: int,
    draws: int,
    report: Callable[[float], None],
    options: dict[str, Any],
) -> tuple[Array, dict[str, Array]]:
    """Points (chain, draw, coordinate), and statistics (chain, draw) by nutpie's names."""
    from bayesdecide.inference.lkj.compiled import nutpie_model

    model = nutpie_model(coordinates.data, coordinates.size)
    trace = run_nutpie(model, report, draws=draws, chains=chains, return_raw_trace=True, **options)
    positions, statistics = trace.get_arrow_trace()
    import pyarrow

    points = [pyarrow.array(chain.column("point")).flatten().to_numpy() for chain in positions]
    found = {
        name: np.array(
            [pyarrow.array(chain.column(name)).to_numpy(zero_copy_only=False)[-draws:] for chain in statistics]
        )
        for name in ("diverging", *STATISTICS.values())
    }
    return np.array([chain.reshape(-1, coordinates.size)[-draws:] for chain in points]), found


def sample_user_model(model: Any, chains: int, draws: int, seed: int, progress: Progress) -> Any:
    """The draws of a PyMC model that a user wrote, as an ArviZ DataTree."""
    import nutpie

    from bayesdecide.inference.lkj.cache import despite_damaged_cache

    compiled = despite_damaged_cache(lambda: nutpie.compile_pymc_model(model))
    progress.start("Sampling", 1)

    def report(share: float) -> None:
        progress.done = share

    return run_nutpie(compiled, report, chains=chains, draws=draws, tune=1000, target_accept=0.9, seed=seed)


def user_model_priors(model: Any, trace: Any, draws: int) -> dict[str, Any]:
    """The groups "prior" and "log_prior" of a PyMC model that a user wrote."""
    import pymc as pm

    prior = pm.sample_prior_predictive(
        draws, model=model, var_names=[each.name for each in (*model.free_RVs, *model.deterministics)], random_seed=0
    )
    log_prior = pm.stats.compute_log_prior(trace, model=model, extend_inferencedata=False, progressbar=False)
    return {"prior": prior["prior"].to_dataset(), "log_prior": log_prior}


def run_nutpie(model: Any, report: Callable[[float], None], **options: Any) -> Any:
    """`nutpie.sample`, except that Ctrl-C raises instead of returning partial chains."""
    import nutpie

    def on_progress(chains: Sequence[Any]) -> None:
        report(sum(chain.finished_draws for chain in chains) / sum(chain.total_draws for chain in chains))

    sampler = nutpie.sample(
        model, blocking=False, progress_bar=False, progress_callback=on_progress, save_warmup=False, **options
    )
    try:
        return sampler.wait()
    except KeyboardInterrupt:
        sampler.cancel()
        raise


def _diagnose(runs: Sequence[Run]) -> Diagnostics:
    """Check every sd and correlation. Runs are standardised and joined, so each chain keeps its own order."""
    joined = []
    for run in runs:
        p = unpack(run.covariances[0, 0, 0]).shape[-1]
        rows, columns = np.tril_indices(p)
        sd = np.sqrt(run.covariances[..., rows == columns])
        values = run.covariances / (sd[..., rows] * sd[..., columns])
        values[..., rows == columns] = np.log(sd)
        values = values.reshape(*values.shape[:2], -1)
        values -= values.mean(axis=(0, 1))
        values /= np.sqrt(np.einsum("cdp,cdp->p", values, values) / (values.shape[0] * values.shape[1])) + 1e-300
        joined.append(values.astype(np.float32))
    return Diagnostics.of(np.concatenate(joined, axis=1), sum(run.diverging.sum() for run in runs))
