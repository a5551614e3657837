"""Expansion: from columns and sets to one dtype and one format per tensor and row."""

from collections import Counter
from collections.abc import Sequence
from math import prod

from oppflow.core.findings import Finding, InputError, quoted
from oppflow.core.rules import LIMIT_EXCEEDED
from oppflow.core.wording import item_count
from oppflow.cpp.context import Context
from oppflow.opdef.merging import Leader, is_imposed
from oppflow.opdef.model import METHODS, QUERIES, Stated, TensorDef
from oppflow.opdef.rules import COLUMN_LENGTH, FOLLOW

MAX_ROWS = 100_000

Lists = dict[str, Sequence[str]]
"""A tensor's dtypes, formats and query lists by op-info field, each with an item per row."""

_Key = tuple[int, str]
"""A tensor's position, and "dtype" or "format"."""


def expanded(tensors: list[TensorDef], context: Context, faults: list[Finding]) -> list[Lists]:
    """Raises `InputError` when the lists do not make rows."""
    own = {
        (position, field): given
        for position, tensor in enumerate(tensors)
        for field in QUERIES
        if (given := tensor.stated.get(field))
        and isinstance(given.value, tuple)
        and not is_imposed(tensor, field)
    }
    length = _column_length(tensors, {key: given for key, given in own.items() if not given.is_set})
    sets = {key: len(given.value) for key, given in own.items() if given.is_set}
    count = length * prod(sets.values())
    if count > MAX_ROWS:
        where = max(own.values(), key=lambda given: len(given.value)).where
        raise LIMIT_EXCEEDED.error(where, f"the lists expand to more than {MAX_ROWS:,} rows")
    for _ in tensors:
        context.handle(count)

    # Which item of a list each row takes. Columns vary slowest, and the last set fastest.
    stride = count // length
    by_column = range(count) if stride == 1 else [row // stride for row in range(count)]
    picks: dict[_Key, Sequence[int]] = {}
    for key, size in sets.items():
        stride //= size
        picks[key] = [row // stride % size for row in range(count)]

    inputs = {t.name: position for position, t in enumerate(tensors) if t.side == "input"}
    result = []
    for position, tensor in enumerate(tensors):
        lists: Lists = {}
        for field, query in QUERIES.items():
            source = _source(position, field, tensors, inputs, faults)
            rows = picks.get((source, field), by_column)
            if fixed := _fixed(tensors[source], field):
                lists[field] = fixed * count
                if source == position and is_imposed(tensor, field):
                    continue
            elif given := own.get((source, field)):
                lists[field] = _picked(given.value, rows)
            if given := tensor.stated.get(query):
                lists[query] = _query(tensor, query, given, rows)
        result.append(lists)
    return result


def _column_length(tensors: list[TensorDef], columns: dict[_Key, Stated]) -> int:
    lengths = [len(given.value) for given in columns.values()]
    if len(set(lengths)) <= 1:
        return lengths[0] if lengths else 1
    usual = Counter(lengths).most_common(1)[0][0]
    (odd_key, odd), (usual_key, example) = (
        next(item for item in columns.items() if (len(item[1].value) == usual) == wanted)
        for wanted in (False, True)
    )
    message = (
        f"{METHODS[odd_key[1]]} of {tensors[odd_key[0]]} has {item_count(len(odd.value))}, "
        f"but {METHODS[usual_key[1]]} of {tensors[usual_key[0]]} has {usual}"
    )
    raise InputError(COLUMN_LENGTH.at(odd.where, message, see=example.where))


def _source(
    position: int,
    field: str,
    tensors: list[TensorDef],
    inputs: dict[str, int],
    faults: list[Finding],
) -> int:
    """The position of the tensor whose list this one takes: usually its own."""
    tensor = tensors[position]
    if isinstance(leader := tensor.get(field), Leader):
        return inputs[leader.name]
    if field == "dtype" and isinstance(name := tensor.get("To"), str):
        if name in inputs and not isinstance(tensors[inputs[name]].get("To"), str):
            return _source(inputs[name], field, tensors, inputs, faults)
        reason = "itself uses To with a name" if name in inputs else "is not an input"
        message = f"{tensor} takes the dtypes of {quoted(name)}, which {reason}"
        faults.append(FOLLOW.at(tensor.stated["To"].where, message, subject=tensor.subject("To")))
    return position


def _fixed(tensor: TensorDef, field: str) -> tuple[str, ...] | None:
    """The one item that every row has, if that is so without a list."""
    if field == "dtype":
        return to if isinstance(to := tensor.get("To"), tuple) else None
    return ("ND",) if field not in tensor.stated or is_imposed(tensor, field) else None


def _picked(items: tuple[str, ...], rows: Sequence[int]) -> Sequence[str]:
    return items[: len(rows)] if isinstance(rows, range) else [items[index] for index in rows]


def _query(tensor: TensorDef, field: str, given: Stated, rows: Sequence[int]) -> Sequence[str]:
    if field == "for_bin_format" and "format" not in tensor.stated:
        # The default format is a set of one.
        rows = [0] * len(rows)
    if (needed := max(rows) + 1) > len(given.value):
        message = (
            f"{METHODS[field]} of {tensor} has {item_count(len(given.value))}, but needs {needed}"
        )
        raise COLUMN_LENGTH.error(given.where, message)
    return _picked(given.value, rows)
