"""Integer constants, such as the size of an array."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial

from oppflow.core.findings import InputError, Location, quoted
from oppflow.core.tree import Tree
from oppflow.cpp.context import EvaluationError
from oppflow.cpp.evaluate.declarations import namespace as opened
from oppflow.cpp.evaluate.interpreter import Interpreter
from oppflow.cpp.lexer import split
from oppflow.cpp.preprocess.preprocessor import (
    Follow,
    Guess,
    Source,
    agreed,
    no_include,
    project_include,
    readings,
)
from oppflow.cpp.rules import CPP_UNREADABLE
from oppflow.cpp.runtime.scope import Scope
from oppflow.cpp.runtime.standard import GLOBALS
from oppflow.cpp.runtime.values import type_of

_PLAIN_NUMBER = re.compile(r"[1-9][0-9]{0,8}")

_Loaded = tuple[Source, Interpreter]
_Readings = list[tuple[Guess | None, _Loaded]]


class Constants:
    """The constants that one file can see. Make one for a file, within one unit of work.

    Nothing is read for a plain number, and includes only when the file alone is not enough. A
    header need not include what it uses, so the last resort is the files that include it.
    """

    def __init__(
        self,
        tree: Tree,
        path: str,
        library: Scope = GLOBALS,
        includers: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        """`library` stands for the headers that are not in the tree."""
        self._tree, self._path, self._library = tree, path, library
        self._includers = cache(includers)
        self._readings: dict[tuple[str, Follow], _Readings | InputError] = {}

    def integer(self, expression: str, line: int, namespace: Sequence[str] = ()) -> int:
        """The value of C++ text that stands on `line`. Raises a located `InputError`."""
        if _PLAIN_NUMBER.fullmatch(expression):
            return int(expression)
        where = Location(self._path, line)
        value = partial(_value, split(expression, line)[0], where, namespace)
        with suppress(InputError):
            return agreed(self._loaded(self._path, no_include), partial(value, is_alone=True))
        try:
            return agreed(self._loaded(self._path, project_include), value)
        except InputError:
            values = set()
            for includer in self._includers():
                with suppress(InputError):
                    values.add(agreed(self._loaded(includer, project_include), value))
            if not values:
                raise
        if len(values) > 1:
            message = f"{quoted(expression)} differs between the files that include this one"
            raise CPP_UNREADABLE.error(where, message)
        return values.pop()

    def _loaded(self, path: str, follow: Follow) -> _Readings:
        if (path, follow) not in self._readings:
            # A skipped include could declare a name that the library has too.
            library = GLOBALS if follow is no_include else self._library
            try:
                self._readings[path, follow] = [
                    (guess, (source, Interpreter(source.tokens, library, source.readings).load()))
                    for guess, source in readings(self._tree, path, follow)
                ]
            except InputError as error:
                self._readings[path, follow] = error
        loaded = self._readings[path, follow]
        if isinstance(loaded, InputError):
            raise InputError(loaded.finding)
        return loaded


def _value(
    texts: list[str],
    where: Location,
    namespace: Sequence[str],
    loaded: _Loaded,
    is_alone: bool = False,
) -> int:
    source, interpreter = loaded
    texts = source.macros.expand(texts, [where.line] * len(texts), where.path)[0]
    at = interpreter.append(texts, where)
    with interpreter.reporting(at):
        scope = opened(namespace, interpreter.globals)
        if is_alone and (source.has_defaults or any(_can_be_hidden(t, scope) for t in texts)):
            raise EvaluationError("the includes may change this")
        result = interpreter.evaluate(interpreter.parser.last_expression(at), scope)
        if not isinstance(result, int):
            raise EvaluationError(f"expected an integer, found {type_of(result).name}")
    return int(result)


def _can_be_hidden(name: str, scope: Scope) -> bool:
    """Whether only an outer namespace declares it, so that an include could declare it nearer."""
    outer = scope.parent
    while outer and name not in outer.names:
        outer = outer.parent
    return outer is not None and name not in scope.names
