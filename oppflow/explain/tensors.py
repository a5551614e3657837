"""Matching a call's tensors to those of a definition or a kernel."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice

from msgspec import Struct

from oppflow.core.tensors import SIDES
from oppflow.core.types import DTYPE_ALIASES, FORMAT_ALIASES, FORMATS_LIKE_ND
from oppflow.explain.model import CallTensor, CandidateKernel, OpCall, Position
from oppflow.kernels.model import KernelTensor
from oppflow.opinfo.model import OpInfo, Tensor

Passed = Mapping[Position, CallTensor]
"""A call's tensors by position. An absent one has no item."""

_MAX_PLACEMENTS = 256


class CompiledTensor(Struct, frozen=True):
    name: str
    dtype: str
    format: str
    is_optional: bool
    by_width: bool
    length: int | None


def declared_tensors(info: OpInfo) -> dict[Position, Tensor]:
    return {(side, i): tensor for side in SIDES for i, tensor in enumerate(info.tensors(side))}


def compiled_tensors(kernel: CandidateKernel) -> dict[Position, CompiledTensor]:
    found = {}
    for side, slots in (("input", kernel.support.inputs), ("output", kernel.support.outputs)):
        for index, slot in enumerate(slots or ()):
            tensor = slot[0] if isinstance(slot, tuple) and slot else slot
            if isinstance(tensor, KernelTensor) and tensor.dtype:
                found[side, index] = CompiledTensor(
                    tensor.name or f"{side} {index}",
                    _usual(tensor.dtype),
                    _usual(tensor.format or "ND"),
                    tensor.param_type == "optional",
                    tensor.dtype_match_mode == "DtypeByte",
                    len(slot) if isinstance(slot, tuple) else None,
                )
    return found


def placements(call: OpCall, declared: Mapping[Position, Tensor]) -> list[Passed]:
    """Each way to read the call, which may not say which optional tensors it leaves out."""
    every, given = list(declared), call.tensors
    optional = [position for position in every if declared[position].param_type == "optional"]
    required = [position for position in every if position not in optional]
    spare = len(given) - len(required)
    if call.refused_format:
        position, form = call.refused_format
        return [dict.fromkeys(every, CallTensor()) | {position: CallTensor(None, form)}]
    if call.written_as == "names" and not call.is_whole and len(given) <= len(every):
        return [_placed(every, given)]
    if spare < 0:
        return [] if call.is_whole else [_placed(required, given), _placed(every, given)]
    return [
        _placed([p for p in every if p in chosen or p not in optional], given)
        for chosen in islice(combinations(optional, spare), _MAX_PLACEMENTS)
    ]


def is_fully_known(passed: Passed) -> bool:
    return all(tensor.dtype and tensor.format for tensor in passed.values())


def single_op_format(call: OpCall, tensor: CallTensor) -> str | None:
    """A log prints the formats that the runtime has already converted."""
    return (
        "ND" if tensor.format in FORMATS_LIKE_ND and call.written_as != "names" else tensor.format
    )


def rows(declared: Mapping[Position, Tensor]) -> Iterator[dict[Position, CallTensor]]:
    for row in range(max((len(tensor.dtypes) for tensor in declared.values()), default=0)):
        yield {
            position: CallTensor(_item(tensor.dtypes, row), _item(tensor.formats, row))
            for position, tensor in declared.items()
        }


def shown(tensor: CallTensor | CompiledTensor | None) -> str:
    if tensor is None:
        return "absent"
    text = "/".join(filter(None, (tensor.dtype, tensor.format))) or "unknown"
    return f"{text} ({tensor.length} in the list)" if (tensor.length or 1) > 1 else text


def _placed(positions: Iterable[Position], given: Sequence[CallTensor | None]) -> Passed:
    rest = iter(given)
    placed = {position: next(rest, CallTensor()) for position in positions}
    return {position: tensor for position, tensor in placed.items() if tensor is not None}


def _item(names: Sequence[str], row: int) -> str | None:
    return _usual(names[min(row, len(names) - 1)]) if names else None


def _usual(name: str) -> str:
    return DTYPE_ALIASES.get(name) or FORMAT_ALIASES.get(name, name)
