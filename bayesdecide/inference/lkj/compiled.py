"""The model's log density and gradient as machine code that nutpie can call, kept on disk.

`nutpie.compile_pymc_model` fixes every shape and compiles anew in each process. Here Numba's disk cache holds
one C callback for all shapes. PyMC is imported only while Numba types the callback, so only the
first fit after an installation or upgrade pays for it.
"""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload
from nutpie.compile_pymc import CompiledPyMCModel, address_as_void_pointer

from bayesdecide.inference.lkj.cache import cached_callback, give_pytensor_a_folder
from bayesdecide.inference.lkj.coordinates import DATA_RANKS

_DOUBLES = types.CPointer(types.double)
_DENSITY_SIGNATURE = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
_COPY_SIGNATURE = types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr)
_N_DATA = len(DATA_RANKS)
# nutpie treats a positive status as a divergence and carries on.
_OK, _DIVERGED = 0, 1


def nutpie_model(data: Mapping[str, Any], size: int) -> CompiledPyMCModel:
    """The compiled model bound to `data`. Its one variable, "point", is the sampled vector."""
    arrays = {name: np.array(data[name], dtype=float, order="C") for name in DATA_RANKS}
    table = np.array([[a.ctypes.data, *a.shape, 0, 0, 0][:4] for a in arrays.values()], dtype=np.int64)
    return CompiledPyMCModel(
        compiled_logp_func=density_callback(),
        compiled_expand_func=_copy_callback(),
        initial_point_func=lambda seed: np.random.default_rng(seed).normal(0, 0.5, size),
        shared_data=arrays,  # Keeps the memory behind the table's addresses alive.
        user_data=table,
        n_expanded=size,
        shape_info=(["point"], [slice(0, size)], [(size,)]),
        _n_dim=size,
        _shapes={"point": (size,)},
        _coords={},
        dims={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )


@cache
def density_callback() -> Any:
    """Load the callback from disk, or compile it."""

    def callback(size: int, point: Any, gradient: Any, log_density: Any, table: Any) -> int:
        try:
            rows = numba.carray(table, (_N_DATA, 4), np.int64)
            arrays = _arrays(numba.carray(point, (size,)), rows)
            value, slope = _density(*arrays)
        except Exception:  # A matrix that is singular to working precision.
            return _DIVERGED
        total = log_density[0] = value.item()
        for i in range(len(slope)):
            gradient[i] = slope[i]
            total += slope[i]
        return _OK if np.isfinite(total) else _DIVERGED

    # Numba names the cache files after the function, and sees no change outside this file.
    callback.__qualname__ = f"density_{_fingerprint()}"
    return cached_callback(callback, _DENSITY_SIGNATURE)


@cache
def _copy_callback() -> Any:
    def copy_point(size: int, expanded: int, point: Any, out: Any, table: Any) -> int:
        for i in range(size):
            out[i] = point[i]
        return _OK

    return cached_callback(copy_point, _COPY_SIGNATURE)


def _fingerprint() -> str:
    versions = [version(name) for name in ("pymc", "pytensor", "numpy", "scipy")]
    source = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("model.py", "linear_algebra.py"))
    return hashlib.sha256(source + repr((versions, DATA_RANKS)).encode()).hexdigest()[:16]


def _arrays(point: Any, table: Any) -> Any:
    raise TypeError("Only compiled code calls this; the overload below supplies its body.")


@overload(_arrays, strict=False)
def _arrays_body(point: Any, table: Any) -> Callable[..., Any]:
    """Numba cannot loop over arrays of different ranks, so the tuple is spelled out."""
    views = [
        f"carray(pointer(table[{i}, 0]), ({''.join(f'table[{i}, {1 + axis}],' for axis in range(rank))}), double)"
        for i, rank in enumerate(DATA_RANKS.values())
    ]
    names = {"carray": numba.carray, "pointer": address_as_void_pointer, "double": np.float64, "__name__": __name__}
    return eval(f"lambda point, table: (point, {', '.join(views)})", names)


def _density(*arrays: Any) -> Any:
    raise TypeError("Only compiled code calls this; the overload below supplies its body.")


@overload(_density, strict=False)
def _density_body(*arrays: Any) -> Callable[..., Any]:
    return _compile_density()


@cache
def _compile_density() -> Callable[..., Any]:
    give_pytensor_a_folder()
    import pytensor
    from pytensor.graph import graph_replace

    from bayesdecide.inference.lkj.model import build_model

    # The callback passes doubles whatever the user's flags say. It is cached whole, so PyTensor's own cache of
    # its parts would only be one more thing that can be damaged.
    with pytensor.config.change_flags(floatX="float64", numba__cache=False):
        model = build_model()
        (point,) = model.value_vars
        inputs = {model[name]: model[name].type(name) for name in DATA_RANKS}
        log_density = graph_replace(model.logp(), inputs, strict=False)
        outputs: list[Any] = [log_density, pytensor.grad(log_density, point)]
        function = pytensor.function([point, *inputs.values()], outputs, mode="NUMBA", on_unused_input="ignore")
    return function.vm.jit_fn.py_func  # Each wrapper about it would be optimised and compiled whole again.
