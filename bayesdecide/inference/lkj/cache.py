"""Compiled code on disk. The cache only saves time, so no state of it may stop a fit."""

import atexit
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc

_FOLDER_FLAG = re.compile(r"""compiledir=['"]?([^,'"]+)""")


class ForgivingCache(FunctionCache):
    """Numba's cache, except that a damaged entry counts as absent, and a full disk keeps nothing."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file raises errors of many types.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def cached_callback(function: Callable[..., Any], signature: Any) -> CFunc:
    """As `numba.cfunc(signature, cache=True)(function)`, with a `ForgivingCache`."""
    callback = CFunc(function, (signature.args, signature.return_type), locals={}, options={})
    with suppress(RuntimeError):  # Numba found no folder that it can write to.
        callback._cache = ForgivingCache(function)  # type: ignore[attr-defined]
    callback.compile()
    return callback


def despite_damaged_cache[Result](compile_model: Callable[[], Result]) -> Result:
    """One damaged entry in PyTensor's cache would stop every fit. Where that is to blame, the cache starts afresh."""
    import pytensor
    from pytensor.link.numba.cache import NUMBA_CACHE_PATH

    with suppress(Exception):  # Unpickling a damaged file raises errors of many types. Any other comes again below.
        return compile_model()
    with pytensor.config.change_flags(numba__cache=False):
        compiled = compile_model()
    for index in NUMBA_CACHE_PATH.glob("*.nbi"):
        with suppress(OSError):
            index.unlink()
    return compiled


def give_pytensor_a_folder() -> None:
    """PyTensor cannot be imported without a folder to write to. Where it has none, name a temporary one."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    folders = _FOLDER_FLAG.findall(flags) or ["~/.pytensor"]
    if "pytensor" in sys.modules or all(map(_is_writable, folders)):
        return
    folder = tempfile.mkdtemp(prefix="bayesdecide-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    # Of two flags with one name, the later wins.
    os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={shlex.quote(folder)},compiledir={shlex.quote(folder)}"


def _is_writable(folder: str) -> bool:
    path = Path(os.path.expanduser(folder))
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError:
        return False
    return True
