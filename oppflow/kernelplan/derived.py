"""The `op_list` that a build derives from an op's op-info when no binary config gives one."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from oppflow.binconfig.members import JsonObject
from oppflow.core.names import snake_case
from oppflow.opinfo.model import OpInfo, Tensor

_Row = tuple[tuple[str, str], ...]
"""A dtype and a format for each input and output."""

_ZEROS: dict[str, object] = {
    "str": "",
    "int": 0,
    "float": 0.0,
    "bool": False,
    "list_bool": [],
    "list_int": [],
    "list_float": [],
    "list_list_int": [[]],
}


class NoRows(Exception):
    """The op-info's lists do not make up rows. The message says why."""


def derived_entries(op: OpInfo, *, fold: bool) -> list[JsonObject]:
    """An entry for each row that differs from the earlier ones in more than optional tensors.

    With `fold`, the rows that `for_bin_dtype` and `for_bin_format` send to one row share its entry.
    """
    inputs = op.tensors("input")
    tensors = inputs + op.tensors("output")
    rows = _rows(tensors, [(tensor.dtypes, tensor.formats) for tensor in tensors])
    served: dict[int, list[_Row]] = {number: [] for number in range(len(rows))}
    if fold and any(tensor.query_dtypes or tensor.query_formats for tensor in tensors):
        served = _folded(tensors, rows)
    types = [(attribute.name, snake_case(attribute.type)) for attribute in op.attributes()]
    attrs = [{"name": name, "dtype": dtype, "value": _ZEROS.get(dtype)} for name, dtype in types]
    needed = [n for n, tensor in enumerate(tensors) if tensor.param_type in ("required", "dynamic")]

    entries: dict[_Row, JsonObject] = {}
    for number, group in served.items():
        row = rows[number]
        if (identity := tuple(row[n] for n in needed)) in entries:
            continue
        slots = [
            _slot(tensor, n if n < len(inputs) else n - len(inputs), row[n], [r[n] for r in group])
            for n, tensor in enumerate(tensors)
        ]
        entry = {
            "bin_filename": "",
            "inputs": slots[: len(inputs)],
            "outputs": slots[len(inputs) :],
        }
        entries[identity] = named_entry(op.name, entry | {"attrs": attrs} if attrs else entry)
    return list(entries.values())


def _rows(tensors: list[Tensor], columns: list[tuple[Sequence[str], Sequence[str]]]) -> list[_Row]:
    if not tensors:
        return [()]
    if not all(dtypes and formats for dtypes, formats in columns):
        raise NoRows("a tensor lists no dtypes or no formats")
    if any(len(items) != len(tensors[0].dtypes) for column in columns for items in column):
        raise NoRows("its dtype and format lists differ in length")
    return list(zip(*(zip(*column, strict=True) for column in columns), strict=True))


def _folded(tensors: list[Tensor], rows: list[_Row]) -> dict[int, list[_Row]]:
    """The numbers of the rows that stay, in order, each with the rows that its kernel serves."""
    columns = [(t.query_dtypes or t.dtypes, t.query_formats or t.formats) for t in tensors]
    groups = defaultdict(list)
    for number, target in enumerate(_rows(tensors, list(columns))):
        groups[target].append(number)
    heads = {row: number for number, row in enumerate(rows)}
    folds = {
        heads[target]: group
        for target, group in groups.items()
        if target in heads and group != [heads[target]]
    }
    plain = set(range(len(rows))).difference(*folds.values())
    served: dict[int, list[_Row]] = {number: [] for number in sorted(plain | folds.keys())}
    for head, group in folds.items():
        served[head] = [rows[number] for number in ([*group, head] if head in plain else group)]
    return served


def _slot(
    tensor: Tensor, index: int, own: tuple[str, str], queries: list[tuple[str, str]]
) -> JsonObject | list[JsonObject]:
    members = {
        "name": tensor.name,
        "index": index,
        "dtype": own[0],
        "dtypeForBinQuery": [dtype for dtype, _ in queries],
        "format": own[1],
        "formatForBinQuery": [form for _, form in queries],
        "paramType": tensor.param_type,
        "shape": [-2],
        "format_match_mode": "FormatAgnostic",
    }
    if not queries:
        del members["dtypeForBinQuery"], members["formatForBinQuery"]
    return [members] if tensor.param_type == "dynamic" else members


def named_entry(op_type: str, entry: JsonObject) -> JsonObject:
    # The same text as json.dumps(indent=2) gives, whose indenting is several times slower.
    text = msgspec.json.format(json.dumps({"op_type": op_type, "op_list": [entry]}), indent=2)
    digest = hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
    return entry | {"bin_filename": f"{op_type}_{digest}"}
