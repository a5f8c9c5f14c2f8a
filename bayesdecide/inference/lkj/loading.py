"""Load the sampler with as little else as possible, since that is most of a new process's first fit."""

import gc
import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Stands in for a module, and imports it on first use."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(self.__name__), name)


@cache
def load_sampler() -> None:
    """Import nutpie, and load the model from disk or compile it."""
    was_collecting = gc.isenabled()
    gc.disable()  # Both make many objects and little garbage, so looking for it takes an eighth of the time.
    try:
        # nutpie imports ArviZ, and with it matplotlib, for a conversion that raw traces do not need.
        stand_in = sys.modules.setdefault("arviz", _Deferred("arviz"))
        try:
            from bayesdecide.inference.lkj.compiled import density_callback
        finally:
            if isinstance(stand_in, _Deferred):
                del sys.modules["arviz"]
        density_callback()
    finally:
        if was_collecting:
            gc.enable()
