"""Say which kernel serves a call, or why none does.

Paste the device's log as TEXT or on standard input, or describe the call with --op and --dtypes.
The exit status is 0 if every call is served, 1 if one is not, and 2 if none was recognised.
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from oppflow.cli.options import add_config
from oppflow.cli.output import print_findings
from oppflow.core.findings import Finding, InputError, UsageError, quoted
from oppflow.core.socs import soc_named
from oppflow.core.text import decode
from oppflow.explain.answers import explain
from oppflow.explain.log import MAX_LOG_BYTES, dtype_named, format_named, read_log
from oppflow.explain.model import Answer, CallTensor, OpCall
from oppflow.pipeline.plan import Request
from oppflow.pipeline.suppliers import checkout_suppliers, installation_suppliers
from oppflow.reports.answers import answers_json, answers_text
from oppflow.reports.terminal import shown_path

_ABSENT = ("-", "", "none", "null")
_ERRORS_SHOWN = 10


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("text", nargs="?", metavar="TEXT", help="lines of a log; - reads standard input")
    add(
        "--op", help="as in RmsNorm, rms_norm or aclnnRmsNorm; with a log, for lines that name none"
    )
    add("--dtypes", metavar="A,B,...", help="of the inputs, then the outputs; - for an absent one")
    add("--formats", metavar="A,B,...", help="one for each dtype, or one for all (default: ND)")
    add("--soc", type=soc_named, help="a SoC or chip (default: the log's, else each of the op's)")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--root", help="a checkout (default: the configured ones, else this one)")
    source.add_argument("--opp", metavar="DIR", help="an installation's OPP root")
    add_config(parser)
    add("--format", choices=("text", "json"), default="text")


def run(args: Namespace) -> int:
    calls = [_described(args)] if args.dtypes is not None else _logged(args)
    calls = [replace(call, soc=args.soc or call.soc) for call in calls]
    faults: list[Finding] = []
    if args.opp:
        suppliers, faults = installation_suppliers(args.opp)
    else:
        roots = [args.root] if args.root else []
        suppliers = checkout_suppliers(Request(roots=roots, config=args.config))
    answers = explain(calls, suppliers)
    print(answers_json(answers) if args.format == "json" else answers_text(answers))
    _print_errors(answers, faults + [error for s in suppliers for error in s.errors])
    return int(not all(answer.served_by for answer in answers))


def _described(args: Namespace) -> OpCall:
    if args.text is not None or not args.op:
        raise UsageError("--dtypes describes a call, so it needs --op and takes no log")
    dtypes = _types(args.dtypes, dtype_named, "dtype")
    formats = _types(args.formats or "ND", format_named, "format")
    if len(formats) == 1:
        formats *= len(dtypes)
    if len(formats) != len(dtypes):
        raise UsageError(f"--dtypes has {len(dtypes)} items, but --formats has {len(formats)}")
    tensors = (
        CallTensor(dtype, form or "ND") if dtype else None
        for dtype, form in zip(dtypes, formats, strict=True)
    )
    return OpCall(op=args.op, tensors=tuple(tensors), is_whole=True)


def _types(text: str, named: Callable[[str], str | None], noun: str) -> list[str | None]:
    words = [word.strip() for word in text.replace("\uff0c", ",").rstrip(", ").split(",")]
    for word in words:
        if word.lower() not in _ABSENT and not named(word):
            raise UsageError(f"{quoted(word)} is not a {noun}")
    return [None if word.lower() in _ABSENT else named(word) for word in words]


def _logged(args: Namespace) -> list[OpCall]:
    if args.formats is not None:
        raise UsageError("--formats needs --dtypes")
    if args.text is None and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("give a log as TEXT or on standard input, or --op with --dtypes")
    calls = read_log(_standard_input() if args.text in (None, "-") else args.text, args.op or "")
    if not calls:
        advice = "paste the lines that say what was not found, or give --op with --dtypes"
        if args.text and os.path.isfile(args.text):
            advice = "TEXT is the log itself; give a file on standard input, with - < FILE"
        raise UsageError(f"no call was recognised: {advice}")
    named = [call for call in calls if call.op]
    # A message without tensors adds nothing to the calls beside it.
    if any(not call.op and (call.tensors or not named) for call in calls):
        problem = "a message in the log does not name its op: give that with --op"
        if not named:
            raise UsageError(problem)
        print(f"oppflow: {problem}", file=sys.stderr)
    return named


def _standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_LOG_BYTES + 1)
    if len(data) > MAX_LOG_BYTES:
        limit = f"the limit of {MAX_LOG_BYTES >> 20} MiB"
        raise UsageError(f"the log is larger than {limit}: pass only its errors")
    try:
        return decode(data, "standard input")
    except InputError as error:
        raise UsageError(str(error)) from None


def _print_errors(answers: Sequence[Answer], faults: Sequence[Finding]) -> None:
    """Print the errors of the ops that were asked about, and those that belong to no op."""
    ops = {None, *(answer.op for answer in answers)}
    found = {fault.identity: fault for fault in faults if fault.op in ops}
    errors = [replace(finding, path=shown_path("", finding.path)) for finding in found.values()]
    if errors:
        print("\nThese faults may bear on the answer:\n", file=sys.stderr)
        print_findings(errors[:_ERRORS_SHOWN], file=sys.stderr)
    if len(errors) > _ERRORS_SHOWN:
        print(f"and {len(errors) - _ERRORS_SHOWN:,} more", file=sys.stderr)
