"""Bytes to text, as people really save it."""

import codecs

from oppflow.core.findings import Location
from oppflow.core.rules import UNREADABLE

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def decode_exactly(data: bytes, path: str) -> tuple[str, str]:
    """The text, byte-order mark and line endings included, and its encoding.

    A mark is honoured; without one the bytes are UTF-8, else GB18030 (which covers GBK).
    """
    line = 0
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            line = line or data.count(b"\n", 0, error.start) + 1
            continue
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise UNREADABLE.error(Location(path, line), "holds a NUL byte, so it is not text")
        return text, encoding
    raise UNREADABLE.error(Location(path, line), "the encoding is not UTF-8, UTF-16 or GB18030")


def decode(data: bytes, path: str) -> str:
    """The text without a byte-order mark, with LF line endings."""
    text = decode_exactly(data, path)[0].lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def searchable(data: bytes) -> bytes:
    """Bytes that spell ASCII as ASCII in every encoding, to tell if a file is worth decoding."""
    return data.replace(b"\0", b"")


def _likely_encodings(data: bytes) -> tuple[str, ...]:
    if data[:1] in b"\xef\xff\xfe\0":
        for mark, encoding in _MARKS:
            if data.startswith(mark):
                return (encoding,)
    # Without a mark, UTF-16 shows in the zero half of its first, ASCII, character.
    if data[:2].count(0) == 1 and len(data) % 2 == 0:
        return ("utf-16-le" if data[0] else "utf-16-be",)
    return "utf-8", "gb18030"
