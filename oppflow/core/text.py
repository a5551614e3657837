"""Bytes to text, as people really save it."""

import codecs
import json
import math

from oppflow.core.findings import Location
from oppflow.core.rules import UNREADABLE

# GB18030 covers GBK.
_CANDIDATES = {"utf-8": ["utf-8", "gb18030"], "utf-8-sig": ["utf-8"]}


def decode(data: bytes, path: str) -> str:
    """The text without a byte-order mark, with LF line endings."""
    return with_lf(decode_exactly(data, path)[0])


def decode_exactly(data: bytes, path: str) -> tuple[str, str]:
    """The text with its own line endings, and the codec of the bytes after any byte-order mark."""
    from charset_normalizer import from_bytes  # Slow to import.

    # The library's statistics misread short files, even valid UTF-8. So it is offered only the
    # encodings that the first bytes allow, and a sample too small to count against any of them.
    form = json.detect_encoding(data)
    match = from_bytes(
        data,
        cp_isolation=_CANDIDATES.get(form, [form]),
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        where = _first("\ufffd", data.decode(form, "replace"), path)
        raise UNREADABLE.error(where, "the encoding is not UTF-8, UTF-16 or GB18030")
    text, codec = str(match).lstrip("\ufeff"), match.encoding
    if "\0" in text:
        raise UNREADABLE.error(_first("\0", text, path), "holds a NUL byte, so it is not text")
    if codec in ("utf_16", "utf_32"):
        # These two would write a mark of their own, in the machine's byte order.
        codec += "_le" if data.startswith(codecs.BOM_LE) else "_be"
    return text, codec


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def searchable(data: bytes) -> bytes:
    """Bytes that spell ASCII as ASCII in every encoding, to tell if a file is worth decoding."""
    return data.replace(b"\0", b"")


def _first(character: str, text: str, path: str) -> Location:
    return Location(path, text.partition(character)[0].count("\n") + 1)
