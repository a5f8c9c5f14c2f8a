"""Nested fields to and from a versioned netCDF file: a JSON header, and the arrays that it refers to."""

from __future__ import annotations

import hashlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.storage import write_bytes

if TYPE_CHECKING:
    import xarray as xr

FORMAT_NAME = "bayesdecide model"
FORMAT_VERSION = 2
# HDF5 can loop forever on one wrong byte in a part that it does not check. So a digest of the whole file follows
# its end, where netCDF readers do not look.
_DIGEST_MARK = b"\nbayesdecide sha256 "
_TRAILER_SIZE = len(_DIGEST_MARK) + hashlib.sha256().digest_size

type Fields = dict[str, Any]


def write_fields(fields: Fields, groups: Mapping[str, xr.Dataset], path: str | os.PathLike[str]) -> None:
    """Write the fields as the group "model", beside other groups, with checksums on each array and on the whole."""
    import xarray as xr

    arrays: dict[str, Array] = {}
    text = json.dumps(_encoded(fields, "", arrays), allow_nan=False)
    arrays["header"] = np.frombuffer(text.encode(), dtype=np.uint8)
    variables = {name: ([f"{name}_{axis}" for axis in range(a.ndim)], a) for name, a in arrays.items()}
    tree = xr.DataTree.from_dict({"model": xr.Dataset(variables), **groups})
    tree.attrs |= {"format": FORMAT_NAME, "format_version": FORMAT_VERSION}
    encoding = {
        node.path: {name: {"fletcher32": True} for name, values in node.data_vars.items() if values.size}
        for node in tree.subtree
    }
    # A copy: xarray returns a view, and Python 3.12 crashes at exit if a traceback still holds that.
    data = bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding))
    write_bytes(path, data, _DIGEST_MARK, hashlib.sha256(data).digest())


def _encoded(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """What JSON lacks becomes an object with one key that starts with "$". Equal arrays are stored once."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, np.ndarray):
        name = next((known for known, array in arrays.items() if np.array_equal(array, value)), name[1:])
        arrays.setdefault(name, value)
        return {"$array": name}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encoded(item, f"{name}.{key}", arrays) for key, item in value.items()}
        return {"$pairs": _encoded(list(value.items()), name, arrays)}
    if isinstance(value, list | tuple):
        return [_encoded(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]
    if isinstance(value, float) and not np.isfinite(value):
        return {"$number": str(value)}
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"Labels, options and metadata must be text, numbers or booleans to be saved, not {value!r}.")
    return value


def decoded(header: bytes, arrays: Mapping[str, Array]) -> Fields:
    """The fields that `write_fields` was given."""

    def restore(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            return arrays[entry["$array"]]
        if "$pairs" in entry:
            return {tuple(key) if isinstance(key, list) else key: item for key, item in entry["$pairs"]}
        return float(entry["$number"]) if "$number" in entry else entry

    return json.loads(header, object_hook=restore)


def read_tree(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a model's tree into memory, refusing damaged, foreign and newer files."""
    import xarray as xr

    data = Path(path).read_bytes()
    content, trailer = memoryview(data)[:-_TRAILER_SIZE], data[-_TRAILER_SIZE:]
    if trailer.startswith(_DIGEST_MARK) and trailer != _DIGEST_MARK + hashlib.sha256(content).digest():
        raise damaged_file_error(path)
    try:
        with xr.open_datatree(io.BytesIO(data), engine="h5netcdf", phony_dims="access") as tree:
            is_model = str(tree.attrs.get("format")) == FORMAT_NAME
            version = int(tree.attrs["format_version"]) if is_model else 0
            if 1 <= version <= FORMAT_VERSION:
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
