"""Reads a PyTorch state dict without PyTorch, and without running anything that it names.

Such a file is a zip of raw storages and a pickle that says which tensor is a view of which. The
unpickler here knows a handful of names, and gives plain records for them.
"""

import io
import math
import pickle
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from lvae_jax.base.errors import InputError, first_line

MAX_PICKLE_BYTES = 4 << 20

_STORAGES = {
    "FloatStorage": np.dtype("<f4"),
    "DoubleStorage": np.dtype("<f8"),
    "HalfStorage": np.dtype("<f2"),
    "BFloat16Storage": np.dtype(jnp.bfloat16),
}


class _Storage(NamedTuple):
    kind: str
    key: str


class _View(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Ordered(dict[Any, Any]):
    """Stands for `OrderedDict`, on which PyTorch keeps notes that we do not need."""

    def __setstate__(self, state: object) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # New functions each time, so that a pickle can set nothing on an object of ours.
        if (module, name) == ("collections", "OrderedDict"):
            return lambda: _Ordered()
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _View(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        if module == "torch" and name in _STORAGES:
            return name
        raise ValueError(f"it asks for {module}.{name}, and only plain float tensors are read")

    def persistent_load(self, saved: Any) -> _Storage:
        _, kind, key, *_ = saved
        return _Storage(kind, key)


def read_state_dict(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise ValueError("it is compressed, which PyTorch's files never are")
            [index] = (x for x in archive.infolist() if x.filename.endswith("/data.pkl"))
            root = index.filename.removesuffix("data.pkl")
            if index.file_size > MAX_PICKLE_BYTES:
                raise ValueError(f"its index is larger than {MAX_PICKLE_BYTES >> 20} MiB")
            order = f"{root}byteorder"
            if order in archive.namelist() and archive.read(order) != b"little":
                raise ValueError("it was saved on a big-endian machine")
            views = _Unpickler(io.BytesIO(archive.read(index))).load()
            if not isinstance(views, dict) or not all(type(x) is _View for x in views.values()):
                raise ValueError("it holds something other than named tensors")
            if sum(math.prod(view.shape) for view in views.values()) > path.stat().st_size:
                raise ValueError("its tensors are larger than the file")
            return {str(name): _tensor(archive, root, view) for name, view in views.items()}
    except OSError as error:
        raise InputError(f"{path}: {first_line(error)}") from error
    except Exception as error:  # a broken pickle can raise nearly anything
        raise InputError(f"{path}: not a readable state dict ({first_line(error)})") from error


def _tensor(archive: zipfile.ZipFile, root: str, view: _View) -> np.ndarray:
    if min(view.offset, *view.shape, *view.strides) < 0:
        raise ValueError("a tensor has a negative size or stride")
    dtype, data = _STORAGES[view.storage.kind], archive.read(f"{root}data/{view.storage.key}")
    strides = [stride * dtype.itemsize for stride in view.strides]
    # NumPy refuses a view that reaches outside `data`.
    array = np.ndarray(view.shape, dtype, data, view.offset * dtype.itemsize, strides)
    return array.astype(np.float32)
