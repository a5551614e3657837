"""The methods of `AICPU()`, and the section that `op_build --aicpu` would write from them."""

from collections.abc import Iterator
from functools import partial

from oppflow.core.findings import Finding, Location, quoted
from oppflow.core.tensors import SIDES
from oppflow.cpp.context import Context
from oppflow.cpp.runtime.numbers import BOOL
from oppflow.cpp.runtime.strings import STRING
from oppflow.opdef.fields import SectionFields
from oppflow.opdef.model import CpuConfig, Definition, Stated, TensorDef
from oppflow.opdef.rules import CPU_DYNAMIC_FORMAT, CPU_UNUSED
from oppflow.opdef.sections import Section
from oppflow.opinfo.model import OpInfo

_SETTINGS = (
    ("Engine", STRING, "opInfo.engine", "DNN_VM_AICPU"),
    ("FlagPartial", BOOL, "opInfo.flagPartial", "False"),
    ("ComputeCost", STRING, "opInfo.computeCost", "100"),
    ("FlagAsync", BOOL, "opInfo.flagAsync", "False"),
    ("OpKernelLib", STRING, "opInfo.opKernelLib", "AICPUKernel"),
    ("KernelSo", STRING, "opInfo.kernelSo", "libcpu_kernels.so"),
    ("FunctionName", STRING, "opInfo.functionName", "RunCpuKernel"),
    ("UserDefined", BOOL, "opInfo.userDefined", "False"),
)
_DEFAULTS = {key: default for _, _, key, default in _SETTINGS}

# A definition's dtypes are recorded as AI Core ops spell them. The CPU's table also lacks int2.
_ENUMERATORS = {"float32": "DT_FLOAT", "bfloat16": "DT_BF16", "int2": "unknow", "unknow": "unknow"}

_method = CpuConfig.type.scope.define


@_method("ExtendCfgInfo", STRING, STRING)
def _setting(context: Context, config: CpuConfig, key: str, value: str | bool) -> CpuConfig:
    config.settings[key] = Stated(str(value), context.where())
    return config


def _named_setting(key: str, context: Context, config: CpuConfig, value: str | bool) -> CpuConfig:
    return _setting(context, config, key, value)


def _config(method: str, context: Context, op: Definition) -> CpuConfig:
    return op.cpus.setdefault(method, CpuConfig(context.where()))


for _name, _type, _key, _ in _SETTINGS:
    _method(_name, _type)(partial(_named_setting, _key))
for _name in ("AICPU", "AICpu", "HostCPU"):
    Definition.type.scope.define(_name)(partial(_config, _name))
CpuConfig.type.constructor()(lambda context: CpuConfig(context.where()))


def cpu_section(definition: Definition, name: str, where: Location) -> Section:
    """`name` is the argument of `OP_ADD`."""
    fields = SectionFields(where.path)
    faults = []
    for side in SIDES:
        tensors = (tensor for tensor in definition.tensors.values() if tensor.side == side)
        for index, tensor in enumerate(tensors):
            faults += [*tensor.faults, *_add_tensor(fields, f"{side}{index}", tensor)]
    config = definition.cpus.get("AICPU")
    faults += fields.add_settings(config.settings if config else {}, _DEFAULTS)
    return Section([None], OpInfo(name, None, where, fields.groups, fields.lines), faults)


def _add_tensor(fields: SectionFields, group: str, tensor: TensorDef) -> Iterator[Finding]:
    is_dynamic = tensor.get("paramType") == "dynamic"
    if is_dynamic:
        group = f"dynamic_{group}"
    fields.add(group, {"name": tensor.name}, tensor.where)
    if dtypes := tensor.stated.get("dtype"):
        names = (_ENUMERATORS.get(name, f"DT_{name.upper()}") for name in dtypes.value)
        fields.add(group, {"type": ",".join(names)})
        fields.place(group, {"type": dtypes})
    formats = tensor.stated.get("format")
    if not formats or formats.is_set:
        return
    if is_dynamic:
        message = f"{tensor} is dynamic and has a Format, which a CPU op cannot have"
        yield CPU_DYNAMIC_FORMAT.at(formats.where, message, subject=tensor.subject())
    else:
        fields.add(group, {"format": ",".join(formats.value)})
        fields.place(group, {"format": formats})


def unused_configs(definition: Definition, where: Location, is_cpu: bool) -> Iterator[Finding]:
    """The settings that op_build writes nowhere. `is_cpu` says which kind of file has them."""
    reasons = {
        "AICPU": None if is_cpu else "the file is not op_kernel_aicpu/*_aicpu_def.cpp",
        "AICpu": "only the later spelling, AICPU(), gives op-info",
        "HostCPU": "a package has no op-info for the host's CPU",
    }
    for method, config in definition.cpus.items():
        if reason := reasons[method]:
            message = f"{method}() of {quoted(definition.name)} reaches no output: {reason}"
            # A call in a shared header is a fault only of the definitions that reach it.
            at, see = (
                (config.where, None) if config.where.path == where.path else (where, config.where)
            )
            yield CPU_UNUSED.at(at, message, op=definition.name, subject=method, see=see)
    if is_cpu and definition.core.configs:
        message = f"AICore() of {quoted(definition.name)} reaches no output: it is a CPU definition"
        help = "configure the AI Core in a definition in op_host/"
        yield CPU_UNUSED.at(where, message, op=definition.name, subject="AICore", help=help)
