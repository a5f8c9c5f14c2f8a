"""No state of the cache of compiled code stops a fit."""

import errno
import os
import subprocess
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from bayesdecide.inference.lkj.cache import cached_callback, despite_damaged_cache

SIGNATURE = numba.int64(numba.int64)


def double(number):
    return 2 * number


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("share_kept", [0, 0.5])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_rebuilt(folder, pattern, share_kept):
    cached_callback(double, SIGNATURE)
    (file,) = folder.rglob(pattern)
    file.write_bytes(file.read_bytes()[: int(share_kept * file.stat().st_size)])
    rebuilt, loaded = cached_callback(double, SIGNATURE), cached_callback(double, SIGNATURE)
    assert (rebuilt.ctypes(21), rebuilt.cache_hits) == (42, 0)
    assert (loaded.ctypes(21), loaded.cache_hits) == (42, 1)


def test_a_full_disk_keeps_nothing(folder, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail)
    assert cached_callback(double, SIGNATURE).ctypes(21) == 42


def test_a_damaged_entry_of_pytensor_is_rebuilt(tmp_path, monkeypatch):
    import pytensor
    from pytensor.link.numba import cache

    monkeypatch.setattr(cache, "NUMBA_CACHE_PATH", tmp_path)
    x = pytensor.tensor.dvector("x")

    def compile_and_run():
        return pytensor.function([x], x.cumsum(), mode="NUMBA")([1.0, 2.0]).tolist()

    compile_and_run()
    for file in tmp_path.glob("*.nbi"):
        file.write_bytes(b"")
    with pytest.raises(EOFError):
        compile_and_run()
    assert despite_damaged_cache(compile_and_run) == compile_and_run() == [1, 3]


FIT = """
from sklearn.datasets import load_iris
from bayesdecide import BayesianDiscriminant
X, y = load_iris(return_X_y=True)
print(BayesianDiscriminant("shared", random_state=0).fit(X, y).score(X, y))
"""


def test_it_fits_in_single_precision_with_no_writable_folder(tmp_path):
    (tmp_path / "file").touch()
    nowhere = str(tmp_path / "file" / "folder")  # Not even root can make it.
    settings = {
        "HOME": nowhere,
        "NUMBA_CACHE_DIR": nowhere,
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "PYTENSOR_FLAGS": "floatX=float32",
    }
    done = subprocess.run([sys.executable, "-c", FIT], capture_output=True, text=True, env=os.environ | settings)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) == pytest.approx(0.98, abs=0.015)
