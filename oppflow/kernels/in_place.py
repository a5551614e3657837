"""Inserting keys into the user's own kernel files, for `oppflow keys`."""

import os
from collections import Counter

import msgspec
from msgspec import Struct

from oppflow.core.files import write_atomically
from oppflow.core.findings import Finding, InputError, Location, Severity
from oppflow.core.rules import Rule
from oppflow.core.tree import Tree
from oppflow.kernels.codes import KeyFormat
from oppflow.kernels.folder import Keyed, key_folder
from oppflow.kernels.optypes import Clues

NOT_WRITABLE = Rule(
    "kernel-not-writable",
    Severity.ERROR,
    finds="A kernel file that `oppflow keys` may not or cannot replace.",
    why="The file is left as it was, without a key.",
    fix="make the file and its folder writable, or use `oppflow build`, which writes a copy",
    fatal=True,
)


class KeyTally(Struct):
    outcomes: Counter[str]
    """The number of kernels with each outcome."""
    op_types: set[str] = set()
    findings: list[Finding] = []


def key_in_place(
    root: str, key_format: KeyFormat, folders: list[tuple[str, list[str], Clues]]
) -> KeyTally:
    """Each folder comes with the names of its files. Workers run this."""
    tally, tree = KeyTally(Counter()), Tree(root, ())
    for folder, names, clues in folders:
        kernels, findings = key_folder(tree, folder, names, clues, key_format)
        tally.findings += findings
        for kernel in kernels:
            tally.op_types.add(kernel.op_type)
            if not kernel.insertion.data:
                tally.outcomes["already keyed" if kernel.key else "left without a key"] += 1
                continue
            try:
                _rewrite(root, kernel)
                tally.outcomes["keyed"] += 1
            except InputError as error:
                tally.findings.append(error.finding)
    return tally


def _rewrite(root: str, kernel: Keyed) -> None:
    """Replace the file itself, in one step. Raises `InputError` and leaves it as it was."""
    file = kernel.file
    data, path = kernel.insertion.apply(file.data), f"{root}/{file.path}"
    # This is the user's only copy, so first check that the result parses.
    msgspec.json.decode(data.decode(file.encoding).lstrip("\ufeff"), type=msgspec.Raw)
    try:
        # A rename would replace a read-only file too, and root passes every access check.
        if not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
            raise NOT_WRITABLE.error(Location(file.path), "the file is read-only")
        write_atomically(os.path.realpath(path) if os.path.islink(path) else path, data)
    except OSError as error:
        message = f"cannot be written: {error.strerror}"
        raise NOT_WRITABLE.error(Location(file.path), message) from None
