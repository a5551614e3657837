"""Whole entries: redundant ones go, and the dtypes that lack one get one."""

from collections.abc import Hashable, Iterable, Iterator
from functools import reduce
from operator import or_

from msgspec.json import decode, encode

from oppflow.binconfig.agreement import TENSOR_COUNT, check_agreement
from oppflow.binconfig.consistency import DUPLICATE_ENTRY, OPTIONAL_UNCOVERED, REDUNDANT_ENTRY
from oppflow.binconfig.faults import JsonProblem
from oppflow.binconfig.members import MAX_ITEMS, JsonObject, canonical
from oppflow.binconfig.operands import VALUE_MEMBERS
from oppflow.binconfig.reader import parse, read_config
from oppflow.binconfig.rows import DTYPE_UNCOVERED, DTYPE_UNDECLARED, rows_served
from oppflow.core.types import FORMATS_LIKE_ND
from oppflow.fixes.configs.attributes import serve_any_value
from oppflow.fixes.configs.combinations import Combination, differences, each_tensor, present
from oppflow.fixes.configs.draft import ConfigDraft, repairs
from oppflow.fixes.configs.names import unused_name
from oppflow.kernelplan.derived import named_entry
from oppflow.kernels.codes import width_class

_FEWER_KERNELS = "fewer kernels are built, and the entry may have been meant to differ"


@repairs(DUPLICATE_ENTRY, "remove the later entry", unsafe=_FEWER_KERNELS)
@repairs(
    REDUNDANT_ENTRY,
    "keep the first entry, with null for the attribute values that differed",
    unsafe=_FEWER_KERNELS,
)
def _redundant(draft: ConfigDraft, problem: JsonProblem) -> None:
    assert isinstance(problem.see, tuple)
    others = {a["name"]: a for a in draft.entry(problem).get("attrs") or () if a}
    for kept in filter(None, draft.at(problem.see).get("attrs") or ()):
        other = others.get(kept["name"], {})
        if any(kept.get(member) != other.get(member) for member in VALUE_MEMBERS):
            serve_any_value(kept)
    draft.unwanted.add(int(problem.keys[1]))


def add_missing_entries(draft: ConfigDraft, _: JsonProblem) -> None:
    """In mode 0, rows that differ only in optional tensors share a key, and so an entry."""
    if draft.has_written_keys:
        return
    by_optional = draft.mode.value == "1" and not draft.config.has_placeholders
    served = reduce(or_, rows_served(draft.config.binaries, draft.op, with_optional=by_optional), 0)
    models = list(draft.top["op_list"])
    rows = (row for number, row in enumerate(draft.combinations.rows) if not served >> number & 1)
    _add(draft, (_like(model, row) for row in rows for model in _models(draft, models, row)))


@repairs(
    DTYPE_UNCOVERED,
    "add an entry for each combination, modelled on the nearest one",
    unsafe="more kernels are built, and the source may not compile for their dtypes",
)
def _uncovered(draft: ConfigDraft, problem: JsonProblem) -> None:
    """A fix that left some rows without an entry would only turn the finding into another."""
    add_missing_entries(draft, problem)
    if len(draft.top["op_list"]) == len(draft.config.binaries):
        return
    config, _ = read_config(parse(encode(draft.top).decode()))
    if any(fault.rule is DTYPE_UNCOVERED for fault in check_agreement(config, draft.op)):
        draft.top = decode(encode(draft.document.value))


@repairs(
    DTYPE_UNDECLARED,
    "give optional tensors the dtypes of the one unbuilt combination that the entry can stand for",
    unsafe="the kernel is compiled for other dtypes",
)
def _undeclared(draft: ConfigDraft, problem: JsonProblem) -> None:
    """If a required tensor differs, the definition may just as well be the one that is wrong."""
    tensors, binaries = present(draft.entry(problem)), draft.config.binaries
    is_ragged = any(other.rule is TENSOR_COUNT for other in draft.problems)
    if is_ragged or any("dtypeForBinQuery" in tensor for tensor in tensors.values()):
        return
    built = reduce(or_, rows_served(binaries, draft.op, with_optional=True))
    free = rows_of(draft, problem) & ~built
    optional = {slot: t for slot, t in tensors.items() if slot not in draft.combinations.needed}
    choices = [
        {slot: row[slot][0] for slot, tensor in optional.items() if tensor["dtype"] != row[slot][0]}
        for number, row in enumerate(draft.combinations.rows)
        if free >> number & 1
    ]
    best = min(choices, key=len, default={})
    if any(len(choice) == len(best) and choice != best for choice in choices):
        return
    # A hand-written key may spell out a dtype that tells entries apart.
    columns = ([getattr(binary, side)[position] for binary in binaries] for side, position in best)
    if draft.has_written_keys and any(len({t.dtype for t in c if t}) > 1 for c in columns):
        return
    for slot, dtype in best.items():
        optional[slot]["dtype"] = dtype


@repairs(
    OPTIONAL_UNCOVERED,
    "add entries without the optional inputs, where mode 0 could not tell the entries apart",
    unsafe="more kernels are built, and the source may not compile without those inputs",
)
def _absent_inputs(draft: ConfigDraft, problem: JsonProblem) -> None:
    if not (draft.config.op_type and draft.needs_optional_in_keys):
        return
    position, entries = int(problem.keys[3]), draft.top["op_list"]
    if len(entries) <= MAX_ITEMS:  # Each input doubles them.
        _add(draft, [_without(entry, position) for entry in entries])


def rows_of(draft: ConfigDraft, problem: JsonProblem) -> int:
    """The rows that have the dtypes of this entry's required and dynamic tensors."""
    own = [binary for binary in draft.config.binaries if binary.number == problem.keys[1]]
    return rows_served(own, draft.op, with_optional=False)[0]


def _add(draft: ConfigDraft, entries: Iterable[JsonObject]) -> None:
    """Those that get a key of their own."""
    seen = {_key(draft, entry) for entry in draft.top["op_list"]}
    for entry in entries:
        if (key := _key(draft, entry)) not in seen:
            seen.add(key)
            name = named_entry(draft.top["op_type"], entry | {"bin_filename": ""})["bin_filename"]
            draft.top["op_list"].append(entry | {"bin_filename": unused_name(draft, name)})


def _without(entry: JsonObject, position: int) -> JsonObject:
    return entry | {"inputs": [None if n == position else v for n, v in enumerate(entry["inputs"])]}


def _models(
    draft: ConfigDraft, entries: list[JsonObject], row: Combination
) -> Iterator[JsonObject]:
    """The nearest entry, and its variants for other attribute values and absent tensors."""

    def distance(entry: JsonObject) -> tuple[int, ...]:
        tensors = present(entry)
        return *differences({s: tensors[s] for s in needed if s in tensors}, row), -len(tensors)

    def types(entry: JsonObject) -> list[tuple[str, str]]:
        return [(t["dtype"], t["format"]) for slot, t in present(entry).items() if slot in needed]

    needed = draft.combinations.needed
    # The last of equals, because it is beside the new entry.
    nearest = min(reversed(entries), key=distance)
    if draft.mode.value == "0":
        yield nearest
    else:
        yield from (entry for entry in entries if types(entry) == types(nearest))


def _like(model: JsonObject, row: Combination) -> JsonObject:
    entry: JsonObject = decode(encode(model))
    for (side, position), (dtype, form) in row.items():
        for tensor in each_tensor(entry[side][position]):
            # Query lists name the model's rows.
            tensor.pop("dtypeForBinQuery", None)
            tensor.pop("formatForBinQuery", None)
            tensor["dtype"] = dtype
            is_agnostic = tensor.get("format_match_mode") == "FormatAgnostic"
            if not (is_agnostic and tensor["format"] == "ND" and form in FORMATS_LIKE_ND):
                tensor["format"] = form
    return entry


def _key(draft: ConfigDraft, entry: JsonObject) -> Hashable:
    """What the entry's key is made of. An absent tensor leaves no gap in it."""
    is_mode_0 = draft.mode.value == "0"
    has_optional = not (is_mode_0 or draft.config.has_placeholders)
    tensors = [
        (_keyed_dtype(tensor), tensor["format"])
        for tensor in present(entry).values()
        if has_optional or tensor.get("paramType") != "optional"
    ]
    return *tensors, None if is_mode_0 else canonical(entry.get("attrs"))


def _keyed_dtype(tensor: JsonObject) -> str:
    dtype: str = tensor["dtype"]
    return width_class(dtype) if tensor.get("dtype_match_mode") else dtype
