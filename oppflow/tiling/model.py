"""Tiling structs: as they are declared, and as the host lays them out."""

from collections.abc import Callable, Iterator

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from oppflow.core.findings import Finding, InputError, Location, Severity, quoted
from oppflow.core.rules import LIMIT_EXCEEDED, Rule

MAX_STRUCT_BYTES = 16 << 20
MAX_STRUCT_DEPTH = 32

STRUCT_ALIGNMENT = 8
"""Of a nested struct and of every struct's size, whatever it holds. C++ would use less."""

SCALAR_SIZES = {
    **{f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "bool": 1,
    "char": 1,
    "int": 4,
    "float": 4,
    "double": 8,
}

# Hosts and chips are all LP64. The words of each spelling are sorted.
_SPELLINGS = {
    spelling: scalar
    for scalar, spellings in {
        "int8_t": "char signed",
        "uint8_t": "char unsigned",
        "int16_t": "short,int short,short signed,int short signed",
        "uint16_t": "short unsigned,int short unsigned",
        "int": "signed,int signed",
        "uint32_t": "unsigned,int unsigned,uint",
        "int64_t": "long,int long,long signed,long long,int long long,ssize_t,ptrdiff_t,intptr_t",
        "uint64_t": "long unsigned,int long unsigned,long long unsigned,int long long unsigned,"
        "size_t,uintptr_t",
    }.items()
    for spelling in spellings.split(",")
}

# The host's macros decorate a field's name, so it compiles there with any of these.
_KEYWORDS = frozenset(
    """and auto bool break case catch char class const continue default delete do double else enum
    explicit export extern false float for friend goto if inline int long mutable namespace new not
    operator or private protected public register return short signed sizeof static struct switch
    template this throw true try typedef typename union unsigned using virtual void volatile while
    xor""".split()  # noqa: SIM905
)

INVALID_STRUCT = Rule(
    "tiling-struct-invalid",
    Severity.ERROR,
    finds="A tiling struct that is malformed, or has a field whose type or size is not known.",
    why="Every later field would get a wrong offset, and the kernel would read wrong numbers "
    "without any error.",
    fix="between BEGIN_TILING_DATA_DEF and END_TILING_DATA_DEF, declare each field with "
    "TILING_DATA_FIELD_DEF, TILING_DATA_FIELD_DEF_ARR or TILING_DATA_FIELD_DEF_STRUCT",
    fatal=True,
)


class StructMember(Struct, frozen=True, array_like=True, gc=False):
    """A field as declared. Its type is a scalar of `SCALAR_SIZES`, or else names a struct."""

    name: str
    type: str
    count: int | None = None
    line: int = 0


class StructDefinition(Struct, frozen=True, array_like=True, gc=False):
    name: str
    members: tuple[StructMember, ...]
    location: Location
    namespace: tuple[str, ...] = ()
    from_toolkit: bool = False
    """The toolkit's `kernel_tiling.h` defines it for kernels, so our headers must not."""
    fault: Finding | None = None
    """Why it could not be read. This matters only once an op needs the struct."""

    def nested(self) -> list[StructMember]:
        return [member for member in self.members if member.type not in SCALAR_SIZES]

    def shape(self) -> object:
        """Equal for two definitions of the same struct."""
        return self.name, bool(self.fault), *((m.name, m.type, m.count) for m in self.members)

    def locate(self, member: StructMember) -> Location:
        return Location(self.location.path, member.line)


class Field(Struct, frozen=True, gc=False):
    name: str
    type: str
    count: int | None
    offset: int
    size: int
    """Of the whole array or nested struct."""
    nested: "Layout | None"


class Layout(Struct, frozen=True, eq=False, gc=False):
    """A struct's fields at their offsets. Padding is the gaps between them."""

    name: str
    fields: tuple[Field, ...]
    size: int
    from_toolkit: bool
    fingerprint: str
    """Changes with the name, type, count or offset of any field, however deeply nested."""

    def nested(self) -> Iterator["Layout"]:
        return (field.nested for field in self.fields if field.nested)


def scalar_named(spelling: str) -> str | None:
    """The key of `SCALAR_SIZES` for C++ such as `std::uint32_t` or `unsigned long`."""
    if spelling in SCALAR_SIZES:
        return spelling
    words = " ".join(sorted(w for w in spelling.replace("::", " ").split() if w != "std"))
    return words if words in SCALAR_SIZES else _SPELLINGS.get(words)


class Layouts:
    """Lays out structs, each once. `find` gives the definition of a nested one by its name."""

    def __init__(self, find: Callable[[str], StructDefinition]) -> None:
        self._find = find
        self._done: dict[str, Layout] = {}

    def of(self, name: str, enclosing: tuple[str, ...] = ()) -> Layout:
        if name not in self._done:
            self._done[name] = self._lay_out(self._find(name), (*enclosing, name))
        return self._done[name]

    def _lay_out(self, struct: StructDefinition, chain: tuple[str, ...]) -> Layout:
        if struct.fault:
            raise InputError(struct.fault)
        if len(chain) > MAX_STRUCT_DEPTH:
            message = f"tiling structs nest more than {MAX_STRUCT_DEPTH} deep"
            raise LIMIT_EXCEEDED.error(struct.location, message)
        fields: dict[str, Field] = {}
        identity = []
        end = 0
        for member in struct.members:
            if fault := _fault(member, fields, chain):
                message = f"field {quoted(member.name)} of {quoted(struct.name)} {fault}"
                raise INVALID_STRUCT.error(struct.locate(member), message, subject=member.name)
            nested = None if member.type in SCALAR_SIZES else self.of(member.type, chain)
            size = nested.size if nested else SCALAR_SIZES[member.type]
            offset = _round_up(end, STRUCT_ALIGNMENT if nested else size)
            size *= 1 if member.count is None else member.count
            end = offset + size
            if end > MAX_STRUCT_BYTES:
                message = f"{quoted(struct.name)} is larger than {MAX_STRUCT_BYTES >> 20} MiB"
                raise LIMIT_EXCEEDED.error(struct.locate(member), message)
            fields[member.name] = Field(
                member.name, member.type, member.count, offset, size, nested
            )
            inner = nested.fingerprint if nested else ""
            identity.append(f"{member.name} {member.type} {member.count} {inner}")
        fingerprint = xxh3_64_hexdigest(";".join(identity).encode())
        size = _round_up(end, STRUCT_ALIGNMENT)
        return Layout(struct.name, tuple(fields.values()), size, struct.from_toolkit, fingerprint)


def _fault(member: StructMember, earlier: dict[str, Field], chain: tuple[str, ...]) -> str:
    if not member.name.isidentifier() or member.name in _KEYWORDS:
        return "has a name that a C++ member cannot have"
    if member.name in earlier:
        return "is declared twice"
    if member.type in chain:
        return f"makes {quoted(member.type)} contain itself"
    if member.count is not None and member.count < 0:
        return "has a negative number of elements"
    return ""


def _round_up(offset: int, alignment: int) -> int:
    return offset + -offset % alignment
