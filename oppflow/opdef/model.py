"""What a definition's constructor said, before any merging or expansion."""

from typing import Any, ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from oppflow.core.findings import Finding, Location, quoted, subject_of
from oppflow.core.socs import Soc
from oppflow.core.tensors import Side
from oppflow.cpp.context import Context
from oppflow.cpp.runtime.calls import NativeType
from oppflow.cpp.runtime.values import Mutable

QUERIES = {"dtype": "for_bin_dtype", "format": "for_bin_format"}
"""The two fields that have an item per row, each with the query list that goes with it."""
METHODS = {
    "dtype": "DataType",
    "format": "Format",
    "for_bin_dtype": "DataTypeForBinQuery",
    "for_bin_format": "FormatForBinQuery",
}


class Stated(Struct, frozen=True, gc=False):
    """What one call said."""

    value: Any
    where: Location
    is_set: bool = False
    """A list is a column, with one item per row, or a set, whose items multiply the rows."""


class TypedValue(Struct, frozen=True):
    """A `ScalarVar`, in the words of the op-info file."""

    type: ClassVar = NativeType("ScalarVar")
    scalar_type: str
    text: str


class TensorDef(Struct, Mutable):
    type: ClassVar = NativeType("OpParamDef")
    side: Side
    name: str
    where: Location
    stated: dict[str, Stated] = {}
    """By op-info field; what has no field goes by the name of its method."""
    faults: tuple[Finding, ...] = ()

    def __str__(self) -> str:
        return f"{self.side} {quoted(self.name)}"

    def subject(self, method: str = "") -> str:
        """The subject of a finding about the tensor, or about one call on it."""
        return subject_of(self.side, self.name, method)

    def get(self, key: str) -> Any:
        stated = self.stated.get(key)
        return stated and stated.value

    def copy(self, context: Context) -> Self:
        context.spend()
        return replace(self, stated=dict(self.stated))


class AttributeDef(Struct, Mutable):
    type: ClassVar = NativeType("OpAttrDef")
    name: str
    where: Location
    kind: str = "bool"
    defaults: dict[str, Stated] = {}
    """By kind, since `Int()` brings back what an earlier `Int(3)` said."""
    is_optional: bool = False
    version: Stated | None = None

    def copy(self, context: Context) -> Self:
        return replace(self, defaults=dict(self.defaults))


Tensors = dict[tuple[Side, str], TensorDef]


class CoreConfig(Struct, Mutable):
    type: ClassVar = NativeType("OpAICoreConfig")
    tensors: Tensors = {}
    settings: dict[str, Stated] = {}
    has_presets: bool = False

    def copy(self, context: Context) -> Self:
        context.handle(len(self.settings))
        tensors = {key: tensor.copy(context) for key, tensor in self.tensors.items()}
        return replace(self, tensors=tensors, settings=dict(self.settings))


class Core(Struct, Mutable):
    type: ClassVar = NativeType("OpAICoreDef")
    configs: dict[Soc, CoreConfig] = {}


class CpuConfig(Struct, Mutable):
    type: ClassVar = NativeType("OpAICPUDef")
    where: Location
    settings: dict[str, Stated] = {}

    def copy(self, context: Context) -> Self:
        context.handle(len(self.settings))
        return replace(self, settings=dict(self.settings))


class Communication(Struct, Mutable):
    type: ClassVar = NativeType("OpMC2Def")
    groups: dict[str, Location] = {}


class Definition(Struct, Mutable):
    type: ClassVar = NativeType("OpDef")
    name: str
    core: Core
    communication: Communication
    tensors: Tensors = {}
    attributes: dict[str, AttributeDef] = {}
    cpus: dict[str, CpuConfig] = {}
    """By the method that returned it, such as `AICPU`."""
    falls_back: bool = False
