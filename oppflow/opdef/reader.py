"""Running the constructors that one source file registers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from oppflow.core.findings import Finding, Location, Severity, quoted
from oppflow.core.socs import Soc
from oppflow.cpp.context import EvaluationError
from oppflow.cpp.evaluate.classes import ClassType
from oppflow.cpp.evaluate.interpreter import Interpreter
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.preprocess.preprocessor import Source
from oppflow.cpp.runtime.calls import Overloads, native_part
from oppflow.cpp.runtime.scope import Scope, value_of
from oppflow.cpp.runtime.strings import Characters
from oppflow.opdef import cpu, op_methods  # noqa: F401  Importing them completes the toolkit.
from oppflow.opdef.enums import TOOLKIT
from oppflow.opdef.model import CoreConfig, Definition
from oppflow.opdef.rules import NOT_REGISTERED
from oppflow.ops.definitions import ADD, CONFIGURE

_Call = tuple[s.MacroCall, Scope]


class Program:
    """One reading of a file. Its methods raise `InputError`, as does making it."""

    def __init__(self, source: Source, path: str) -> None:
        self._path, self._tokens = path, source.tokens
        self.interpreter = Interpreter(source.tokens, TOOLKIT, source.readings).load().start()
        self.added = {self._argument(call[0], 0): call for call in self._calls(ADD)}
        """The `OP_ADD` of each op type."""
        self.configured: dict[str, list[_Call]] = {}
        """The `REGISTER_OP_AICORE_CONFIG`s of each op type."""
        for call in self._calls(CONFIGURE):
            self.configured.setdefault(self._argument(call[0], 0), []).append(call)

    def _calls(self, macro: str) -> list[_Call]:
        calls = [call for call in self.interpreter.macro_calls if call[0].name == macro]
        if self._tokens.texts.count(macro) > len(calls):
            found = {call.at for call, _ in calls}
            at = next(
                i for i, text in enumerate(self._tokens.texts) if text == macro and i not in found
            )
            with self.interpreter.reporting(at):
                for node in self.interpreter.unparsed:
                    if (
                        node.at == node.span[0]
                        and "namespace" in self._tokens.texts[node.at : at]
                        and at < node.span[1]
                    ):
                        raise EvaluationError(node.message, node.at)
                raise EvaluationError(
                    f'this {macro} is not where a declaration can start; is a ";" missing?'
                )
        return calls

    def _argument(self, call: s.MacroCall, index: int) -> str:
        texts = self._tokens.texts
        at = call.arguments[index] if index < len(call.arguments) else call.at
        if not (texts[at].isidentifier() and texts[at + 1] in (",", ")")):
            with self.interpreter.reporting(call.at):
                raise EvaluationError(f"argument {index + 1} of {call.name} must be a plain name")
        return texts[at]

    def _class(self, name: str) -> ClassType:
        call, scope = self.added[name]
        found = self.interpreter.evaluate(s.Name(call.at, (name,)), scope)
        if not (isinstance(found, ClassType) and found.derives_from(Definition.type)):
            raise EvaluationError(f"{quoted(name)} is not a class derived from OpDef")
        return found

    def locate(self, name: str) -> Location:
        """The op's class if that is in the same file as its `OP_ADD`; else the `OP_ADD`."""
        added = self._tokens.locate(self.added[name][0].at)
        with suppress(EvaluationError, RecursionError):
            defined = self._tokens.locate(self._class(name).node.at)
            return defined if defined.path == added.path else added
        return added

    def definition(self, name: str, configs: Mapping[Soc, CoreConfig]) -> Definition:
        """`configs` are those that other files register for this op."""
        with self.interpreter.reporting(self.added[name][0].at):
            definition: Definition = (
                self._class(name).construct([Characters(name)], self.interpreter).native
            )
        definition.core.configs = {**configs, **self.configs(name), **definition.core.configs}
        return definition

    def configs(self, name: str) -> dict[Soc, CoreConfig]:
        interpreter, configs = self.interpreter, {}
        for call, scope in self.configured.get(name, ()):
            with interpreter.reporting(call.at):
                if len(call.arguments) < 3:
                    raise EvaluationError(f"{CONFIGURE} takes an op type, a SoC and a function")
                function = interpreter.evaluate(
                    interpreter.parser.operand_at(call.arguments[2]), scope
                )
                if not isinstance(function, Overloads):
                    raise EvaluationError(f"argument 3 of {CONFIGURE} must be a function")
                result = value_of(function.call(None, (), interpreter))
                configs[Soc(self._argument(call, 1))] = native_part(
                    CoreConfig.type.convert(result, interpreter)
                )
        return configs

    def unregistered(self) -> Iterator[Finding]:
        """The OpDef classes of this file itself that are neither registered nor used as a base."""
        classes = self.interpreter.classes
        used = {base.parts[-1] for node, _ in classes for base in node.bases} | self.added.keys()
        for name in self.added:
            with suppress(EvaluationError, RecursionError):
                used.add(self._class(name).node.name)
        for node, scope in list(classes):
            where = self._tokens.locate(node.at)
            if node.bases and node.name not in used and where.path == self._path:
                with suppress(EvaluationError, RecursionError):
                    found = self.interpreter.evaluate(s.Name(node.at, (node.name,)), scope)
                    if isinstance(found, ClassType) and found.derives_from(Definition.type):
                        message = f"{quoted(node.name)} is an OpDef, but no {ADD} registers it"
                        severity = Severity.WARNING if self.added else None
                        yield NOT_REGISTERED.at(where, message, op=node.name, severity=severity)
