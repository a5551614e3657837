"""A binary config against the rows of its definition: the dtypes and formats that go together.

A set of rows is an integer with one bit for each, so that an entry is matched against thousands of
rows with one AND per tensor.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import accumulate, compress
from operator import and_

from msgspec import Struct

from oppflow.binconfig.faults import JsonProblem, abridged
from oppflow.binconfig.model import SIDES, ConfigEntry, Operand, tensor_label
from oppflow.core.findings import Severity, printable, subject_of
from oppflow.core.rules import LIMIT_EXCEEDED, Rule
from oppflow.core.types import DTYPE_ALIASES, DTYPE_IDS, FORMAT_ALIASES, FORMAT_IDS
from oppflow.kernels.codes import width_class
from oppflow.opinfo.model import OpInfo, Tensor

MAX_ROWS = 100_000

DTYPE_UNDECLARED = Rule(
    "binary-dtype-undeclared",
    Severity.WARNING,
    finds="An entry of a binary config whose dtypes are not one of the definition's combinations.",
    why="Either callers are refused dtypes that have a kernel, or the kernel was compiled for the "
    "wrong ones.",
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
    finds="A combination of dtypes in the definition that no entry of the binary config builds. "
    "It is only a note when just optional tensors differ, or entries have hand-written keys: "
    "one kernel can then serve several combinations.",
    why="Such a call is accepted, and then fails on the device for want of a kernel.",
    fix="add an entry for each, or take them out of the definition for this SoC",
)

_EVERY_ROW = -1
_USUAL_SPELLING = (
    {word: word for word in (*DTYPE_IDS, *FORMAT_IDS)} | DTYPE_ALIASES | FORMAT_ALIASES
)


class Column(Struct, frozen=True):
    """One tensor of the definition, and what each entry has in its place."""

    side: str
    position: int
    tensor: Tensor
    operands: list[Operand | None]

    @property
    def label(self) -> str:
        return tensor_label(self.side, self.position, self.tensor.name)


class _Fit(Struct, frozen=True, gc=False):
    """The rows that one operand fits: by its dtype, by each query dtype, and by its format."""

    dtype: int = _EVERY_ROW
    variants: tuple[int, ...] = ()
    format: int = _EVERY_ROW


def check_rows(
    binaries: Sequence[ConfigEntry], columns: Sequence[Column], is_complete: bool
) -> Iterator[JsonProblem]:
    """`is_complete` says that the config has no entries but these."""
    lengths = {len(column.tensor.dtypes) for column in columns}
    # An op may choose its dtypes in code. Lists of unequal length are reported for the definition.
    if len(lengths) != 1 or not (length := lengths.pop()):
        return
    if length > MAX_ROWS:
        message = f"the definition has more combinations than the limit of {MAX_ROWS:,}"
        yield JsonProblem(LIMIT_EXCEEDED, ("op_type",), message, see=columns[0].tensor.location)
        return
    uncovered = all_rows = (1 << length) - 1
    table = list(zip(*map(_fits, columns), strict=True))
    for index, (binary, fits) in enumerate(zip(binaries, table, strict=True)):
        rows, formats = _match(fits, all_rows)
        uncovered &= ~rows
        if not rows & formats:
            yield _undeclared(columns, index, fits, rows).under("op_list", binary.number)
    if not uncovered or not is_complete:
        return

    # Mode 0 keys leave optional tensors out, and many kernels read their dtypes at run time.
    keyed = [column.tensor.param_type != "optional" for column in columns]
    unreached = uncovered
    for fits in table:
        unreached &= ~_match(list(compress(fits, keyed)), all_rows)[0]
    if not unreached:
        yield _uncovered(columns, uncovered, "only optional tensors differ from built ones")
    elif any(binary.simplified_key for binary in binaries):
        yield _uncovered(columns, unreached, "a hand-written key may lead to another kernel")
    else:
        yield _uncovered(columns, unreached)


def rows_served(binaries: Sequence[ConfigEntry], op: OpInfo, *, with_optional: bool) -> list[int]:
    """For each entry, the rows that have its dtypes. It must list every tensor of the op."""
    columns = [
        Column(side, position, tensor, [getattr(binary, side)[position] for binary in binaries])
        for side in SIDES
        for position, tensor in enumerate(op.tensors(side.removesuffix("s")))
        if with_optional or tensor.param_type != "optional"
    ]
    table = list(map(_fits, columns))
    return [_match([fits[n] for fits in table], _EVERY_ROW)[0] for n in range(len(binaries))]


def _match(fits: Sequence[_Fit], all_rows: int) -> tuple[int, int]:
    """The rows with an entry's dtypes, and those with its formats."""
    rows, formats, variants = all_rows, all_rows, 0
    for fit in fits:
        rows &= fit.dtype
        formats &= fit.format
        variants = variants or len(fit.variants)
    for number in range(variants):
        queried = (fit.variants[number] if fit.variants else fit.dtype for fit in fits)
        rows |= reduce(and_, queried, all_rows)
    return rows, formats


def _fits(column: Column) -> list[_Fit]:
    tensor = column.tensor
    dtypes = _rows_by_word(tensor.dtypes, tensor.query_dtypes)
    formats = _rows_by_word(tensor.formats, tensor.query_formats)
    fits = {operand: _fit(operand, dtypes, formats) for operand in set(column.operands)}
    return [fits[operand] for operand in column.operands]


def _fit(operand: Operand | None, dtypes: dict[str, int], formats: dict[str, int]) -> _Fit:
    if operand is None:
        return _Fit()
    by_dtype = dtypes.get(operand.dtype, 0)
    if operand.by_width:
        width = width_class(operand.dtype)
        for dtype, rows in dtypes.items():
            if width_class(dtype) == width:
                by_dtype |= rows
    by_format = formats.get(operand.format, 0)
    for queried in operand.query_formats:
        by_format |= formats.get(queried, 0)
    if operand.format_match == "FormatAgnostic" or not formats:
        by_format = _EVERY_ROW
    return _Fit(by_dtype, tuple([dtypes.get(d, 0) for d in operand.query_dtypes]), by_format)


def _undeclared(
    columns: Sequence[Column], index: int, fits: Sequence[_Fit], rows: int
) -> JsonProblem:
    """`rows` are those with the entry's dtypes: if there are some, its formats are to blame."""
    rule, member = (FORMAT_UNDECLARED, "format") if rows else (DTYPE_UNDECLARED, "dtype")
    # The first tensor that fits none of the rows which the ones before it leave.
    fitting = [getattr(fit, member) for fit in fits]
    left = list(accumulate(fitting, and_, initial=rows or _EVERY_ROW))
    misfit = left.index(0) - 1
    column = columns[misfit]
    word = getattr(column.operands[index], member)
    words = column.tensor.formats if rows else column.tensor.dtypes
    if fitting[misfit]:
        offered = [w for w, where in _rows_by_word(words, ()).items() if where & left[misfit]]
        text = f"is {word}, where the definition has {abridged(offered, ' or ') or 'another'}"
    else:
        text = f"is never {word} in the definition"
    keys = column.side, column.position, member
    subject = subject_of(tensor_label(column.side, column.position), word)
    message = f"{column.label} {text}"
    return JsonProblem(rule, keys, message, see=column.tensor.location, subject=subject)


def _uncovered(columns: Sequence[Column], rows: int, excuse: str = "") -> JsonProblem:
    """`excuse` says why such calls may still work. With one, the finding is only a note."""
    # A tensor with one dtype throughout says nothing about which row is meant.
    tensors = [c.tensor for c in columns if len(set(c.tensor.dtypes)) > 1] or [columns[0].tensor]
    chosen = map(int, reversed(f"{rows:b}"))
    all_rows = zip(*(tensor.dtypes for tensor in tensors), strict=True)
    missing = [_combination(tensors, row) for row in dict.fromkeys(compress(all_rows, chosen))]
    message = f"no entry builds the declared dtypes {abridged(missing)}"
    return JsonProblem(
        DTYPE_UNCOVERED,
        ("op_list",),
        f"{message}; however, {excuse}" if excuse else message,
        see=tensors[0].location,
        severity=Severity.INFO if excuse else None,
        parts=missing,
    )


def _combination(tensors: Sequence[Tensor], dtypes: Sequence[str]) -> str:
    """As `(x, y: float16; indices: int32)`."""
    names: dict[str, dict[str, None]] = {}
    for tensor, dtype in zip(tensors, dtypes, strict=True):
        names.setdefault(dtype, {})[tensor.name or tensor.group] = None
    groups = (f"{', '.join(group)}: {dtype}" for dtype, group in names.items())
    return f"({printable('; '.join(groups))})"


@lru_cache(maxsize=1024)
def _rows_by_word(words: tuple[str, ...], queried: tuple[str, ...]) -> dict[str, int]:
    """The rows that have each dtype or format, as their own or for queries."""
    rows: dict[str, int] = {}
    for column in (words, queried):
        for row, word in enumerate(column[: min(len(words), MAX_ROWS)]):
            if usual := _USUAL_SPELLING.get(word):
                rows[usual] = rows.get(usual, 0) | 1 << row
    return rows
