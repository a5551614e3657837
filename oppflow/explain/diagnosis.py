"""The answer for one call from the package that supplies its op."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from oppflow.core.tensors import SIDES
from oppflow.explain.lookups import Matcher, impl_modes
from oppflow.explain.model import Advice, Answer, CallKind, CandidateKernel, Cause, Offer
from oppflow.explain.tensors import (
    Passed,
    compiled_tensors,
    is_fully_known,
    placements,
    shown,
    single_op_format,
)

_NEAREST = 3


def diagnose(blank: Answer, offer: Offer) -> Answer:
    """`blank` is the answer with only its call, op, SoC and vendors filled in."""
    matcher = Matcher(offer, blank.call)
    if offer.unbuilt:
        reason = f"The build compiles no kernel of {blank.op} for this SoC: {offer.unbuilt}."
        change = Advice("give the op a kernel for this SoC", offer.info.location)
        return replace(blank, cause="soc-not-built", reason=reason, change=change)
    readings = placements(blank.call, matcher.declared)
    if not readings:
        reason = (
            f"The call has {len(blank.call.tensors)} tensors, but {blank.op} takes "
            f"{signature(offer)}. It may come from another version of the op."
        )
        change = Advice("compare the definition with the caller's", offer.info.location)
        return replace(blank, cause="row-undeclared", reason=reason, change=change)
    return min((_Diagnosis(blank, matcher, passed).answer() for passed in readings), key=_distance)


def signature(offer: Offer) -> str:
    """Such as `x, [bias] -> y`."""
    sides = (offer.info.tensors(side) for side in SIDES)
    return " -> ".join(
        ", ".join(f"[{t.name}]" if t.param_type == "optional" else t.name for t in side)
        for side in sides
    )


def _distance(answer: Answer) -> tuple[bool, int, bool, int]:
    differing = len(answer.nearest[0].differences) if answer.nearest else 0
    return answer.cause is not None, differing, answer.cause == "row-undeclared", len(answer.notes)


class _Diagnosis:
    """The diagnosis for one way of matching the call's tensors to the op's."""

    def __init__(self, blank: Answer, matcher: Matcher, passed: Passed) -> None:
        self.blank, self.matcher, self.passed = blank, matcher, passed
        self.call, self.offer = blank.call, matcher.offer
        self.found: dict[CallKind, list[CandidateKernel]] = {
            "single-op": matcher.single_op(passed),
            "composite": matcher.composite(passed),
        }
        self.near = matcher.nearest(passed)
        # The runtime that lists a call by name has checked its optional tensors too.
        self.is_declared = matcher.is_declared(
            passed, with_optional=self.call.written_as == "names"
        )

    def answer(self) -> Answer:
        tensors = [(self.matcher.name_of(p), shown(tensor)) for p, tensor in self.passed.items()]
        answer = replace(self.blank, tensors=tensors, nearest=self.near[:_NEAREST])
        kind, serving = self._serving()
        if is_fully_known(self.passed):
            lookups = {each: next(iter(self._reached(each)), None) for each in self.found}
            answer = replace(answer, lookups=lookups, notes=list(self._lookup_notes(lookups)))
        elif serving:
            reason = (
                f"Too little is known of the call: {len(serving)} of the op's "
                f"{len(self.offer.kernels)} kernels could serve it. Give its tensors with --op "
                "and --dtypes. If one of these should, the device loads another package."
            )
            fitting = [near for near in self.near if near.kernel in serving]
            return replace(answer, reason=reason, nearest=fitting)
        if not serving:
            cause, reason, change = self._cause()
            return replace(answer, cause=cause, reason=reason, change=change)
        doubt = _uncertainty(serving) if kind == "composite" else ""
        notes = [*answer.notes, *filter(None, [doubt]), *self._served_notes()]
        others = [near for near in self.near if doubt and near.kernel in serving]
        return replace(
            answer, served_by=serving[0], is_certain=not doubt, nearest=others, notes=notes
        )

    def _reached(self, kind: CallKind) -> list[CandidateKernel]:
        return [kernel for kernel in self.found[kind] if kind not in kernel.gaps]

    def _serving(self) -> tuple[CallKind, list[CandidateKernel]]:
        kind = self.call.kind or "single-op"
        if self.call.written_as == "names" and not self.is_declared:
            return kind, []
        if self.call.kind or self._reached(kind):
            return kind, self._reached(kind)
        # The composite lookup accepts many rows that the op does not declare, so check that too.
        sound = [kernel for kernel in self._reached("composite") if kernel.keys and not kernel.gaps]
        return "composite", sound if self.is_declared else []

    def _cause(self) -> tuple[Cause, str, Advice]:
        info, kernels = self.offer.info, self.offer.kernels
        kinds = [self.call.kind] if self.call.kind else list(self.found)
        gaps = [(k, k.gaps[kind]) for kind in kinds for k in self.found[kind] if kind in k.gaps]
        if not self.is_declared:
            names = [d.tensor for near in self.near[:1] for d in near.differences]
            differing = (t for t in self.matcher.declared.values() if t.name in names)
            where = next((info.locate(t.group, "dtype") for t in differing), info.location)
            text = "convert the call's tensors, or add the row to the op and compile its kernel"
            reason = f"{info.name} does not declare this row of dtypes and formats."
            return "row-undeclared", reason, Advice(text, where)
        if not kernels and self.offer.is_compiled:
            text = "build the package with its kernels, and install it again"
            reason = f"The package declares {info.name}, but holds none of its kernels."
            return "not-installed", reason, Advice(text, info.location)
        if keyed := next((item for item in gaps if item[0].keys or self.call.kind), None):
            kernel, gap = keyed
            reason = f"{kernel.name} would serve the call, but {gap.text}."
            return "not-installed", reason, Advice("install the package again", gap.location)
        fitting = [near.kernel for near in self.near if not near.differences]
        if not fitting:
            where = self.near[0].kernel.location if self.near else info.location
            text = "add an entry for the row to the op's binary config"
            if self.offer.is_compiled:
                text += ", then build and install the package again"
            reason = f"{info.name} declares this row, but no kernel is compiled for it."
            return "row-not-configured", reason, Advice(text, where)
        kernel = fitting[0]
        why = self._composite_miss if self.call.kind == "composite" else self._single_op_miss
        fault, text = why(kernel)
        reason = f"{kernel.name} fits the tensors, but {fault}."
        return "no-key", reason, Advice(text, kernel.location)

    def _single_op_miss(self, kernel: CandidateKernel) -> tuple[str, str]:
        """Why no key of a fitting kernel equals the call, and what to do about it."""
        mode, tensors = kernel.support.simplified_key_mode, compiled_tensors(kernel).values()
        if isinstance(kernel.support.simplified_key, str):
            return "its key is in the legacy format", "insert keys with key_format: compiler"
        if not kernel.keys:
            return "it has no simplified key", (
                "give its outputs the shape [-2] and no unknown member, and compile it in mode 0"
            )
        if mode in (1, 2):
            return f"its keys are in mode {mode}, and single-op calls use mode 0", (
                "set default=0 in the op's *_simplified_key.ini, and drop any simplified_key"
            )
        if not any(",p=0/" in key for key in kernel.keys):
            return "none of its keys has p=0", "add optional to the op's impl mode"
        if not any(f"/d={int(self.call.deterministic)}," in key for key in kernel.keys):
            return "it is keyed for deterministic calls only", "install its other variant too"
        if any(tensor.by_width for tensor in tensors):
            return "DtypeByte keys it under another dtype of the same width", (
                "add an entry for this row without dtype_match_mode"
            )
        if any(single_op_format(self.call, t) != t.format for t in self.passed.values()):
            return "the call's format becomes ND before it is looked up", (
                "add an entry in ND, or set FormatMatchMode to strict in the definition"
            )
        return f"the call equals none of its keys, such as {kernel.keys[0]}", (
            "make the entry's tensors, and which of them are optional, agree with the definition"
        )

    def _composite_miss(self, kernel: CandidateKernel) -> tuple[str, str]:
        if kernel.support.deterministic == ("false" if self.call.deterministic else "true"):
            wish = "is" if self.call.deterministic else "is not"
            fault = f"the call {wish} deterministic, unlike the kernel"
            return fault, "compile the kernel for both, or change the caller's setting"
        if not self.matcher.composite(self.passed) and self.call.impl_mode in impl_modes(kernel):
            return "another kernel's format is preferred for one tensor", (
                "add an entry with exactly the call's formats"
            )
        fault = f"it is compiled for {', '.join(impl_modes(kernel))} only"
        return fault, f"compile this row for {self.call.impl_mode} too"

    def _lookup_notes(self, lookups: dict[CallKind, CandidateKernel | None]) -> Iterator[str]:
        single, composite = lookups["single-op"], lookups["composite"]
        if single and composite:
            if single not in self._reached("composite"):
                yield (
                    f"The lookups differ: a single-op call gets {single.name}, and a composite "
                    f"call gets {composite.name}."
                )
            return
        if not (kernel := single or composite):
            return
        finds: CallKind = "single-op" if single else "composite"
        misses: CallKind = "composite" if single else "single-op"
        differs = any(near.differences for near in self.near if near.kernel is kernel)
        if misses in kernel.gaps and kernel.keys:
            fault = kernel.gaps[misses].text
        elif single and differs:
            fault = "it compares the kernel's own tensors, not its keys or query lists"
        elif single:
            fault = self._composite_miss(kernel)[0]
        elif differs:
            fault = "only the composite lookup falls back from any format to ND"
        else:
            fault = self._single_op_miss(kernel)[0]
        yield (
            f"The lookups differ: a {finds} call finds {kernel.name}, and a {misses} call does "
            f"not, because {fault}."
        )

    def _served_notes(self) -> Iterator[str]:
        if not self.is_declared:
            yield f"{self.offer.info.name} does not declare this row, though a kernel is found."
        elif not self.matcher.is_declared(self.passed, with_optional=True):
            yield "No declared row has these optional tensors. The lookup does not compare them."
        if self.call.kind and self.offer.is_compiled:
            yield "If the log is from this SoC, its process probably loaded another package."
        elif self.call.kind:
            yield (
                "If the log is from this SoC, the device probably has another version of the op, "
                "or none. Ask there with --opp."
            )


def _uncertainty(kernels: Sequence[CandidateKernel]) -> str:
    """A note if a composite call is also matched by something that is not known here."""
    first = kernels[0].support
    if first.simplified_key_mode == 2:
        return "The op's host code builds its own key (mode 2), so only candidates can be named."
    has_values = any(attribute and attribute.has_value for attribute in first.attrs or ())
    if first.simplified_key_mode != 0 and has_values:
        return "The values of the call's attributes count too, and were not compared."
    return ""
