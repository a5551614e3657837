"""Adding members to a kernel's `supportInfo` while every other byte stays as it is.

Every build does this to every kernel, and must give the bytes of CANN's own script. So the place is
found by a text search where that is safe, and not by `json_edits`.
"""

import os

import msgspec
from msgspec import Struct

from oppflow.core.files import write_atomically
from oppflow.core.findings import Location, Severity
from oppflow.core.jsonedits import line_break_before
from oppflow.core.rules import Rule
from oppflow.kernels.model import KernelFile, Key
from oppflow.kernels.reader import document_of, read_kernel

NOT_WRITABLE = Rule(
    "kernel-not-writable",
    Severity.ERROR,
    finds="A kernel file that `oppflow keys` may not or cannot replace.",
    why="The file is left as it was, without a key.",
    fix="make the file and its folder writable, or use `oppflow build`, which writes a copy",
    fatal=True,
)

_STATIC_KEY = '"staticKey"'


class Insertion(Struct, frozen=True, gc=False):
    offset: int = 0
    data: bytes = b""

    def apply(self, original: bytes) -> bytes:
        return original[: self.offset] + self.data + original[self.offset :]


def insert_key(file: KernelFile, key: Key, mode: int | None) -> Insertion:
    """The key, preceded by `mode` if there is one, laid out like the member that follows it."""
    value = msgspec.json.format(msgspec.json.encode(key), indent=0).decode()
    members = [f'"simplifiedKey": {value}']
    if mode is not None:
        members.insert(0, f'"simplifiedKeyMode": {mode}')
    anchor = _anchor(file)
    if file.text[anchor] != "}":
        members.append("")
    added = f",{line_break_before(file.text, anchor)}".join(members)
    # Counted from the end, since the text lacks the byte-order mark.
    offset = len(file.data) - len(file.text[anchor:].encode(file.encoding))
    return Insertion(offset, added.encode(file.encoding))


def rewrite(root: str, file: KernelFile, insertion: Insertion) -> None:
    """Replace the file itself, in one step. Raises `InputError` and leaves it as it was."""
    data = insertion.apply(file.data)
    read_kernel(data, file.path)  # This is the user's only copy, so see that the result parses.
    path = os.path.join(root, file.path)
    try:
        # A rename would replace a read-only file too, and root passes every access check.
        if not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
            raise NOT_WRITABLE.error(Location(file.path), "the file is read-only")
        write_atomically(os.path.realpath(path) if os.path.islink(path) else path, data)
    except OSError as error:
        message = f"cannot be written: {error.strerror}"
        raise NOT_WRITABLE.error(Location(file.path), message) from None


def _anchor(file: KernelFile) -> int:
    """Where `supportInfo`'s own `staticKey` starts; without one, where its members start."""
    text, support = file.text, file.kernel.support_info
    # Without escapes a name has one spelling, so if that occurs once it is the member we parsed.
    if support and support.static_key is not None and "\\" not in text:
        start = text.find(_STATIC_KEY)
        if text.find(_STATIC_KEY, start + 1) < 0:
            return start
    document = document_of(file)
    parent = document.find("supportInfo")
    starts = {member.key: member.start for member in reversed(document.children(parent))}
    return starts.get("staticKey") or min(starts.values(), default=text.index("}", parent.value))
