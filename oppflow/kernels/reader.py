"""Reading kernel JSON files."""

import json

import msgspec
from msgspec import Struct

from oppflow.core.files import is_lfs_pointer
from oppflow.core.findings import Location, Severity
from oppflow.core.jsontext import MAX_DEPTH, JsonDocument, wrong_type
from oppflow.core.rules import LIMIT_EXCEEDED, Rule
from oppflow.core.text import decode_exactly
from oppflow.kernels.model import Kernel, KernelFile, Verbatim

MAX_KERNEL_BYTES = 16 << 20

JSON_INVALID = Rule(
    "kernel-json-invalid",
    Severity.ERROR,
    finds="A JSON file among kernels that does not parse, or has a member of the wrong type.",
    why="The runtime cannot load that kernel. An interrupted compile or copy is the usual cause.",
    fix="compile the kernel again, or repair or remove the file",
    fatal=True,
)
LFS_POINTER = Rule(
    "kernel-lfs-pointer",
    Severity.ERROR,
    finds="A kernel's binary or JSON file that is only a Git LFS pointer.",
    why="The checkout never fetched the file, so the package would ship a few lines of text.",
    fix="run `git lfs pull`",
    fatal=True,
)


class _VerbatimKernel(Struct, frozen=True, rename="camel", gc=False):
    support_info: Verbatim | None = None


_decode_kernel = msgspec.json.Decoder(Kernel).decode
_decode_verbatim = msgspec.json.Decoder(_VerbatimKernel).decode

_NOT_OPENERS = bytes(set(range(256)) - set(b"[{"))
_NUMBER_MARKS = bytes.maketrans(b"123456789eE", b"000000000..")


def may_be_kernel(name: str) -> bool:
    """Judges a file's name. Tuning data is named like JSON too, but holds a document per line."""
    name = name.lower()
    return name.endswith(".json") and name[0] != "." and not name.endswith("_runtime_kb.json")


def read_kernel(data: bytes, path: str) -> KernelFile | None:
    """None for JSON of another kind. Raises `InputError`."""
    if len(data) > MAX_KERNEL_BYTES:
        message = f"larger than the limit of {MAX_KERNEL_BYTES >> 20} MiB for a kernel's JSON"
        raise LIMIT_EXCEEDED.error(Location(path), message)
    if is_lfs_pointer(data):
        raise LFS_POINTER.error(Location(path), "a Git LFS pointer, not the kernel's JSON")
    text, encoding = decode_exactly(data, path)
    if _is_plain(source := text.encode()):
        try:
            kernel, verbatim = _parse(source)
            if _has_plain_numbers(verbatim):
                return KernelFile(path, data, text, encoding, kernel, verbatim)
        except msgspec.DecodeError:
            pass  # The general route finds the cause and the line.
    document = JsonDocument(text, path, JSON_INVALID)
    if not isinstance(document.value, dict) or "binFileName" not in document.value:
        return None
    try:
        return KernelFile(path, data, text, encoding, *_parse(json.dumps(document.value).encode()))
    except msgspec.ValidationError as error:
        raise JSON_INVALID.error(*wrong_type(error, document)) from None


def document_of(file: KernelFile) -> JsonDocument:
    """The slower view that knows where each value stands."""
    return JsonDocument(file.text, file.path, JSON_INVALID)


def _is_plain(data: bytes) -> bool:
    """Whether there is nothing to unescape, and too few brackets to nest too deep."""
    return b"\\" not in data and len(data.translate(None, _NOT_OPENERS)) < MAX_DEPTH


def _has_plain_numbers(verbatim: Verbatim) -> bool:
    """The tensors are copied unparsed, so they must hold no float or huge integer."""
    marks = b"".join((verbatim.inputs, verbatim.outputs)).translate(_NUMBER_MARKS)
    return b"0." not in marks and b"0" * 20 not in marks


def _parse(data: bytes) -> tuple[Kernel, Verbatim]:
    return _decode_kernel(data), _decode_verbatim(data).support_info or Verbatim()
