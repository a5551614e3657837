"""Adding members to a kernel's `supportInfo` while every other byte stays as it is.

Every build does this to every kernel, and must give the bytes of CANN's own script. So the place is
found by a text search where that is safe, and not by `json_edits`.
"""

import msgspec
from msgspec import Struct

from oppflow.core.jsonedits import line_break_before
from oppflow.kernels.model import KernelFile, Key
from oppflow.kernels.reader import document_of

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
