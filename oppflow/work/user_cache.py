"""The cache of commands that have no output folder, in the user's own cache folder."""

import contextlib
import os
import shutil
import time

from oppflow.core.outputs import digest
from oppflow.work.cache import Cache

KEEP_DAYS = 14


def cache_home() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return f"{home}/oppflow"


def user_cache(root: str) -> Cache:
    """A project's cache. It keeps nothing if it would lie in that project, or cannot be written."""
    home = cache_home()
    top = os.path.realpath(f"{home}/check")
    if not os.path.isabs(home) or os.path.commonpath([root, top]) == root:
        return Cache(None)
    folder = f"{top}/{digest(os.fsencode(root)).hex()}"
    try:
        if not os.path.isdir(folder):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            prune_old(top)
        os.utime(folder)
    except OSError:
        return Cache(None)
    return Cache(folder)


def prune_old(top: str) -> None:
    """CI checks out into a new folder each time, so caches would otherwise pile up."""
    oldest = time.time() - KEEP_DAYS * 24 * 3600
    for entry in os.scandir(top):
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < oldest:
                shutil.rmtree(entry)
