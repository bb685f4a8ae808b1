"""How numba kernels are compiled and cached."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted


class _KernelCache(FunctionCache):
    """Files named by all that is compiled into a kernel.

    numba's own cache looks at the kernel's source file alone: it misses a changed constant or helper in another
    file, and compiles again for a changed comment.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        function = self._py_func
        contents = repr((sys.version_info[:2], _compiled_in(function, set())))
        stamp = hashlib.sha1(contents.encode()).hexdigest()[:12]
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{function.__name__}-{stamp}", stamp)
        return super().load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return sig, codegen.magic_tuple()


def _compiled_in(value: Any, visited: set[Any], names: tuple[str, ...] = ()) -> Any:
    """A value as numba freezes it into a kernel that uses these `names`, in a form whose repr is complete."""
    if is_jitted(value):
        return sorted(value.targetoptions.items()), _compiled_in(value.py_func, visited)
    if isinstance(value, ModuleType):
        is_ours = value.__name__.split(".")[0] == __name__.split(".")[0]
        used = [name for name in names if is_ours and name in vars(value)]
        return value.__name__, [_compiled_in(vars(value)[name], visited) for name in used]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_compiled_in(item, visited, names) for item in value]
    if isinstance(value, type):
        return value, getattr(value, "_fields", ()), getattr(value, "__members__", ())
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, _compiled_in(value.co_consts, visited)
    if not hasattr(value, "__globals__"):
        return value
    if value in visited:
        return value.__qualname__
    visited.add(value)
    code = value.__code__
    names = _names_in(code)
    used = [value.__globals__[name] for name in names if name in value.__globals__]
    used += [cell.cell_contents for cell in value.__closure__ or ()]
    code = code.replace(co_consts=tuple(None if item is value.__doc__ else item for item in code.co_consts))
    return value.__module__, _compiled_in((code, value.__defaults__, *used), visited, names)


def _names_in(code: CodeType) -> tuple[str, ...]:
    return sum((_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)), code.co_names)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on the first call, and keep the result on disk."""
    compiled: Any = njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # there is no folder to write in, so each process compiles for itself
        compiled._cache = _KernelCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """For helpers that take arrays: a real call would pass each of them anew, at more cost than the work."""
    return kernel(function, forceinline=True)
