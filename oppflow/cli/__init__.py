"""The `oppflow` command.

Each command is a module with `configure(parser)` and `run(args) -> int`, and its docstring is its
help. Only the module asked for is imported, because start-up time is most of a small run.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from oppflow.core import __version__
from oppflow.core.findings import InputError, UsageError, printable

COMMANDS = {
    "build": "build every vendor's package, tiling headers and reports",
    "check": "run every rule on folders or files, and write nothing",
    "serve": "run the Prefect server, its UI and the nightly schedule",
    "convert": "convert op-info ini files to JSON",
    "keys": "insert simplified keys into kernel JSON files, in place",
    "tiling": "generate one op's tiling header",
    "registry": "merge the torch_npu operator registry",
    "launch": "solve the launch of an AKG kernel, or sweep its shapes",
    "vendors": "explain an installation: lookup order, shadowing and faults",
    "rules": "say what a rule finds, why it matters and how to fix it",
    "baseline": "accept today's findings, so that only new ones fail",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 passed, 1 the inputs have errors, 2 the command could not run."""
    if argv is None:
        _use_utf8()
        argv = sys.argv[1:]
    args = _parser(argv).parse_args(argv)
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except InputError as error:
        from oppflow.cli.output import print_findings

        print_findings([error.finding], file=sys.stderr)
        return 1
    except UsageError as error:
        return _refuse(str(error))
    except BrokenPipeError:
        # The reader has seen enough. Python would flush the closed pipe again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        print("oppflow: interrupted", file=sys.stderr)
        return 130
    return status


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="oppflow", description="Build and check Ascend operator packages, without CANN."
    )
    parser.add_argument("--version", action="version", version=f"oppflow {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # An abbreviation that works today would break when a flag is added.
        command = commands.add_parser(name, help=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = importlib.import_module(f"oppflow.cli.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.configure(command)
    return parser


def _refuse(message: str) -> int:
    print("oppflow: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return 2


def _use_utf8() -> None:
    """Make paths and output mean the same in every locale, for worker processes too."""
    if sys.getfilesystemencoding() != "utf-8" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, sys.orig_argv, {**os.environ, "PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
