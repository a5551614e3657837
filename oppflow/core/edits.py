"""Changes to users' files. Fixes describe them, and only this module applies them."""

import difflib
import errno
import io
import os
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from oppflow.core.files import write_atomically
from oppflow.core.text import decode_exactly

_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


class Edit(Struct, frozen=True, order=True):
    """Replace a span of a file's exact text: no byte-order mark, and its own line endings."""

    path: str
    start: int
    end: int
    text: str


class Rename(Struct, frozen=True):
    """Of a file or a folder. Nothing may have the new name yet."""

    path: str
    to: str


class FileChange(Struct, frozen=True):
    """The new bytes of one file."""

    path: str
    before: bytes | None
    """None for a new file."""
    after: bytes


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order. Raises `ValueError` if two edits overlap."""
    pieces: list[str] = []
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start < done:
            raise ValueError(f"two edits of {edit.path} overlap")
        pieces += text[done : edit.start], edit.text
        done = edit.end
    return "".join([*pieces, text[done:]])


def with_text(data: bytes, path: str, text: str) -> bytes:
    """`text` in the encoding of `data`, behind the same byte-order mark."""
    old, codec = decode_exactly(data, path)
    return data.removesuffix(old.encode(codec)) + text.encode(codec)


def confirm(change: FileChange) -> None:
    """Raises `OSError` if the file is read-only, or has changed since it was read."""
    path, now = change.path, None
    if os.path.lexists(path):
        if not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(errno.EACCES, "it is read-only", path)
        with open(path, "rb") as file:
            now = file.read()
    if now != change.before:
        raise OSError(errno.ESTALE, "it has changed meanwhile", path)


def write(change: FileChange) -> None:
    """In one step, and through a link. After an `OSError` the file is as it was."""
    confirm(change)
    write_atomically(os.path.realpath(change.path), change.after)


def rename(move: Rename) -> None:
    """In one step. Raises `OSError` rather than replace anything."""
    if os.path.lexists(move.to):
        raise FileExistsError(errno.EEXIST, "it exists already", move.to)
    os.renames(move.path, move.to)


def patch_folder(roots: Iterable[str]) -> str:
    """Where the paths of a patch start, so that `git apply` takes it in the current folder.

    That is the top of the current repository, if there is one. If the projects in `roots` lie
    elsewhere, it is the top of their own repository, or else their common folder.
    """
    here = _repository_top(os.getcwd())
    common = os.path.commonpath([os.path.realpath(root) for root in roots] or [here])
    return here if os.path.commonpath([here, common]) == here else _repository_top(common)


def patch(change: FileChange, folder: str, to: str | None = None) -> bytes:
    """In git's format, with paths from `folder`. `to` is the file's new path, if it is renamed."""
    # Git does not write through a link.
    path = os.path.realpath(change.path) if change.before != change.after else change.path
    old, new = os.path.relpath(path, folder), os.path.relpath(to or path, folder)
    lines = [b"diff --git %b %b\n" % (_quoted(f"a/{old}"), _quoted(f"b/{new}"))]
    if change.before is None:
        lines.append(b"new file mode 100644\n")
    if old != new:
        lines.append(b"rename from %b\nrename to %b\n" % (_quoted(old), _quoted(new)))
    source = b"/dev/null" if change.before is None else _quoted(f"a/{old}")
    return b"".join([*lines, *_hunks(change, source, _quoted(f"b/{new}"))])


def _hunks(change: FileChange, source: bytes, target: bytes) -> Iterator[bytes]:
    # For git, only LF ends a line, whatever the encoding.
    old, new = (io.BytesIO(data or b"").readlines() for data in (change.before, change.after))
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, source, target):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name and b" " not in name else b'"%b"' % escaped


def _repository_top(start: str) -> str:
    """`start` itself if it is in no repository."""
    folder = start
    while not os.path.lexists(f"{folder}/.git"):
        if folder == "/":
            return start
        folder = os.path.dirname(folder)
    return folder
