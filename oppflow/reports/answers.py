"""The answers of `why`, as text and as JSON."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from oppflow.core.findings import Location, printable
from oppflow.core.wording import some
from oppflow.explain.model import Answer, CandidateKernel, NearKernel
from oppflow.reports.terminal import shown_path

_KERNELS_SHOWN = 5


def answers_text(answers: Sequence[Answer]) -> str:
    paragraphs = []
    for _, group in groupby(answers, key=lambda answer: answer.call):
        same_call = list(group)
        paragraphs += [[_call(same_call)], *(list(_lines(answer)) for answer in same_call)]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)


def answers_json(answers: Sequence[Answer]) -> str:
    return json.dumps({"format_version": 1, "calls": list(map(_member, answers))}, indent=2)


def _call(answers: Sequence[Answer]) -> str:
    tensors = next((answer.tensors for answer in answers if answer.tensors), ())
    passed = ", ".join(f"{name}: {text}" for name, text in tensors if text != "unknown")
    kind = answers[0].call.kind
    return answers[0].op + (f"({passed})" if passed else "") + (f", a {kind} call" if kind else "")


def _lines(answer: Answer) -> Iterator[str]:
    kernel = answer.served_by
    if kernel:
        verdict = f"{'served' if answer.is_certain else 'probably served'} by {kernel.name}"
    else:
        verdict = f"not served [{answer.cause}]" if answer.cause else "cannot tell"
    place = filter(None, (answer.soc, answer.vendor and f"from {answer.vendor}"))
    yield f"{', '.join(place) or 'Any SoC'}: {verdict}"
    if kernel:
        yield f"  {_place(kernel.location)}"
    if answer.reason:
        yield f"  {answer.reason}"
    if answer.shadowed:
        yield f"  {answer.vendor} supplies the whole op, and shadows {', '.join(answer.shadowed)}."
    if answer.cause:
        yield from _nearest(answer.nearest)
    elif others := [near.kernel.name for near in answer.nearest if near.kernel is not kernel]:
        yield f"  {'Other candidates' if kernel else 'Candidates'}: {some(others, _KERNELS_SHOWN)}"
    if answer.change:
        yield f"  To fix it, {answer.change.text}{':' if answer.change.location else '.'}"
        if answer.change.location:
            yield f"    {_place(answer.change.location)}"
    yield from (f"  {note}" for note in answer.notes)


def _nearest(nearest: Sequence[NearKernel]) -> Iterator[str]:
    # A kernel that fits is named in the reason.
    if not nearest or not nearest[0].differences:
        return
    first, *others = nearest
    yield f"  The nearest kernel is {first.kernel.name} ({_place(first.kernel.location)}):"
    for difference in first.differences:
        yield f"    {difference.tensor} is {difference.compiled} there, not {difference.called}"
    for near in others:
        tensors = ", ".join(difference.tensor for difference in near.differences)
        yield f"  Next, {near.kernel.name} differs in {tensors}."


def _member(answer: Answer) -> dict[str, object]:
    change = answer.change
    return {
        "op": answer.op,
        "soc": answer.soc,
        "vendor": answer.vendor,
        "served_by": _name(answer.served_by),
        "cause": answer.cause,
        "nearest": [
            {
                "bin_filename": near.kernel.name,
                "differs": [difference.tensor for difference in near.differences],
                **_located(near.kernel.location),
            }
            for near in answer.nearest
        ],
        "certain": answer.is_certain and bool(answer.served_by or answer.cause),
        "shadowed": list(answer.shadowed),
        "lookup": answer.call.kind,
        "lookups": {kind: _name(kernel) for kind, kernel in answer.lookups.items()},
        "reason": answer.reason or None,
        "change": change and {"help": change.text, **_located(change.location)},
        "notes": list(answer.notes),
    }


def _name(kernel: CandidateKernel | None) -> str | None:
    return kernel.name if kernel else None


def _located(where: Location | None) -> dict[str, object]:
    return {"path": where and shown_path("", where.path), "line": where and where.line}


def _place(where: Location) -> str:
    return str(Location(shown_path("", where.path), where.line))
