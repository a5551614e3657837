"""Rules about inputs and outputs."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache

from oppflow.core.findings import Severity, did_you_mean, quoted
from oppflow.core.rules import Rule
from oppflow.core.types import CPU_DTYPE_IDS, DTYPE_IDS, FORMAT_ALIASES, FORMAT_IDS
from oppflow.opinfo.model import items
from oppflow.opinfo.rules.base import TENSORS, Fault, Group, Outline, group_check, op_check
from oppflow.opinfo.vocabulary import DTYPE_LISTS, FORMAT_LISTS

IO_NAME_MISSING = Rule(
    "io-name-missing",
    Severity.ERROR,
    finds="An input or output without a `name`.",
    why="The graph engine and the kernel compiler match tensors by name.",
    fix="add the name that the op's prototype gives this tensor",
)


@group_check(*TENSORS)
def _name(tensor: Group) -> Iterator[Fault]:
    name = tensor.fields.get("name")
    if name is None or not (name or tensor.dialect.is_reference):
        yield tensor.fault(IO_NAME_MISSING, "name", f"{tensor.label} has no name")


PARAM_TYPE = Rule(
    "param-type",
    Severity.ERROR,
    finds="A tensor whose `paramType` is not `required`, `optional` or `dynamic`. Only the "
    "tensors of CPU ops may leave it out.",
    why="It decides how the tensor is passed to the kernel.",
    fix="set paramType to required, optional or dynamic, in lower case",
)
_PARAM_TYPES = ("required", "optional", "dynamic")


@group_check(*TENSORS)
def _param_type(tensor: Group) -> Iterator[Fault]:
    if "paramType" in tensor.fields:
        yield from tensor.expect(PARAM_TYPE, "paramType", _PARAM_TYPES)
    elif not tensor.dialect.is_cpu:
        yield tensor.fault(PARAM_TYPE, "paramType", f"{tensor.label} has no paramType")


UNKNOWN_DTYPE = Rule(
    "unknown-dtype",
    Severity.WARNING,
    finds="A dtype that CANN does not define. AI Core ops write `float16`, CPU ops `DT_FLOAT16`.",
    why="No tensor has that dtype, so the combination is never chosen.",
    fix="correct the spelling; names are case-sensitive",
)
UNKNOWN_FORMAT = Rule(
    "unknown-format",
    Severity.WARNING,
    finds="A format that CANN does not define.",
    why="No tensor has that format, so the combination is never chosen.",
    fix="correct the spelling; names are case-sensitive",
)
EMPTY_LIST_ITEM = Rule(
    "empty-list-item",
    Severity.WARNING,
    finds="An empty list of dtypes or formats, or an empty item in one or in `attr.list`.",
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
def _list_items(tensor: Group) -> Iterator[Fault]:
    for field, noun in (_CPU_LISTS if tensor.dialect.is_cpu else _LISTS).items():
        if field in tensor.fields:
            for rule, complaint, help in _judge_list(tensor.fields[field], noun):
                yield tensor.fault(rule, field, f"{tensor.label}.{field} {complaint}", help)


@lru_cache(maxsize=1 << 12)
def _judge_list(value: str, noun: str) -> list[tuple[Rule, str, str]]:
    rule, known = _NAMES[noun]
    unknown = [item for item in dict.fromkeys(items(value)) if item not in known]
    faults = [
        (rule, f"lists the unknown {noun} {quoted(item)}", _advice(item, known))
        for item in filter(None, unknown[:_MAX_NAMED])
    ]
    if not value or "" in unknown:
        faults.append((EMPTY_LIST_ITEM, "has an empty item" if value else "is empty", ""))
    return faults


def _advice(item: str, known: Collection[str]) -> str:
    if any(mark in item for mark in "，、；; \t"):
        return 'separate the items with a plain comma (",")'
    return did_you_mean(item, known)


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


@group_check(*TENSORS)
def _list_lengths(tensor: Group) -> Iterator[Fault]:
    if tensor.dialect.is_cpu or "dtype" not in tensor.fields:
        return
    expected = _length(tensor.fields["dtype"])
    for field in _LISTS:
        if field in tensor.fields and (length := _length(tensor.fields[field])) != expected:
            yield Fault(
                DTYPE_FORMAT_COUNT if field == "format" else SIDE_LIST_COUNT,
                f"{tensor.label}.{field} has {_items(length)}, "
                f"but {tensor.label}.dtype has {expected}",
                tensor.name,
                field,
                see=(tensor.name, "dtype"),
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
def _combinations(outline: Outline) -> Iterator[Fault]:
    if outline.dialect.is_cpu:
        return
    lengths = {t.name: _length(t.fields["dtype"]) for t in outline.tensors if "dtype" in t.fields}
    if len(set(lengths.values())) < 2:
        return
    [(usual, _)] = Counter(lengths.values()).most_common(1)
    model = next(name for name, length in lengths.items() if length == usual)
    for name, length in lengths.items():
        if length != usual:
            message = f"{name}.dtype has {_items(length)}, but {model}.dtype has {usual}"
            yield Fault(COMBINATION_COUNT, message, name, "dtype", see=(model, "dtype"))


def _length(value: str) -> int:
    return value.count(",") + 1 if value else 0


def _items(count: int) -> str:
    return "1 item" if count == 1 else f"{count} items"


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
def _lists_present(outline: Outline) -> Iterator[Fault]:
    op = outline.op
    if outline.dialect.is_cpu or (op.get("dynamicFormat", "flag") or "").lower() == "true":
        return
    has_pattern = op.get("op", "pattern") is not None
    for tensor in outline.tensors:
        fields = tensor.fields
        if "dtype" not in fields:
            yield tensor.fault(DTYPE_MISSING, "dtype", f"{tensor.label} has no dtype")
        if not (has_pattern or "format" in fields or "unknownshape_format" in fields):
            yield tensor.fault(FORMAT_MISSING, "format", f"{tensor.label} has no format")


INDEX_GAP = Rule(
    "index-gap",
    Severity.ERROR,
    finds="Inputs or outputs that are not numbered 0, 1, 2 and so on. For a CPU op, which need "
    "not declare every tensor, it is a warning.",
    why="CANN's kernel build silently drops every tensor after the gap.",
    fix="renumber the tensors from 0, or add the missing one",
)


@op_check
def _numbering(outline: Outline) -> Iterator[Fault]:
    for side, tensors in ("input", outline.inputs), ("output", outline.outputs):
        indices = {tensor.index for tensor in tensors}
        if indices and max(indices) >= len(indices):
            gap = min(set(range(len(indices))) - indices)
            after = min((t for t in tensors if t.index > gap), key=lambda tensor: tensor.index)
            yield Fault(
                INDEX_GAP,
                f"there is {after.label} but no {side}{gap}",
                after.name,
                absent=(f"{side}{gap}",),
                lenient=outline.dialect.is_cpu,
            )


DUPLICATE_IO_NAME = Rule(
    "duplicate-io-name",
    Severity.WARNING,
    finds="Two inputs, or two outputs, with the same name. An output may share an input's name.",
    why="A look-up by name finds only one of the two.",
    fix="rename one, as the op's prototype has it",
)


@op_check
def _distinct_names(outline: Outline) -> Iterator[Fault]:
    for tensors in outline.inputs, outline.outputs:
        owners: dict[str, Group] = {}
        for tensor in tensors:
            name = tensor.fields.get("name")
            if name and (first := owners.setdefault(name, tensor)) is not tensor:
                message = f"{tensor.label} and {first.label} are both named {quoted(name)}"
                yield Fault(
                    DUPLICATE_IO_NAME, message, tensor.name, "name", see=(first.name, "name")
                )
