"""From calls to answers: which op is meant, on which SoCs, and who supplies it."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from oppflow.core.findings import UsageError, did_you_mean, quoted
from oppflow.core.names import squashed
from oppflow.core.socs import Soc
from oppflow.explain.diagnosis import diagnose, signature
from oppflow.explain.model import Advice, Answer, OpCall, Supplier
from oppflow.explain.tensors import declared_tensors, placements

_INTERFACE = re.compile(r"^aclnn(?:inner)?|getworkspacesize$")


def explain(calls: Sequence[OpCall], suppliers: Sequence[Supplier]) -> list[Answer]:
    """`suppliers` are in lookup order. A call without a SoC gets an answer for each of its op's."""
    named = list(dict.fromkeys(replace(call, op=_op_type(call.op, suppliers)) for call in calls))
    distinct = [call for call in named if not any(_says_more(other, call) for other in named)]
    return [answer for call in distinct for answer in _answers(call, suppliers)]


def _op_type(spelt: str, suppliers: Sequence[Supplier]) -> str:
    known = [op for supplier in suppliers for op in supplier.socs]
    if spelt in known:
        return spelt
    by_name = {name: op for s in reversed(suppliers) for name, op in s.interfaces.items()}
    by_name |= {squashed(op): op for op in reversed(known)}
    bare = _INTERFACE.sub("", squashed(spelt))
    names = squashed(spelt), bare, f"aclnn{bare}", bare.removeprefix("inplace")
    return next((by_name[name] for name in names if name in by_name), spelt)


def _says_more(call: OpCall, other: OpCall) -> bool:
    """One failure writes several log lines, and one may be a shortened copy of another."""
    if call is other or call.op != other.op or other.soc not in (None, call.soc):
        return False
    if not other.tensors:
        return bool(call.tensors or (call.refused_format and not other.refused_format))
    is_longer = call.tensors != other.tensors == call.tensors[: len(other.tensors)]
    return is_longer and call.written_as == other.written_as == "names" and not other.is_whole


def _answers(call: OpCall, suppliers: Sequence[Supplier]) -> Iterator[Answer]:
    owners = [supplier for supplier in suppliers if call.op in supplier.socs]
    if not owners:
        hint = did_you_mean(call.op, (op for supplier in suppliers for op in supplier.socs))
        reason = f"No op here is called {quoted(call.op)}{f'; {hint}' if hint else '.'}"
        notes = []
        if call.op.startswith("aclnn"):
            notes.append("An aclnn function need not be named after its op. Name that with --op.")
        yield Answer(
            call=call, op=call.op, soc=call.soc, cause="op-unknown", reason=reason, notes=notes
        )
        return
    offered = sorted({soc for owner in owners for soc in owner.socs[call.op]})
    socs = [call.soc] if call.soc else offered
    if not set(socs) & set(offered):
        yield _not_offered(call, owners[0], offered)
        return
    supply = {soc: [owner for owner in owners if soc in owner.socs[call.op]] for soc in socs}
    offers = {soc: first.offer(call.op, soc) for soc, (first, *_) in supply.items()}
    fits = (placements(call, declared_tensors(offer.info)) for offer in offers.values())
    if call.written_as == "arguments" and not any(fits):
        raise UsageError(
            f"{call.op} takes {signature(offers[socs[0]])}, but --dtypes has {len(call.tensors)}: "
            "give the inputs, then the outputs, with - for an absent one"
        )
    for soc, (first, *others) in supply.items():
        shadowed = [other.name for other in others]
        blank = Answer(call=call, op=call.op, soc=soc, vendor=first.name, shadowed=shadowed)
        yield diagnose(blank, offers[soc])


def _not_offered(call: OpCall, owner: Supplier, offered: Sequence[Soc]) -> Answer:
    reason = f"{call.op} is declared only for {', '.join(offered)}."
    if not offered:
        reason = f"{call.op} is not declared for the AI Core of any SoC."
    where = owner.definitions.get(call.op)
    text = "declare the SoC with AICore().AddConfig, and compile the op for it"
    return Answer(
        call=call,
        op=call.op,
        soc=call.soc,
        vendor=owner.name,
        cause="soc-not-built",
        reason=reason,
        change=Advice(text if where else "install the op's package for this SoC", where),
    )
