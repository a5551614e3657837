"""Integer constants, such as the size of an array."""

import re
from functools import cached_property

from oppflow.core.findings import InputError
from oppflow.cpp.context import EvaluationError
from oppflow.cpp.evaluate.interpreter import Interpreter
from oppflow.cpp.parse.syntax import MacroCall
from oppflow.cpp.preprocess.preprocessor import Source
from oppflow.cpp.runtime.scope import Lazy, Scope
from oppflow.cpp.runtime.standard import GLOBALS
from oppflow.cpp.runtime.values import type_of

_KEYWORD = re.compile(r"sizeof|static_cast|unsigned|signed|char|short|int|long|float|double|bool")


class Constants:
    """The arguments of the macro calls in one reading of a file, each as seen where it stands."""

    def __init__(self, source: Source, library: Scope = GLOBALS) -> None:
        """`library` stands for the headers that are not in the tree."""
        self._source, self._library = source, library
        self.may_be_hidden = False
        """Whether a value used a name that a file not read could declare in a nearer scope."""

    def integer(self, call_at: int, argument: int) -> int:
        """An argument of the call at the token `call_at`. Raises a located `InputError`."""
        if isinstance(self._loaded, InputError):
            raise InputError(self._loaded.finding)
        interpreter, calls = self._loaded
        try:
            with interpreter.reporting(call_at):
                if call_at not in calls:
                    raise EvaluationError("the declaration before this one cannot be read")
                call, scope = calls[call_at]
                start, end = call.arguments[argument], call.arguments[argument + 1] - 1
                expression = interpreter.parser.operand_at(start)
                if interpreter.parser.at != end:
                    raise interpreter.parser.unexpected()
                result = interpreter.evaluate(expression, scope)
                if not isinstance(result, int):
                    raise EvaluationError(f"expected an integer, found {type_of(result).name}")
        except InputError as error:
            raise InputError(self._source.explained(error)) from None
        self.may_be_hidden |= not self._is_own(start, end, scope)
        return int(result)

    @cached_property
    def _loaded(self) -> tuple[Interpreter, dict[int, tuple[MacroCall, Scope]]] | InputError:
        source = self._source
        try:
            interpreter = Interpreter(source.tokens, self._library, source.readings).load()
        except InputError as error:
            return error
        return interpreter, {call.at: (call, scope) for call, scope in interpreter.macro_calls}

    def _is_own(self, start: int, end: int, scope: Scope) -> bool:
        """Whether the tokens use only variables of `scope` and of the scope just around it."""
        texts = self._source.tokens.texts
        waiting, seen = [(start, end)], set()
        for first, last in waiting:
            for name in filter(str.isidentifier, texts[first:last]):
                if _KEYWORD.fullmatch(name) or name in GLOBALS.names:
                    continue
                entry = scope.names.get(name) or (scope.parent and scope.parent.names.get(name))
                if not (isinstance(entry, Lazy) and entry.since < first):
                    return False
                if (
                    texts[entry.since : entry.since + 2] != [name, "="]
                    or ";" not in texts[entry.since : first]
                ):
                    return False
                if name not in seen:
                    seen.add(name)
                    waiting.append((entry.since + 2, texts.index(";", entry.since)))
        return True
