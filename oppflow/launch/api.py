"""AKG launch plans, for Python programs."""

import errno
import os
from collections.abc import Iterable, Mapping
from typing import Any

from oppflow.core.files import StrPath, read_text, write_atomically
from oppflow.core.findings import InputError, did_you_mean, quoted
from oppflow.core.rules import LIMIT_EXCEEDED, UNREADABLE
from oppflow.core.wording import with_hint
from oppflow.launch.model import Launch, LaunchKernel, Sweep
from oppflow.launch.reader import pair_files, read_kernel
from oppflow.launch.rules import BAD_METADATA, LaunchError
from oppflow.launch.solver import solve

__all__ = ["Launch", "LaunchError", "Sweep", "solve_launch", "sweep_launch"]


def solve_launch(
    meta_dir: StrPath, kernel: str, shapes: Iterable[Any], *, out: StrPath | None = None
) -> Launch:
    """Work out a kernel's device shapes, tiles, grid and block.

    Args:
        meta_dir: The folder that holds `<kernel>.json` and `<kernel>_shape_info.json`.
        kernel: The kernel's name.
        shapes: For each input and then each output, a shape, or an array that has one.
        out: A folder to write the argument files into. Without it nothing is written.

    Raises:
        LaunchError: There is no valid launch. Nothing was written.
        OSError: The folder or the kernel does not exist, or a file cannot be written.
    """
    metadata = _load(meta_dir, kernel)
    try:
        launch = solve(metadata, shapes)
    except InputError as error:
        raise LaunchError(error.finding) from None
    for name, text in (("shape_arg", launch.shape_arg), ("runtime_arg", launch.runtime_arg)):
        if out is not None and text is not None:
            write_atomically(os.path.join(out, f"{kernel}_{name}.txt"), text.encode())
    return launch


def sweep_launch(
    meta_dir: StrPath,
    kernel: str,
    extents: Mapping[str, int | str | Iterable[int | str]],
    *,
    keep: int = 10,
) -> Sweep:
    """Solve every combination of extents, and find those whose launch breaks a hardware limit.

    Args:
        meta_dir: The folder that holds `<kernel>.json` and `<kernel>_shape_info.json`.
        kernel: The kernel's name.
        extents: For each symbol a number, a `range`, a list, or text such as "32..4096+32".
        keep: How many of the smallest failures to describe. All of them are counted.

    Raises:
        LaunchError: The metadata has a fault, or the sweep does not suit it or is too large.
        OSError: The folder or the kernel does not exist.
    """
    # Only a sweep pays for importing numpy.
    from oppflow.launch.sweep import sweep

    metadata = _load(meta_dir, kernel)
    try:
        return sweep(metadata, extents, max(keep, 0))
    except InputError as error:
        raise LaunchError(error.finding) from None


def _load(meta_dir: StrPath, name: str) -> LaunchKernel:
    names = os.listdir(meta_dir)
    paths = (os.path.join(meta_dir, file) for file in names if file.startswith(name))
    files = next((files for files in pair_files(paths) if files.name == name), None)
    if files is None:
        hint = did_you_mean(name, (files.name for files in pair_files(names)))
        message = with_hint(f"no kernel named {quoted(name)}", hint)
        raise FileNotFoundError(errno.ENOENT, message, os.fspath(meta_dir))
    try:
        return read_kernel(read_text, files)
    except InputError as error:
        is_general = error.finding.rule in (UNREADABLE.name, LIMIT_EXCEEDED.name)
        raise LaunchError(error.finding, BAD_METADATA.name if is_general else "") from None
