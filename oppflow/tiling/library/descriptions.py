"""Tiling structs as the toolkit describes them: JSON that lists fields and padding, no offsets."""

from typing import Literal

import msgspec
from msgspec import Struct

from oppflow.core.findings import InputError, Location, Severity, printable, quoted
from oppflow.core.rules import Rule
from oppflow.tiling.model import (
    SCALAR_SIZES,
    Layout,
    Layouts,
    StructDefinition,
    StructMember,
    scalar_named,
)

LIBRARY_UNREADABLE = Rule(
    "tiling-library-unreadable",
    Severity.ERROR,
    finds="A tiling library that cannot be loaded, crashes, hangs, or describes a struct in a way "
    "that does not add up.",
    why="Its structs are not known, so no header can be made.",
    fix="check that it was built for this machine and this CANN, or make the header from sources",
    fatal=True,
)


class _Field(Struct, frozen=True, rename="camel"):
    class_type: Literal["0", "1", "2"]
    """Scalar, array or struct."""
    name: str
    dtype: str = ""
    arr_size: int = 1
    struct_type: str = ""
    struct_size: int = 0


class _Description(Struct, frozen=True):
    class_name: str
    data_size: int
    fields: list[_Field] | None = None


class Descriptions:
    """A library's answers, by registered name."""

    def __init__(self, texts: dict[str, str], where: Location) -> None:
        self._texts, self._where = texts, where

    def lay_out(self, names: list[str]) -> dict[str, Layout]:
        """The struct of each name that is registered."""
        tops = {name: self._parse(name) for name in names if name in self._texts}
        by_class: dict[str, _Description] = {}
        for top in tops.values():
            if by_class.setdefault(top.class_name, top) != top:
                raise self._error(f"two different structs are called {quoted(top.class_name)}")
        offsets: dict[str, list[int]] = {}

        def find(name: str) -> StructDefinition:
            from_toolkit = f"{name}OpApi" in self._texts
            if name not in by_class:
                by_class[name] = self._nested(name, "OpApi" if from_toolkit else "Op")
            members, offsets[name] = self._members(by_class[name])
            return StructDefinition(name, members, self._where, from_toolkit=from_toolkit)

        layouts = Layouts(find)
        result = {name: layouts.of(top.class_name) for name, top in tops.items()}
        for name, theirs in offsets.items():
            ours = layouts.of(name)
            # CANN's generator rounds the size itself, where the host has not.
            rounding = ours.size - by_class[name].data_size
            if theirs != [field.offset for field in ours.fields] or not 0 <= rounding < 8:
                raise self._error(f"the fields of {quoted(name)} do not add up to a known layout")
        return result

    def _nested(self, struct: str, suffix: str) -> _Description:
        if struct + suffix not in self._texts:
            message = f"the nested struct {quoted(struct)} is not registered"
            raise self._error(message, f"register it under the name {printable(struct)}Op")
        return self._parse(struct + suffix)

    def _parse(self, name: str) -> _Description:
        try:
            description = msgspec.json.decode(self._texts[name], type=_Description, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            cause = printable(str(error))[:200]
            raise self._error(f"the description of {quoted(name)} is malformed: {cause}") from None
        nested = (
            field.struct_type for field in description.fields or () if field.class_type == "2"
        )
        for struct in (description.class_name, *nested):
            if not struct.isidentifier() or scalar_named(struct):
                raise self._error(f"{quoted(struct)} is not the name of a tiling struct")
        return description

    def _members(self, struct: _Description) -> tuple[tuple[StructMember, ...], list[int]]:
        """The fields that are not padding, and the offset that the description implies for each."""
        fields = struct.fields or []
        members, offsets, offset = [], [], 0
        following = [*(field.name for field in fields[1:]), struct.class_name]
        for field, after in zip(fields, following, strict=False):
            type = field.struct_type if field.class_type == "2" else scalar_named(field.dtype)
            if type is None:
                raise self._error(
                    f"the type {quoted(field.dtype)} of field {quoted(field.name)} is not a known "
                    "scalar"
                )
            count = field.arr_size if field.class_type == "1" else None
            if not (field.name == f"{after}PH" and type == "uint8_t" and count in range(8)):
                members.append(StructMember(field.name, type, count))
                offsets.append(offset)
            offset += SCALAR_SIZES.get(type, field.struct_size) * (1 if count is None else count)
        return tuple(members), offsets

    def _error(self, message: str, help: str = "") -> InputError:
        return LIBRARY_UNREADABLE.error(self._where, message, help=help)
