"""How numba compiles our loops, and keeps them between runs.

numba compiles a kept loop again only when the loop's own file changes. But the compiled code also
holds every function and constant that it took from other files, so after an upgrade it would run
their old versions. So each loop is kept under a name that changes with its package, and
with each package that this builds on.
"""

import functools
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
# What follows `simkit`, in `from simkit.rail.train import ...` or `from simkit import geo, rail`.
_IMPORT = re.compile(rb"\n(?:from|import) simkit(\.\w+| import .*)")


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """numba's `njit`, as `@kernel` or `@kernel(inline="always")`, with the result kept on disk."""
    from numba import njit  # Late, so that `simkit doctor` runs where numba is broken.

    if function is None:
        return functools.partial(kernel, **options)
    package = function.__module__.split(".")[1]
    function.__qualname__ += f"_{fingerprint(package):x}"  # numba names its files after this.
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # There is nowhere to write, so it is compiled in every run.
        return njit(function, **options)


# For loops that allocate nothing. With no references to count, they run faster and compile sooner.
lean_kernel = functools.partial(kernel, _nrt=False)


@functools.cache
def fingerprint(package: str) -> int:
    """A checksum of the source of one of our packages, and of those that it imports in turn."""
    found = [package]
    for each in found:  # The list grows as it is read.
        found += sorted(_read(each)[1].difference(found))
    return zlib.crc32(repr([_read(each)[0] for each in found]).encode())


@functools.cache
def _read(package: str) -> tuple[int, set[str]]:
    """A package's own checksum, and the names that it imports from simkit."""
    text = b"\n".join(path.read_bytes() for path in sorted((PACKAGE / package).rglob("*.py")))
    imported = b" ".join(_IMPORT.findall(b"\n" + text)).decode()
    return zlib.crc32(text), set(re.findall(r"\w+", imported))


def lasting_folder() -> Path | None:
    """The first of numba's places that can be written to: the chosen, the package's, the user's."""
    from numba.misc.appdirs import user_cache_dir

    chosen = os.environ.get("NUMBA_CACHE_DIR")
    for folder in (chosen, PACKAGE / "__pycache__", user_cache_dir("numba", appauthor=False)):
        if folder and _is_writable(Path(folder)):
            return Path(str(folder).removesuffix("__pycache__"))
    return None


def _is_writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK)
