"""Integer constants, such as the size of an array."""

from collections.abc import Sequence
from contextlib import suppress

from oppflow.core.findings import InputError, Location
from oppflow.core.tree import Tree
from oppflow.cpp.context import Fault
from oppflow.cpp.declarations import namespace as opened
from oppflow.cpp.interpreter import Interpreter
from oppflow.cpp.lexer import split
from oppflow.cpp.preprocessor import (
    Follow,
    Guess,
    Source,
    agreed,
    no_include,
    project_include,
    readings,
)
from oppflow.cpp.standard import GLOBALS
from oppflow.cpp.values import type_of

_Loaded = tuple[Source, Interpreter]


class Constants:
    """The constants that one file can see. Make one for a file, within one unit of work.

    Nothing is read for a plain number, and includes only when the file alone is not enough.
    """

    def __init__(self, tree: Tree, path: str) -> None:
        self._tree, self._path = tree, path
        self._readings: dict[Follow, list[tuple[Guess | None, _Loaded]] | InputError] = {}

    def integer(self, expression: str, line: int, namespace: Sequence[str] = ()) -> int:
        """The value of C++ text that stands on `line`. Raises a located `InputError`."""
        if (
            expression.isascii()
            and expression.isdigit()
            and expression[0] != "0"
            and len(expression) < 10
        ):
            return int(expression)
        texts = split(expression, line)[0]

        def value(loaded: _Loaded) -> int:
            source, interpreter = loaded
            expanded = source.macros.expand(texts, [line] * len(texts), self._path)[0]
            at = interpreter.append(expanded, Location(self._path, line))
            with interpreter.reporting(at):
                scope = opened(namespace, interpreter.globals)
                result = interpreter.evaluate(interpreter.parser.last_expression(at), scope)
                if not isinstance(result, int):
                    raise Fault(f"expected an integer, found {type_of(result).name}")
            return int(result)

        with suppress(InputError):
            alone = self._loaded(no_include)
            if not any(source.has_defaults for _, (source, _) in alone):
                return agreed(alone, value)
        return agreed(self._loaded(project_include), value)

    def _loaded(self, follow: Follow) -> list[tuple[Guess | None, _Loaded]]:
        if follow not in self._readings:
            try:
                self._readings[follow] = [
                    (guess, (source, Interpreter(source.tokens, GLOBALS, source.readings).load()))
                    for guess, source in readings(self._tree, self._path, follow)
                ]
            except InputError as error:
                self._readings[follow] = error
        loaded = self._readings[follow]
        if isinstance(loaded, InputError):
            raise InputError(loaded.finding)
        return loaded
