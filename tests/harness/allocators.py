"""The allocators that a JVM can be started with."""

from pathlib import Path

LIBRARIES = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}


def preloading(allocator: str) -> dict[str, str] | None:
    """The environment that selects it; None if it is not installed."""
    if not LIBRARIES[allocator]:
        return {}
    path = next(Path("/usr/lib").glob(f"*/{LIBRARIES[allocator]}"), None)
    return {"LD_PRELOAD": str(path)} if path else None
