"""Changes to files, as a patch for `git apply`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from oppflow.core.edits import FileChange
from oppflow.core.findings import UsageError
from oppflow.vendors.git import GitError, git, repository_around

_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_DIFF = "diff --no-index --no-ext-diff --no-textconv --no-color --text --patience --unified=3"
_SETTINGS = {"core.autocrlf": "false", "core.attributesFile": os.devnull}


def patch_folder(roots: Iterable[str]) -> str:
    """Where the paths of a patch start, so that `git apply` takes it in the current folder.

    That is the top of the current repository, if there is one. If the projects in `roots` lie
    elsewhere, it is the top of their own repository, or else their common folder.
    """
    here = repository_around(os.getcwd()) or os.getcwd()
    common = os.path.commonpath([os.path.realpath(root) for root in roots] or [here])
    if os.path.commonpath([here, common]) == here:
        return here
    return repository_around(common) or common


def patch(change: FileChange, folder: str, to: str | None = None) -> bytes:
    """With paths from `folder`. `to` is the file's new path, if it is renamed."""
    is_edited = change.before != change.after
    # Git does not write through a link.
    path = os.path.realpath(change.path) if is_edited else change.path
    old, new = os.path.relpath(path, folder), os.path.relpath(to or path, folder)
    source, target = _quoted(f"a/{old}"), _quoted(f"b/{new}")
    lines = [b"diff --git %b %b\n" % (source, target)]
    if change.before is None:
        lines.append(b"new file mode 100644\n")
        source = b"/dev/null"
    if old != new:
        lines.append(b"rename from %b\nrename to %b\n" % (_quoted(old), _quoted(new)))
    if is_edited:
        lines += b"--- %b\n+++ %b\n" % (source, target), _hunks(change)
    return b"".join(lines)


def _hunks(change: FileChange) -> bytes:
    """Python's difflib takes minutes for one long config, whose lines repeat."""
    with TemporaryDirectory(prefix="oppflow-") as folder:
        Path(folder, "old").write_bytes(change.before or b"")
        Path(folder, "new").write_bytes(change.after)
        try:
            text = git(folder, *_DIFF.split(), "old", "new", settings=_SETTINGS, status=1)
        except GitError as error:
            raise UsageError(f"--diff: {error}") from None
    return text[text.index(b"\n@@ ") + 1 :]


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name and b" " not in name else b'"%b"' % escaped
