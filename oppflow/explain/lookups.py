"""The runtime's two ways to find a kernel, for one op on one SoC."""

from collections import defaultdict
from collections.abc import Iterator

from oppflow.core.types import DTYPE_IDS, FORMAT_IDS
from oppflow.explain.model import (
    CallTensor,
    CandidateKernel,
    Difference,
    NearKernel,
    Offer,
    OpCall,
    Position,
)
from oppflow.explain.tensors import (
    CompiledTensor,
    Passed,
    compiled_tensors,
    declared_tensors,
    rows,
    shown,
    single_op_format,
)
from oppflow.kernels.codes import width_class

# What a composite key holds for a tensor that is matched by width: the size in bytes.
_WIDTHS = {"int8": 1, "int16": 2, "int32": 4, "int64": 8, "complex128": 16}
_MODES_IN_NAMES = ("high_performance", "high_precision", "support_out_of_bound_index")


class Matcher:
    def __init__(self, offer: Offer, call: OpCall) -> None:
        self.offer, self.call = offer, call
        self.declared = declared_tensors(offer.info)
        self._compiled = [(kernel, compiled_tensors(kernel)) for kernel in offer.kernels]
        self._formats: dict[Position, set[str]] = defaultdict(set)
        self._by_width: set[Position] = set()
        for _, tensors in self._compiled:
            for position, tensor in tensors.items():
                self._formats[position].add(tensor.format)
                if tensor.by_width:
                    self._by_width.add(position)

    def single_op(self, passed: Passed) -> list[CandidateKernel]:
        """A key must equal the call's: `p=0`, then each tensor that is not optional."""
        wanted = [
            passed.get(position)
            for position, tensor in self.declared.items()
            if tensor.param_type != "optional"
        ]
        head = [self.offer.info.name, f"d={int(self.call.deterministic)},p=0"]

        def fits(key: str) -> bool:
            parts = key.split("/")
            is_alike = parts[:2] == head and len(parts) == len(wanted) + 2
            return is_alike and all(map(self._has_code, wanted, parts[2:]))

        return [kernel for kernel in self.offer.kernels if any(map(fits, kernel.keys))]

    def composite(self, passed: Passed) -> list[CandidateKernel]:
        """Several are left if attributes or host code choose among them."""
        offered = {mode for kernel in self.offer.kernels for mode in impl_modes(kernel)}
        wishes = (self.call.impl_mode, "high_precision")
        mode = next((wish for wish in wishes if wish in offered), "high_performance")
        refusal = "false" if self.call.deterministic else "true"
        return [
            kernel
            for kernel, tensors in self._compiled
            if tensors
            and mode in impl_modes(kernel)
            and kernel.support.deterministic != refusal
            and not any(self._differences(kernel, tensors, passed, as_composite=True))
        ]

    def nearest(self, passed: Passed) -> list[NearKernel]:
        """Fewest differences first. A format is easier to change than a dtype."""
        as_composite = self.call.kind == "composite"
        near = [
            NearKernel(kernel, list(self._differences(kernel, tensors, passed, as_composite)))
            for kernel, tensors in self._compiled
            if tensors
        ]
        return sorted(
            near, key=lambda n: (len(n.differences), sum(not d.is_format for d in n.differences))
        )

    def is_declared(self, passed: Passed, *, with_optional: bool = False) -> bool:
        def fits(position: Position, declared: CallTensor) -> bool:
            tensor = passed.get(position)
            if self.declared[position].param_type == "optional" and not (tensor and with_optional):
                return True
            if tensor is None:
                return False
            formats = tensor.format, single_op_format(self.call, tensor)
            as_width = self.call.written_as == "key" and position in self._by_width
            return self._same_dtype(tensor, declared.dtype, as_width) and (
                None in (tensor.format, declared.format) or declared.format in formats
            )

        return any(all(fits(*item) for item in row.items()) for row in rows(self.declared))

    def name_of(self, position: Position) -> str:
        tensor = self.declared.get(position)
        return tensor.name if tensor and tensor.name else f"{position[0]} {position[1]}"

    def _has_code(self, tensor: CallTensor | None, code: str) -> bool:
        if tensor is None:
            return False
        dtype, _, form = code.partition(",")
        passed_format = single_op_format(self.call, tensor)
        return (tensor.dtype is None or dtype == str(DTYPE_IDS.get(tensor.dtype, ""))) and (
            passed_format is None or form == str(FORMAT_IDS.get(passed_format, ""))
        )

    def _differences(
        self,
        kernel: CandidateKernel,
        tensors: dict[Position, CompiledTensor],
        passed: Passed,
        as_composite: bool,
    ) -> Iterator[Difference]:
        support = kernel.support
        skips_optional = (
            support.simplified_key_mode == 0 or support.optional_input_mode == "gen_placeholder"
        )
        for position in sorted({*tensors, *passed}):
            called, compiled = passed.get(position), tensors.get(position)
            declared = self.declared.get(position)
            if compiled:
                is_optional = compiled.is_optional
            else:
                is_optional = declared is not None and declared.param_type == "optional"
            if (is_optional and skips_optional) or called == CallTensor():
                continue
            name = compiled.name if compiled and not declared else self.name_of(position)
            if called is None or compiled is None:
                yield Difference(name, shown(called), shown(compiled))
                continue
            formats = {called.format, single_op_format(self.call, called)}
            if as_composite:
                formats = {called.format if called.format in self._formats[position] else "ND"}
            is_folded = support.dynamic_param_mode == "folded_with_desc"
            counts = support.simplified_key_mode != 0 and not is_folded and called.length
            if not self._same_dtype(called, compiled.dtype, compiled.by_width) or (
                counts and called.length != compiled.length
            ):
                yield Difference(name, shown(called), shown(compiled))
            elif called.format and compiled.format not in formats:
                yield Difference(name, shown(called), shown(compiled), is_format=True)

    def _same_dtype(self, called: CallTensor, dtype: str | None, by_width: bool) -> bool:
        if called.dtype is None or dtype is None:
            return True
        if not by_width:
            return called.dtype == dtype
        width = width_class(dtype)
        if self.call.written_as == "key" and width in _WIDTHS:
            # The log prints the width as if it were the number of a dtype.
            return DTYPE_IDS.get(called.dtype) == _WIDTHS[width]
        return width_class(called.dtype) == width


def impl_modes(kernel: CandidateKernel) -> list[str]:
    """As the composite lookup sees them: a mode in the file's name overrides its content."""
    named = [mode for mode in _MODES_IN_NAMES if mode in kernel.name]
    return named[:1] or (kernel.support.impl_mode or "high_precision").split(",")
