"""Rules about the lists of dtypes and formats that a tensor supports."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache

from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule
from oppflow.core.types import CPU_DTYPE_IDS, DTYPE_IDS, FORMAT_ALIASES, FORMAT_IDS, type_hint
from oppflow.core.wording import item_count
from oppflow.opinfo.rules.base import TENSORS, FieldProblem, Group, Outline, group_check, op_check
from oppflow.opinfo.vocabulary import DTYPE_LISTS, FORMAT_LISTS

UNKNOWN_DTYPE = Rule(
    "unknown-dtype",
    Severity.WARNING,
    finds="A dtype that CANN does not define. AI Core ops write `float16`, CPU ops `DT_FLOAT16`. "
    "In an AI Core op's `dtype` list, it is an error when a package is built.",
    why="No tensor has that dtype, so the combination is never chosen.",
    fix="correct the spelling; names are case-sensitive",
)
UNKNOWN_FORMAT = Rule(
    "unknown-format",
    Severity.WARNING,
    finds="A format that CANN does not define. In an AI Core op's `format` list, it is an error "
    "when a package is built.",
    why="No tensor has that format, so the combination is never chosen.",
    fix="correct the spelling; names are case-sensitive",
)
EMPTY_LIST_ITEM = Rule(
    "empty-list-item",
    Severity.WARNING,
    finds="An empty list of dtypes or formats, or an empty item in one or in `attr.list`. "
    "An empty item is an error where it would stop CANN's packaging script.",
    why="An empty item matches nothing, yet it counts as a position in the list.",
    fix="fill in the item, or remove the stray comma or the empty key",
)
_NAMES: dict[str, tuple[Rule, Collection[str]]] = {
    "dtype": (UNKNOWN_DTYPE, DTYPE_IDS),
    "CPU dtype": (UNKNOWN_DTYPE, CPU_DTYPE_IDS),
    "format": (UNKNOWN_FORMAT, FORMAT_IDS.keys() | FORMAT_ALIASES),
}
_LISTS = dict.fromkeys(DTYPE_LISTS, "dtype") | dict.fromkeys(FORMAT_LISTS, "format")
_CPU_LISTS = {"type": "CPU dtype", "format": "format"}
_MAX_NAMED = 10


@group_check(*TENSORS)
def _list_items(tensor: Group) -> Iterator[FieldProblem]:
    for field, noun in (_CPU_LISTS if tensor.dialect.is_cpu else _LISTS).items():
        if field in tensor.fields:
            yield from _judge_list(field, tensor.fields[field], noun)


@lru_cache(maxsize=1 << 12)
def _judge_list(field: str, value: str, noun: str) -> list[FieldProblem]:
    rule, known = _NAMES[noun]
    unknown = sorted(set(map(str.strip, set(value.split(",")))).difference(known))
    faults = [
        FieldProblem(
            rule,
            f"lists the unknown {noun} {quoted(item)}",
            field,
            help=_advice(item, known),
            item=item,
        )
        for item in filter(None, unknown[:_MAX_NAMED])
    ]
    if "" in unknown:
        faults.append(
            FieldProblem(EMPTY_LIST_ITEM, "has an empty item" if value else "is empty", field)
        )
    return faults


def _advice(item: str, known: Collection[str]) -> str:
    if any(mark in item for mark in "，、；; \t"):
        return 'separate the items with a plain comma (",")'
    return type_hint(item, known)


DTYPE_FORMAT_COUNT = Rule(
    "dtype-format-count",
    Severity.ERROR,
    finds="An AI Core tensor whose `dtype` and `format` lists differ in length.",
    why="The lists are read in pairs. CANN's kernel build crashes on the shorter one.",
    fix="give one format for each dtype, repeating it where needed",
)
SIDE_LIST_COUNT = Rule(
    "side-list-count",
    Severity.WARNING,
    finds="An `unknownshape_format`, `for_bin_dtype` or `for_bin_format` list whose length "
    "differs from that of `dtype`.",
    why="These lists are read position by position beside `dtype`.",
    fix="give one item for each dtype",
)
_BESIDE_DTYPE = [field for field in _LISTS if field != "dtype"]


@group_check(*TENSORS)
def _list_lengths(tensor: Group) -> Iterator[FieldProblem]:
    fields = tensor.fields
    if tensor.dialect.is_cpu or "dtype" not in fields:
        return
    expected = _length(fields["dtype"])
    for field in _BESIDE_DTYPE:
        if field in fields and (length := _length(fields[field])) != expected:
            rule = DTYPE_FORMAT_COUNT if field == "format" else SIDE_LIST_COUNT
            yield FieldProblem(
                rule, f"has {item_count(length)}, but the tensor's dtype has {expected}", field
            )


COMBINATION_COUNT = Rule(
    "combination-count",
    Severity.ERROR,
    finds="Tensors of one AI Core op whose `dtype` lists differ in length.",
    why="Position i of all the lists is one supported combination. CANN's kernel build crashes "
    "on the shorter list.",
    fix="give every tensor one dtype for each combination, repeating it where needed",
)


@op_check
def _combinations(outline: Outline) -> Iterator[FieldProblem]:
    if outline.op.is_cpu or len(set(map(_length, outline.dtype_lists - {None}))) < 2:
        return
    lengths = {name: _length(f["dtype"]) for name, f in outline.tensors.items() if "dtype" in f}
    [(usual, _)] = Counter(lengths.values()).most_common(1)
    model = next(name for name, length in lengths.items() if length == usual)
    for name, length in lengths.items():
        if length != usual:
            complaint = f"has {item_count(length)}, but {model}.dtype has {usual}"
            yield FieldProblem(COMBINATION_COUNT, complaint, "dtype", name, see=(model, "dtype"))


@lru_cache(maxsize=1 << 12)
def _length(value: str) -> int:
    return value.count(",") + 1 if value else 0


DTYPE_MISSING = Rule(
    "dtype-missing",
    Severity.WARNING,
    finds="An AI Core tensor without `dtype`, in an op that does not set `dynamicFormat.flag`.",
    why="Nothing then says which dtypes the op supports.",
    fix="list the dtypes, or set dynamicFormat.flag=true if the op selects them in code",
)
FORMAT_MISSING = Rule(
    "format-missing",
    Severity.WARNING,
    finds="An AI Core tensor with neither `format` nor `unknownshape_format`, in an op that sets "
    "neither `dynamicFormat.flag` nor `op.pattern`.",
    why="Nothing then says which formats the op supports.",
    fix="list the formats, or set op.pattern, or dynamicFormat.flag=true",
)


@op_check
def _lists_present(outline: Outline) -> Iterator[FieldProblem]:
    op = outline.op
    if outline.dialect.is_cpu or (op.get("dynamicFormat", "flag") or "").lower() == "true":
        return
    has_pattern = op.get("op", "pattern") is not None
    for name, fields in outline.tensors.items():
        if "dtype" not in fields:
            yield FieldProblem(DTYPE_MISSING, "is not set", "dtype", name)
        if not (has_pattern or "format" in fields or "unknownshape_format" in fields):
            yield FieldProblem(FORMAT_MISSING, "is not set", "format", name)
