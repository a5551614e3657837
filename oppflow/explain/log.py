"""The failed calls in a device log."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from oppflow.core.findings import UsageError
from oppflow.core.socs import soc_named
from oppflow.core.types import COMPILER_DTYPES, FORMAT_IDS, intended_type
from oppflow.explain.model import CallTensor, OpCall
from oppflow.kernels.codes import IMPL_MODES

MAX_LOG_BYTES = 16 << 20
MAX_CALLS = 200
MAX_TENSORS = 256

_FORMAT_NAMES = {number: name for name, number in FORMAT_IDS.items()}
_IMPL_MODE_NAMES = {str(number): name for name, number in IMPL_MODES.items()}

# Colour codes, raw or as a CI page or a JSON string spells them.
_COLOUR = re.compile(r"(?:\x1b|\\x1[bB]|\\033|\\u001[bB]|\^\[)\[[0-9;]{0,40}[A-Za-z]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_NAME = r"\w{1,200}+"
_TENSOR = re.compile(rf"[\s,]*+\w*+\s?\(\s*+({_NAME}),\s*+({_NAME})\s*+\)")
_OUTPUTS_FOLLOW = re.compile(r"[\s,]*+get io output info is")
_END_OF_TENSORS = re.compile(r"[\s,]*+but\s|\.(?!\.)")
_KEY_ITEM = re.compile(r"\n?(?:dynamic\snum:(\d{1,9})|c0:-?\d+|(\w+))(?:/|(?=[.|]))")
_MENTION = re.compile(rf"OpName:\[({_NAME})\]|\b(aclnn[A-Z]\w{{0,200}})")
_LOG_NAME = re.compile(r"(aclnn[A-Za-z0-9]+)_\d+(?:_(\w+?)(?:AiCore)?)?")


def dtype_named(word: str) -> str | None:
    return intended_type(word, COMPILER_DTYPES)


def format_named(word: str) -> str | None:
    return intended_type(word, FORMAT_IDS)


def read_log(text: str, op: str = "") -> list[OpCall]:
    """Each call once, in order. `op` is used where a message names no op."""
    text = _ESCAPED_SPACE.sub("\n", _COLOUR.sub("", text))
    mentions = list(_MENTION.finditer(text))
    starts = [mention.start() for mention in mentions]
    calls: dict[OpCall, int] = {}
    for pattern, read in _WORDINGS:
        for match in pattern.finditer(text):
            call = read(match)
            name = call.op or op or _op_around(match, mentions, bisect(starts, match.start()))
            calls.setdefault(replace(call, op=_without_counter(name)), match.start())
            if len(calls) > MAX_CALLS:
                raise UsageError(f"the log holds more than the limit of {MAX_CALLS} distinct calls")
    ordered = sorted(calls, key=calls.__getitem__)
    # One log comes from one machine, unless it says otherwise.
    if len(socs := {call.soc for call in ordered if call.soc}) == 1:
        ordered = list(dict.fromkeys(replace(call, soc=min(socs)) for call in ordered))
    return ordered


def _op_around(message: re.Match[str], mentions: list[re.Match[str]], following: int) -> str:
    """The op named on the message's line or above it, or else the first below."""
    near = mentions[max(following - 1, 0) : following + 1]
    if not near:
        return ""

    def is_on_another_line(mention: re.Match[str]) -> bool:
        return message.string.find("\n", *sorted((mention.start(), message.start()))) >= 0

    mention = min(near, key=is_on_another_line)
    return mention[1] or mention[2]


def _without_counter(name: str) -> str:
    """The runtime calls an op `aclnnAdds_3_Add`: the interface, a counter, then the op."""
    match = _LOG_NAME.fullmatch(name)
    return match[2] or match[1] if match else name


def _tensor(dtype: str, form: str | None) -> CallTensor:
    """A name that is not known stays as it is, and then equals no kernel's."""
    return CallTensor(dtype_named(dtype) or dtype, form and (format_named(form) or form))


def _following(pattern: re.Pattern[str], text: str, start: int) -> Iterator[re.Match[str]]:
    # A key has up to three items for a tensor.
    for _ in range(MAX_TENSORS * (3 if pattern is _KEY_ITEM else 1) + 1):
        if not (match := pattern.match(text, start)):
            return
        yield match
        start = match.end()
    raise UsageError(f"a call in the log has more than the limit of {MAX_TENSORS} tensors")


def _integral_key(match: re.Match[str]) -> OpCall:
    tensors: list[CallTensor] = []
    for item in _following(_KEY_ITEM, match.string, match.end()):
        length, word = item.groups()
        if length and tensors:
            tensors[-1] = replace(tensors[-1], length=int(length))
        elif word and tensors and tensors[-1].format is None:
            tensors[-1] = replace(tensors[-1], format=format_named(word) or word)
        elif word:
            tensors.append(_tensor(word, None))
    return OpCall(
        op=match["op"],
        kind="composite",
        tensors=tuple(tensors),
        written_as="key",
        deterministic=match["deterministic"] == "1",
        impl_mode=_IMPL_MODE_NAMES.get(match["mode"], "high_performance"),
    )


def _named_tensors(match: re.Match[str]) -> OpCall:
    text, end = match.string, match.end()
    found = list(_following(_TENSOR, text, end))
    if found and (outputs := _OUTPUTS_FOLLOW.match(text, found[-1].end())):
        found += _following(_TENSOR, text, outputs.end())
    return OpCall(
        kind="single-op",
        tensors=tuple(None if item[1] == "NULL" else _tensor(item[1], item[2]) for item in found),
        written_as="names",
        is_whole=bool(found and _END_OF_TENSORS.match(text, found[-1].end())),
    )


def _refused_format(match: re.Match[str]) -> OpCall:
    # The higher bytes hold a sub-format, which the lookup ignores.
    number = int(match["format"]) & 0xFF
    position = match["side"], int(match["index"])
    name = _FORMAT_NAMES.get(number, f"format {number}")
    return OpCall(kind="composite", refused_format=(position, name))


def _composite(match: re.Match[str]) -> OpCall:
    return OpCall(kind="composite", op=match.groupdict().get("op") or "")


def _single_op(match: re.Match[str]) -> OpCall:
    op, soc = map(match.groupdict().get, ("op", "soc"))
    return OpCall(kind="single-op", op=op or "", soc=soc_named(soc) if soc else None)


_OP, _SOC = f"(?P<op>{_NAME})", r"(?P<soc>[\w-]{1,40}+)"
_READERS: dict[str, Callable[[re.Match[str]], OpCall]] = {
    rf"Cannot find bin of op {_OP}(?:, integral key (?P<deterministic>\d)/(?P<mode>\w)/\|)?": (
        _integral_key
    ),
    rf"Cannot find binary for op {_OP}": _composite,
    r"Cannot find any bin for (?P<side>input|output) (?P<index>\d{1,9}) with \[storage format "
    r"(?P<format>\d{1,12})": _refused_format,
    rf"Op {_OP} does not has any binary": _composite,
    rf"EZ1013(?:[^\n]{{0,300}}?configuration file of operator {_OP})?": _composite,
    rf"the JSON configuration file of operator {_OP} cannot be found": _composite,
    rf"socVersion \[{_SOC}\] does not support opType(?: \[{_OP}\])?": _single_op,
    rf"SoC version {_SOC} verification failed(?:[^\n]{{0,300}}?to which the {_OP} operator)?": (
        _single_op
    ),
    r"get io input info is": _named_tensors,
    r"details of parameter are": _named_tensors,
    r"binary bin not found": _single_op,
    rf"Cannot find kernel file for operator {_OP}": _single_op,
    r"read binary_info_config\.json failed": _single_op,
    r"Failed to parse file binary_info_config\.json": _single_op,
}
# A pasted line may have been wrapped at any space.
_WORDINGS = [(re.compile(text.replace(" ", r"\s++")), read) for text, read in _READERS.items()]
