"""A binary config against the rows of its definition: the dtypes and formats that go together.

A set of rows is an integer with one bit for each, so that an entry is matched against thousands of
rows with one AND per tensor.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import and_, or_

from oppflow.binconfig.faults import Fault, abridged
from oppflow.binconfig.model import Binary, Operand, tensor_label
from oppflow.core.findings import Severity, printable
from oppflow.core.rules import Rule
from oppflow.core.types import DTYPE_ALIASES, FORMAT_ALIASES
from oppflow.opinfo.model import Tensor

DTYPE_UNDECLARED = Rule(
    "binary-dtype-undeclared",
    Severity.WARNING,
    finds="An entry of a binary config whose dtypes are not one of the definition's combinations.",
    why="The kernel is built and shipped, but calls that are checked against the definition never "
    "reach it.",
    fix="add the combination to the definition, or correct or remove the entry",
)
FORMAT_UNDECLARED = Rule(
    "binary-format-undeclared",
    Severity.WARNING,
    finds="An entry of a binary config whose formats the definition does not list with its dtypes.",
    why="The kernel is keyed by a format that the definition does not offer.",
    fix='correct the format in either file, or set "format_match_mode": "FormatAgnostic"',
)
DTYPE_UNCOVERED = Rule(
    "binary-dtype-uncovered",
    Severity.WARNING,
    finds="A combination of dtypes in the definition that no entry of the binary config builds.",
    why="Such a call is accepted, and then fails on the device for want of a kernel.",
    fix="add an entry for each, or take them out of the definition for this SoC",
)


class _Column:
    """One tensor of the definition, and the rows in which it has each dtype and format."""

    def __init__(self, side: str, position: int, tensor: Tensor) -> None:
        self.keys = side, position
        self.label = tensor_label(side, position, tensor.name)
        self.tensor = tensor
        self._dtypes = _rows_by_word(DTYPE_ALIASES, tensor.dtypes, tensor.query_dtypes)
        self._formats = _rows_by_word(FORMAT_ALIASES, tensor.formats, tensor.query_formats)

    def with_dtype(self, operand: Operand, dtype: str) -> int:
        if not operand.by_width:
            return self._dtypes.get(dtype, 0)
        width = operand.dtype_class(dtype)
        return _union(r for d, r in self._dtypes.items() if operand.dtype_class(d) == width)

    def with_format(self, operand: Operand) -> int:
        if operand.format_match == "FormatAgnostic" or not self._formats:
            return -1
        return _union(self._formats.get(f, 0) for f in (operand.format, *operand.query_formats))


_Pairs = list[tuple[_Column, Operand]]


def check_rows(
    binaries: Sequence[Binary], declared: Mapping[str, Sequence[Tensor]], is_complete: bool
) -> Iterator[Fault]:
    """`binaries` have as many tensors as are declared; `is_complete` if there are no others."""
    columns = [
        _Column(side, position, tensor)
        for side, tensors in declared.items()
        for position, tensor in enumerate(tensors)
    ]
    # An op may choose its dtypes in code. Ragged lists are the definition's own fault.
    lengths = {len(column.tensor.dtypes) for column in columns}
    if len(lengths) != 1 or lengths == {0}:
        return
    uncovered = all_rows = (1 << lengths.pop()) - 1
    for binary in binaries:
        operands = binary.inputs + binary.outputs
        pairs = [(c, operand) for c, operand in zip(columns, operands, strict=True) if operand]
        rows = _union(all_rows & rows for rows in _variants(pairs))
        uncovered &= ~rows
        if fault := _check_formats(pairs, rows) if rows else _undeclared(pairs):
            yield fault.under("op_list", binary.number)
    if uncovered and is_complete:
        yield _uncovered(columns, uncovered)


def _variants(pairs: _Pairs) -> Iterator[int]:
    """The rows with the entry's own dtypes, then those with each variant of its query lists."""
    plain = own = -1
    queried = []
    for column, operand in pairs:
        rows = column.with_dtype(operand, operand.dtype)
        own &= rows
        if operand.query_dtypes:
            queried.append([column.with_dtype(operand, dtype) for dtype in operand.query_dtypes])
        else:
            plain &= rows
    yield own
    for variant in zip(*queried, strict=False):
        yield reduce(and_, variant, plain)


def _undeclared(pairs: _Pairs) -> Fault:
    for column, operand in pairs:
        if not column.with_dtype(operand, operand.dtype):
            message = f"{column.label} is never {operand.dtype} in the definition"
            keys = (*column.keys, "dtype")
            return Fault(DTYPE_UNDECLARED, keys, message, see=column.tensor.location)
    dtypes = _combination((column, operand.dtype) for column, operand in pairs)
    message = f"the definition has no combination {dtypes}"
    return Fault(DTYPE_UNDECLARED, (), message, see=pairs[0][0].tensor.location)


def _check_formats(pairs: _Pairs, rows: int) -> Fault | None:
    for column, operand in pairs:
        if not (fitting := rows & column.with_format(operand)):
            formats = column.tensor.formats
            offered = dict.fromkeys(formats[row] for row in _members(rows) if row < len(formats))
            message = (
                f"{column.label} is {operand.format} here, "
                f"but {printable(abridged(list(offered), ' or '))} in the definition"
            )
            keys = (*column.keys, "format")
            return Fault(FORMAT_UNDECLARED, keys, message, see=column.tensor.location)
        rows = fitting
    return None


def _uncovered(columns: list[_Column], rows: int) -> Fault:
    missing = dict.fromkeys(
        _combination((column, column.tensor.dtypes[row]) for column in columns)
        for row in _members(rows)
    )
    message = f"no entry builds the declared dtypes {abridged(list(missing))}"
    return Fault(DTYPE_UNCOVERED, ("op_list",), message, see=columns[0].tensor.location)


def _combination(dtypes: Iterable[tuple[_Column, str]]) -> str:
    """As `(x, y: float16; indices: int32)`."""
    names: dict[str, list[str]] = {}
    for column, dtype in dtypes:
        names.setdefault(dtype, []).append(column.tensor.name or column.label)
    groups = (f"{', '.join(dict.fromkeys(group))}: {dtype}" for dtype, group in names.items())
    return f"({printable('; '.join(groups))})"


def _rows_by_word(aliases: Mapping[str, str], *lists: Sequence[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for words in lists:
        for word in dict.fromkeys(words):
            bits = "".join(["1" if other == word else "0" for other in reversed(words)])
            usual = aliases.get(word, word)
            rows[usual] = rows.get(usual, 0) | int(bits, 2)
    return rows


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _members(rows: int) -> Iterator[int]:
    return (row for row, bit in enumerate(reversed(f"{rows:b}")) if bit == "1")
