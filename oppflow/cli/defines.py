"""The flags `-D` and `-U`."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import Any

from oppflow.core.defines import define_faults, parse_define


def add_defines(parser: ArgumentParser) -> None:
    """Both fill `defines`. As with a compiler, the last flag for a name counts."""
    for flag, metavar, help in (
        ("-D", "NAME[=VALUE]", "a macro that the project's build defines"),
        ("-U", "NAME", "a macro that it does not define"),
    ):
        parser.add_argument(flag, dest="defines", action=_Define, metavar=metavar, help=help)


class _Define(Action):
    def __call__(
        self, parser: ArgumentParser, args: Namespace, text: Any, flag: str | None = None
    ) -> None:
        name, value = parse_define(text) if flag == "-D" else (text, None)
        if faults := define_faults({name: value}):
            raise ArgumentError(self, faults[name])
        args.defines = {**(args.defines or {}), name: value}
