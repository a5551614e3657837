"""Changes to users' files. Fixes describe them, and only this module applies them."""

from collections.abc import Iterable

from msgspec import Struct


class Edit(Struct, frozen=True, order=True):
    """Replace a span of a file's exact text: no byte-order mark, and its own line endings."""

    path: str
    start: int
    end: int
    text: str


class Rename(Struct, frozen=True):
    path: str
    to: str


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
