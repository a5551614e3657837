"""Rules about the `opInfo` group, which makes an op a CPU op."""

import re
from collections.abc import Iterator

from oppflow.core.findings import Severity, quoted
from oppflow.core.rules import Rule
from oppflow.opinfo import vocabulary
from oppflow.opinfo.rules.base import FieldProblem, Group, group_check

FIELD_MISSING = Rule(
    "aicpu-field-missing",
    Severity.WARNING,
    finds="A CPU op without one of the `opInfo` fields that its `opKernelLib` calls for.",
    why="CANN's converter for CPU ops demands them, and the engine finds the kernel by them.",
    fix="add the field",
)


@group_check("opInfo")
def _required_fields(info: Group) -> Iterator[FieldProblem]:
    further = vocabulary.REQUIRED_BY_KERNEL_LIB.get(info.fields.get("opKernelLib", ""), ())
    for field in vocabulary.REQUIRED_CPU_FIELDS + further:
        if field not in info.fields:
            yield FieldProblem(FIELD_MISSING, "is not set", field)


ENGINE = Rule(
    "aicpu-engine",
    Severity.WARNING,
    finds="An `opInfo.engine` other than `DNN_VM_AICPU` or `DNN_VM_HOST_CPU`.",
    why="No known engine would run the op.",
    fix="use DNN_VM_AICPU for the device's CPU, or DNN_VM_HOST_CPU for the host's",
)
INFERSHAPE_SUBTYPE = Rule(
    "aicpu-infershape-subtype",
    Severity.ERROR,
    finds="An `opInfo.subTypeOfInferShape` that is not 1, 2, 3 or 4.",
    why="It selects one of four ways to work out the shapes of the outputs.",
    fix="set it to 1, 2, 3 or 4, or leave it out",
)
OPS_FLAG = Rule(
    "aicpu-ops-flag",
    Severity.ERROR,
    finds="An `opInfo.opsFlag` that is neither `OPS_FLAG_OPEN` nor `OPS_FLAG_CLOSE`.",
    why="CANN's converters reject any other value.",
    fix="set it to OPS_FLAG_OPEN or OPS_FLAG_CLOSE, or leave it out",
)


@group_check("opInfo")
def _choices(info: Group) -> Iterator[FieldProblem]:
    yield from info.expect(ENGINE, "engine", vocabulary.ENGINES)
    yield from info.expect(INFERSHAPE_SUBTYPE, "subTypeOfInferShape", ("1", "2", "3", "4"))
    yield from info.expect(OPS_FLAG, "opsFlag", ("OPS_FLAG_OPEN", "OPS_FLAG_CLOSE"))


WORKSPACE_NUMBER = Rule(
    "aicpu-workspace-number",
    Severity.ERROR,
    finds="An `opInfo.workspaceSize` that is not an integer.",
    why="CANN's converters reject it.",
    fix="write decimal digits only, without a unit",
)
WORKSPACE_RANGE = Rule(
    "aicpu-workspace-range",
    Severity.WARNING,
    finds="An `opInfo.workspaceSize` outside 100 to 500.",
    why="The converters of ops-cv and ops-math reject it, although CANN's own template has 1024.",
    fix="choose a size from 100 to 500",
)


@group_check("opInfo")
def _workspace(info: Group) -> Iterator[FieldProblem]:
    if (size := info.fields.get("workspaceSize")) is None:
        return
    if not re.fullmatch("-?[0-9]+", size):
        yield FieldProblem(WORKSPACE_NUMBER, f"is {quoted(size)}, not an integer", "workspaceSize")
    elif not 100 <= float(size) <= 500:  # int() refuses very long numbers.
        yield FieldProblem(
            WORKSPACE_RANGE, f"is {quoted(size)}, outside 100 to 500", "workspaceSize"
        )


KERNEL_SO_ALLOWLIST = Rule(
    "aicpu-kernel-so-allowlist",
    Severity.WARNING,
    finds="An `opInfo.kernelSo` that is neither one of CANN's kernel libraries nor one that the "
    "vendor's configuration allows.",
    why="A misspelt library is noticed only when the op first runs.",
    fix="correct the name, or add it to the vendor's kernel_libraries",
)
KERNEL_SO_SUFFIX = Rule(
    "aicpu-kernel-so-suffix",
    Severity.WARNING,
    finds="An `opInfo.kernelSo` that does not end in `.so`.",
    why="It is the file name of a shared library, and ops-math's converter rejects any other.",
    fix="give the library's whole file name",
)


@group_check("opInfo")
def _library(info: Group) -> Iterator[FieldProblem]:
    if (library := info.fields.get("kernelSo")) is None:
        return
    if not library.endswith(".so"):
        yield FieldProblem(
            KERNEL_SO_SUFFIX, f'is {quoted(library)}, without ".so" at the end', "kernelSo"
        )
    is_reference = info.dialect.is_reference
    known = vocabulary.REFERENCE_LIBRARIES if is_reference else vocabulary.KERNEL_LIBRARIES
    if library not in known and library not in info.dialect.kernel_libraries:
        yield FieldProblem(
            KERNEL_SO_ALLOWLIST, f"is {quoted(library)}, not an allowed library", "kernelSo"
        )


USER_DEFINED = Rule(
    "aicpu-user-defined",
    Severity.WARNING,
    finds="An op of `CUSTAICPUKernel` that does not set `opInfo.userDefined=True`.",
    why="A package build sets it for an op-info file, but otherwise the op is not marked custom.",
    fix="set opInfo.userDefined=True",
)


@group_check("opInfo")
def _user_defined(info: Group) -> Iterator[FieldProblem]:
    is_custom = info.fields.get("opKernelLib") == vocabulary.CUSTOM_KERNEL_LIB
    if is_custom and info.fields.get("userDefined") != "True":
        yield FieldProblem(USER_DEFINED, "is not True, although this is a custom op", "userDefined")
