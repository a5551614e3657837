"""The methods of `OpDef`, its attributes and its configs, as the evaluator calls them."""

from functools import partial
from typing import Any

from oppflow.core.socs import Soc
from oppflow.core.tensors import SIDES, Side
from oppflow.cpp.context import Context
from oppflow.cpp.runtime.calls import native_part
from oppflow.cpp.runtime.containers import SequenceType
from oppflow.cpp.runtime.numbers import BOOL, FLOAT, INT64, UINT32
from oppflow.cpp.runtime.strings import C_STRING, STRING
from oppflow.cpp.runtime.values import Container, Type
from oppflow.opdef import tensor_methods  # noqa: F401  Importing it defines them.
from oppflow.opdef.enums import OPS, OPTION, OPTIONS
from oppflow.opdef.model import (
    AttributeDef,
    Communication,
    Core,
    CoreConfig,
    CpuConfig,
    Definition,
    Stated,
    TensorDef,
)

FLAGS = {
    "DynamicCompileStaticFlag": ("dynamicCompileStatic.flag", "true"),
    "DynamicFormatFlag": ("dynamicFormat.flag", "true"),
    "DynamicRankSupportFlag": ("dynamicRankSupport.flag", "true"),
    "DynamicShapeSupportFlag": ("dynamicShapeSupport.flag", "true"),
    "NeedCheckSupportFlag": ("needCheckSupport.flag", "false"),
    "PrecisionReduceFlag": ("precision_reduce.flag", "true"),
}
"""Each method's key, and its preset in a config that was made from a SoC's name."""


def _vector(element: Type) -> Type:
    return SequenceType("std::vector", element)


_op, _attribute = Definition.type.scope.define, AttributeDef.type.scope.define
_config, _core = CoreConfig.type.scope.define, Core.type.scope.define

# Early projects give `AICpu()` an `OpAICpuConfig` with the AI Core's flags.
CpuConfig.type.ignore("AddConfig " + " ".join(FLAGS))
OPS.add(OpHostCPUDef=CpuConfig.type, OpAICpuConfig=CpuConfig.type)
for _class in (Definition, AttributeDef, CoreConfig, Core, Communication, CpuConfig):
    OPS.add(**{_class.type.name: _class.type})

Definition.type.ignore("SetInferShape SetInferShapeRange SetInferDataType FormatMatchMode Comment")
AttributeDef.type.ignore("Comment")
Communication.type.ignore("HcclServerType")
Core.type.ignore(
    "SetTiling SetCheckSupport SetOpSelectFormat SetOpSupportInfo SetOpSpecInfo SetParamGeneralize "
    "LaunchWithZeroEleOutputTensors"
)

Definition.type.constructor(STRING)(lambda context, name: Definition(name, Core(), Communication()))
CoreConfig.type.constructor()(lambda context: CoreConfig())
CoreConfig.type.constructor(STRING)(lambda context, soc: CoreConfig(has_presets=True))
_op("AICore")(lambda context, op: op.core)
_op("MC2")(lambda context, op: op.communication)


@_op("EnableFallBack")
def _fall_back(context: Context, op: Definition) -> Definition:
    op.falls_back = True
    return op


def _tensor(side: Side, context: Context, owner: Definition | CoreConfig, name: str) -> TensorDef:
    where = context.where()
    tensor = owner.tensors.setdefault((side, name), TensorDef(side, name, where))
    if isinstance(owner, CoreConfig):
        # One config is often restated for SoC after SoC.
        tensor.where = where
    return tensor


for _side in SIDES:
    _op(_side.title(), STRING)(partial(_tensor, _side))
    _config(_side.title(), STRING)(partial(_tensor, _side))


@_op("Attr", STRING)
def _attr(context: Context, op: Definition, name: str) -> AttributeDef:
    return op.attributes.setdefault(name, AttributeDef(name, context.where()))


@_attribute("AttrType", OPTION)
def _attr_type(context: Context, attribute: AttributeDef, option: int) -> AttributeDef:
    attribute.is_optional |= option == OPTIONS.index("OPTIONAL")
    return attribute


@_attribute("Version", UINT32)
def _version(context: Context, attribute: AttributeDef, version: int) -> AttributeDef:
    attribute.version = Stated(version, context.where()) if version else None
    return attribute


def _typed(kind: str, context: Context, attribute: AttributeDef, *default: Any) -> AttributeDef:
    attribute.kind = kind
    if default:
        attribute.defaults[kind] = Stated(_spelled(default[0], context), context.where())
    return attribute


def _spelled(value: Any, context: Context) -> str:
    if isinstance(value, Container):
        context.spend(len(value.items))
        return f"[{','.join(_spelled(item, context) for item in value.items)}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


for _name, _kind, _type in (
    ("Bool", "bool", BOOL),
    ("Int", "int", INT64),
    ("Float", "float", FLOAT),
    ("String", "str", STRING),
    ("ListBool", "listBool", _vector(BOOL)),
    ("ListInt", "listInt", _vector(INT64)),
    ("ListFloat", "listFloat", _vector(FLOAT)),
    ("ListListInt", "listListInt", _vector(_vector(INT64))),
):
    _attribute(_name)(partial(_typed, _kind))
    _attribute(_name, _type)(partial(_typed, _kind))


@_config("ExtendCfgInfo", STRING, STRING)
def _setting(context: Context, config: CoreConfig, key: str, value: str) -> CoreConfig:
    config.settings[key] = Stated(value, context.where())
    return config


def _flag(key: str, context: Context, config: CoreConfig, value: bool) -> CoreConfig:
    return _setting(context, config, key, _spelled(value, context))


for _name, (_key, _) in FLAGS.items():
    _config(_name, BOOL)(partial(_flag, _key))


@_core("AddConfig", STRING)
@_core("AddConfig", STRING, CoreConfig.type)
def _add_config(context: Context, core: Core, soc: str, config: Any = None) -> Core:
    core.configs[Soc(soc)] = (
        native_part(config).copy(context) if config else CoreConfig(has_presets=True)
    )
    return core


@Communication.type.scope.define("HcclGroup", C_STRING)
@Communication.type.scope.define("HcclGroup", _vector(C_STRING))
def _hccl_group(context: Context, communication: Communication, given: Any) -> Communication:
    for name in [given] if isinstance(given, str) else given.items:
        communication.groups.setdefault(STRING.convert(name, context), context.where())
        context.spend()
    return communication
