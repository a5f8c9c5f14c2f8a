"""DataTrees to and from versioned netCDF files."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

if TYPE_CHECKING:
    import xarray as xr

FORMAT_NAME = "bayesdecide model"
FORMAT_VERSION = 1


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it only if the block ends well."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write '{path}': its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write '{path}': it is a folder or a device. Name a file instead.")
    scratch = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        if target.exists():
            scratch.touch(mode=0o600)  # The file that it replaces may be private.
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def write_tree(tree: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write a model's tree, with a checksum on each numeric array."""
    tree.attrs |= {"format": FORMAT_NAME, "format_version": FORMAT_VERSION}
    encoding = {
        node.path: {name: {"fletcher32": True} for name, values in node.data_vars.items() if values.size}
        for node in tree.subtree
    }
    with atomic_path(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf", encoding=encoding)


def read_tree(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a model's tree into memory, refusing damaged, foreign and newer files."""
    import xarray as xr

    # An open file keeps xarray from reading the name as a web address.
    with Path(path).open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
                is_model = str(tree.attrs.get("format")) == FORMAT_NAME
                version = int(tree.attrs["format_version"]) if is_model else 0
                if version == FORMAT_VERSION:
                    return tree.load()
        except Exception as error:  # HDF5 reports damage through many exception types.
            raise damaged_file_error(path) from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"'{path}' has format version {version}, newer than this release reads ({FORMAT_VERSION}). "
            "Upgrade bayesdecide."
        )
    raise ValueError(f"'{path}' is a netCDF file but not a bayesdecide model. Use a file written by save().")


def damaged_file_error(path: str | os.PathLike[str]) -> ValueError:
    return ValueError(f"'{path}' is damaged or is not a bayesdecide model. Restore it from a copy, or fit again.")
