"""Explain the installation that ASCEND_CUSTOM_OPP_PATH and ASCEND_OPP_PATH describe.

Shows the lookup order, the ops that one package hides in another, and the faults that leave
installed ops uncallable. With OP, shows who supplies that op for each SoC.
"""

import json
import os
from argparse import ArgumentParser, Namespace

from oppflow.cli.output import print_findings
from oppflow.core.findings import UsageError, did_you_mean, printable, quoted
from oppflow.core.socs import soc_named
from oppflow.vendors.installation import Installation, inspect_installation
from oppflow.vendors.lookup import opp_root, suppliers

Supply = dict[tuple[str, str], list[str]]


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("op", nargs="?", metavar="OP", help="an op type")
    add("--opp", metavar="DIR", help="look at this OPP root instead of the environment")
    add("--soc", type=soc_named, help="only this SoC or chip (cpu for CPU ops)")
    add("--format", choices=("text", "json"), default="text")


def run(args: Namespace) -> int:
    environ = {"ASCEND_OPP_PATH": args.opp} if args.opp else os.environ
    found = inspect_installation(environ, args.op)
    if not found.packages and not found.findings:
        root = opp_root(environ)
        advice = "give --opp, or ASCEND_OPP_PATH, the folder that holds vendors/ or built-in/"
        raise UsageError(f"no packages in {root}: {advice}")
    everything = suppliers((package.name, package.ops) for package in found.packages)
    supply = {
        (op, soc): names
        for (op, soc), names in everything.items()
        if (op == args.op if args.op else len(names) > 1) and args.soc in (None, soc)
    }
    if args.format == "json":
        print(_as_json(found, supply))
    else:
        _print_order(found)
        _print_supply(supply, args.op, {op for op, _ in everything})
        print_findings(found.findings)
    return int(any(finding.fails for finding in found.findings) or bool(args.op and not supply))


def _print_order(found: Installation) -> None:
    print("Lookup order:")
    width = max((len(package.name) for package in found.packages), default=0)
    for rank, package in enumerate(found.packages, 1):
        ops = len({op for op, _ in package.ops})
        count = f"{ops:5,} op{'s' if ops != 1 else ' '}"
        print(printable(f"  {rank}. {package.name:{width}} {count}  {package.folder}"))


def _print_supply(supply: Supply, op: str | None, known: set[str]) -> None:
    if supply:
        print("\nSupplied by:" if op else "\nShadowed ops:")
    elif op:
        print(f"\nNo package supplies {quoted(op)}. {did_you_mean(op, known - {op})}".rstrip())
    else:
        print("\nNo op is shadowed.")
    for (name, soc), (winner, *losers) in supply.items():
        shadows = f", which shadows {', '.join(losers)}" if losers else ""
        print(printable(f"  {name} on {soc}: {winner}{shadows}"))
    print()


def _as_json(found: Installation, supply: Supply) -> str:
    from oppflow.reports.ci import json_text

    document = json.loads(json_text(found.findings)) | {
        "order": [{"name": package.name, "folder": package.folder} for package in found.packages],
        "ops": [
            {"op": op, "soc": soc, "supplier": names[0], "shadowed": names[1:]}
            for (op, soc), names in supply.items()
        ],
    }
    return json.dumps(document, indent=2)
