"""Parsing declarations. Function bodies are only stepped over."""

from itertools import pairwise, takewhile

from msgspec.structs import replace

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError, Excess
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.parse.expressions import ExpressionParser

_Template = tuple[s.TemplateParameter, ...]

_ACCESS = ("public", "protected", "private")
_AFTER_PARAMETERS = ("const", "noexcept", "override", "final", "mutable", "constexpr")
_AFTER_NAME = ("=", "(", "{", ";", ",", "[", ":")
_OPENERS = frozenset((*_ACCESS, "explicit", "namespace", "class"))
_NOT_VARIABLES = ("template", "typedef", "using", "class", "struct", "union", "enum", "friend")
_PARAMETER_WORDS = ("const", "int", "long", "short", "char", "unsigned", "bool", "float", "double")


class DeclarationParser(ExpressionParser):
    def __init__(self, texts: list[str]) -> None:
        super().__init__(texts)
        self.spans: dict[str, list[tuple[int, int]]] = {}
        """Where each name is declared outside a class or function."""
        self.specialised: dict[str, s.Unparsed] = {}
        """The names that an unreadable template declares for another scope."""

    def unit(self) -> list[s.Node]:
        members = self._members(None)
        if self.peek():
            raise self.unexpected()
        return members

    def _members(self, owner: str | None) -> list[s.Node]:
        """The declarations of a namespace, or of the class `owner`, up to its `}`."""
        members: list[s.Node] = []
        self.descend()
        while (first := self.peek()) not in ("}", ""):
            start = self.at, self.depth
            if first == "namespace" or (first, self.peek(1)) == ("inline", "namespace"):
                members.append(self._namespace())
                continue
            count = len(members)
            try:
                members += self._member(owner)
            except Excess:
                raise
            except EvaluationError as fault:
                self.rewind(*start)
                # What looks like a macro from an absent header may stand before anything.
                if (first.isupper() or first[:2] == "__") and self.peek(1).isidentifier():
                    self.at += 1
                else:
                    members += self._passed_over(fault, owner)
            if not owner:
                self._note(members[count:], (start[0], self.at))
        self.depth -= 1
        return members

    def _note(self, nodes: list[s.Node], span: tuple[int, int]) -> None:
        for node in nodes:
            if isinstance(node, s.Variable | s.FunctionDefinition):
                for part in node.name.parts:
                    self.spans.setdefault(part, []).append(span)
            elif isinstance(node, s.ClassDefinition | s.Alias | s.Unparsed):
                self.spans.setdefault(node.name, []).append(span)

    def _namespace(self) -> s.Node:
        at, is_inline = self.at, self.accept("inline")
        self.expect("namespace")
        path = () if self.peek() == "{" else self.name().parts
        if path and self.accept("="):
            target = self.name()
            return s.Alias(self.at, path[0], target)
        return s.Namespace(at, () if is_inline else path, self._braced(None))

    def _braced(self, owner: str | None) -> list[s.Node]:
        opener = self.at
        self.expect("{")
        members = self._members(owner)
        if not self.accept("}"):
            raise EvaluationError('this "{" never closes', opener)
        return members

    def _member(self, owner: str | None) -> list[s.Node]:
        at, first = self.at, self.peek()
        if first in _ACCESS and self.peek(1) == ":":
            self.at += 2
            return []
        if first == "extern" and self.peek(1)[:1] == '"':
            self.at += 2
            return self._braced(None) if self.peek() == "{" else []
        if first == "friend":
            passed = self._passed_over(self.unexpected())
            has_body = self.peek(-1) == "}"
            return [node for node in passed if has_body or isinstance(node, s.OperatorOverload)]
        is_call = first.isidentifier() and self.peek(1) == "("
        if is_call and first not in (owner, "__attribute__", "decltype"):
            return [self._macro_call()]
        template = self._template_head()
        if (shared := self.type_declaration(template)) is not None:
            return shared
        specifiers = self.specifiers()
        if self.accept("~"):
            return self._destructor(at)
        base = self.base_type()
        if isinstance(base, s.Name) and self.peek() == "(":
            return [self._function(base, None, specifiers, template)]
        start = self.at
        type = self.marked(base)
        name = self.name(is_type=True)
        if name.parts == (owner,):
            raise self._stray(at)
        if self.peek() == "(" and (owner or self._is_function()):
            return [self._function(name, type, specifiers, template)]
        if template:
            raise EvaluationError("variable templates are not supported", at)
        self.rewind(start, self.depth)
        return self.variables(base, specifiers)

    def _is_function(self) -> bool:
        """`T f(A, B);` is read as a variable, which the function's definition then replaces."""
        start, end = self.at, self.closer(self.at)
        if self.texts[end + 1] not in (";", ",") or end == start + 1:
            return True
        if self.peek(1) in _PARAMETER_WORDS and self.peek(2) not in ("(", "{"):
            return True
        arguments = self.attempt(self._initialiser)
        self.rewind(start, self.depth)
        return arguments is None

    def _macro_call(self) -> s.MacroCall:
        at, name = self.at, self.take()
        end = self.closer(self.at)
        self.at += 1
        arguments = [self.at]
        while self.at < end:
            if self.accept(","):
                arguments.append(self.at)
            else:
                self.skip()
        self.at = end + 1
        if self.peek() == "{":
            self.skip()
        return s.MacroCall(at, name, arguments)

    def _destructor(self, at: int) -> list[s.Node]:
        """Destructors are never run, so a class whose destructor has code cannot be built."""
        unparsed = self._unparsed(EvaluationError("destructors are not supported", at))
        name = self.texts[unparsed.span[0]]
        texts = self.texts
        bodies = (i for i in range(at, len(texts) - 2) if texts[i] == "~" and texts[i + 1] == name)
        is_idle = any(map(self._is_idle, bodies))
        return [] if is_idle else [replace(unparsed, name="~")]

    def _is_idle(self, at: int) -> bool:
        """Whether the function at this token is defaulted or empty."""
        rest = self.texts[at : at + 12]
        end = next((i for i, text in enumerate(rest) if text in ("{", ";", "=")), 0)
        return rest[end : end + 2] in (["{", "}"], ["=", "default"])

    def _stray(self, at: int) -> EvaluationError:
        return EvaluationError(f"did not expect {quoted(self.texts[at])}", at)

    def _passed_over(self, fault: EvaluationError, owner: str | None = None) -> list[s.Node]:
        """What remains of a declaration that cannot be parsed."""
        start, unparsed = self.at, self._unparsed(fault)
        head = list(takewhile(lambda text: text not in ("(", "{"), self.texts[start : self.at]))
        if head[:1] == ["template"]:
            if unparsed.name == "less" or ("::", unparsed.name) in pairwise(head):
                self.specialised[unparsed.name] = unparsed
        elif head and head[0] not in _NOT_VARIABLES and not _OPENERS.isdisjoint(head[1:]):
            # Stray text was skipped together with the declaration after it.
            name = owner if owner and owner in head else unparsed.name
            return [replace(unparsed, at=start, name=name, message=self._stray(start).message)]
        if unparsed.name != "operator":
            return [unparsed]
        if self.texts[self.at - 3 : self.at] in (["=", "default", ";"], ["=", "delete", ";"]):
            return []
        at = self.texts.index("operator", start)
        rest = iter(self.texts[at + 1 : self.at])
        sign = "".join(takewhile("(".__ne__, rest))
        parameters = frozenset(takewhile(")".__ne__, rest))
        head = self.texts[start:at]
        takes_anything = "template" in head and "<" not in parameters
        return [s.OperatorOverload(at, sign, parameters, takes_anything, "friend" in head)]

    def _unparsed(self, fault: EvaluationError) -> s.Unparsed:
        """Step over a declaration, noting the name that it most likely declares."""
        start, name, angles, is_named = self.at, "", 0, False
        at = self.at if fault.at is None else fault.at
        while (text := self.peek()) not in ("}", ""):
            angles += (text == "<") - (text == ">")
            if not (is_named or angles):
                is_named = text in _AFTER_NAME or name == "operator"
                name = text if text.isidentifier() and text != "final" and not is_named else name
            self.skip()
            if text == ";" or (text == "{" and self.peek() not in (",", "{")):
                break
        texts = self.texts[start : self.at]
        is_variable = self.texts[start] not in _NOT_VARIABLES and ";" in (
            self.peek(-1),
            self.peek(),
        )
        may_run = is_variable or not {"constructor", "__constructor__"}.isdisjoint(texts[:8])
        return s.Unparsed(at, name, fault.message, (start, self.at), may_run)

    def _template_head(self) -> _Template:
        if not self.accept("template"):
            return ()
        self.expect("<")
        if self.peek() == ">":
            raise EvaluationError("template specialisations are not supported", self.at)
        return tuple(self.separated(self._template_parameter, ">"))

    def _template_parameter(self) -> s.TemplateParameter:
        type = None if self.accept("typename") or self.accept("class") else self.type_name()
        at, name = self.at, self.identifier()
        default = self.template_argument() if self.accept("=") else None
        return s.TemplateParameter(at, name, type, default)

    def type_declaration(self, template: _Template = ()) -> list[s.Node] | None:
        """A declaration that a keyword announces, as any scope may hold; None for others."""
        at, first = self.at, self.peek()
        if first in (";", "static_assert"):
            while not self.accept(";"):
                self.skip()
            return []
        if first == "using":
            return [self._using(template)]
        if first == "typedef":
            self.at += 1
            defined = self._defined_type(())
            base = s.Name(defined.at, (defined.name,)) if defined else self.type_name()
            aliases = [s.Alias(v.at, v.name.parts[-1], v.type) for v in self._declarators(base)]
            return [defined, *aliases] if defined else [*aliases]
        if first in ("class", "struct") and self.peek(2) == ";":
            self.at += 3
            return []
        specifiers = frozenset[str]()
        while self.peek() in ("static", "const", "constexpr"):
            specifiers |= {self.take()}
        if defined := self._defined_type(template):
            base = s.Name(defined.at, (defined.name,))
            return [defined] if self.accept(";") else [defined, *self.variables(base, specifiers)]
        self.at = at
        return None

    def _using(self, template: _Template) -> s.Node:
        self.expect("using")
        at = self.at
        node: s.Node
        if self.accept("namespace"):
            node = s.UsingNamespace(at, self.name())
        elif self.peek(1) == "=":
            name = self._declared(self.identifier(), template)
            self.expect("=")
            type = self.type_name()
            node = s.Alias(self.at, name, type, template)
        else:
            target = self.name(is_type=True)
            node = s.Alias(self.at, target.parts[-1], target)
        self.expect(";")
        return node

    def _declared(self, name: str, template: _Template) -> str:
        if template:
            self.templates.add(name)
        return name

    def _defined_type(self, template: _Template) -> s.ClassDefinition | s.EnumDefinition | None:
        start, keyword = self.at, self.peek()
        if keyword not in ("class", "struct", "enum"):
            return None
        self.at += 1
        is_scoped = bool(self.specifiers())
        at = self.at
        name = self.take() if self.peek().isidentifier() else f"(unnamed {at})"
        self.accept("final")
        if self.peek() == "<":
            raise EvaluationError("template specialisations are not supported", at)
        if self.peek() not in (":", "{"):
            self.at = start
            return None
        if keyword == "enum":
            underlying = self.type_name() if self.accept(":") else None
            members = self._enumerators()
            if "__attribute__" in (*self.texts[start:at], self.peek()):
                raise EvaluationError("attributes of an enum are not supported", at)
            return s.EnumDefinition(at, name, is_scoped, underlying, members)
        bases = []
        while self.accept(":") or self.accept(","):
            self.at += self.peek() in _ACCESS
            if self.peek() == "virtual":
                raise EvaluationError("virtual base classes are not supported", self.at)
            bases.append(self.name(is_type=True))
        return s.ClassDefinition(
            at, self._declared(name, template), bases, self._braced(name), template
        )

    def _enumerators(self) -> list[tuple[s.Name, s.Node]]:
        stated: s.Node = s.Literal(self.at, 0)
        since = -1

        def enumerator() -> tuple[s.Name, s.Node]:
            nonlocal stated, since
            name = self.name()
            stated, since = (self.operand(), 0) if self.accept("=") else (stated, since + 1)
            return name, s.Binary(name.at, "+", stated, s.Literal(name.at, since))

        self.expect("{")
        return self.separated(enumerator, "}")

    def variables(self, base: s.Node, specifiers: frozenset[str]) -> list[s.Node]:
        return [
            replace(
                variable,
                is_static=not specifiers.isdisjoint(("static", "thread_local")),
                is_extern="extern" in specifiers,
                is_constexpr="constexpr" in specifiers,
            )
            for variable in self._declarators(base, "const" in specifiers)
        ]

    def _declarators(self, base: s.Node, is_const: bool = False) -> list[s.Variable]:
        return self.separated(lambda: self._declarator(base, is_const), ";")

    def _declarator(self, base: s.Node, is_const: bool) -> s.Variable:
        """One variable after its base type. A parameter need not have a name."""
        type = self.marked(base, is_const)
        name, bindings, extents = s.Name(self.at, ("",)), [], []
        if (self.peek(), self.peek(1)) == ("(", "&"):
            self.at += 2
            type = replace(type, is_reference=True)
            name = name if self.peek() == ")" else self.name()
            self.expect(")")
        elif self.peek().isidentifier():
            name = self.name()
        elif self.accept("["):
            bindings = self.separated(self.identifier, "]")
        while self.accept("["):
            extents.append(None if self.peek() == "]" else self.operand())
            self.expect("]")
        if self.peek() == "__attribute__":
            self.specifiers()
        type = replace(type, extents=tuple(extents))
        is_deduced = isinstance(base, s.Name) and base.parts == ("auto",)
        if is_deduced and self.accept("{"):
            initialiser: s.Node | None = self.operand()
            self.expect("}")
        else:
            initialiser = self.operand() if self.accept("=") else self._initialiser()
        return s.Variable(name.at, name, type, initialiser, bindings=tuple(bindings), end=self.at)

    def _initialiser(self) -> s.Node | None:
        at = self.at
        if self.accept("("):
            return s.Arguments(at, self.separated(self.operand, ")"))
        return self.braces() if self.peek() == "{" else None

    def parameter(self) -> s.Variable:
        is_const = "const" in self.specifiers()
        return self._declarator(self.base_type(), is_const)

    def _function(
        self,
        name: s.Name,
        result: s.TypeName | None,
        specifiers: frozenset[str] = frozenset(),
        template: _Template = (),
    ) -> s.FunctionDefinition:
        self._declared(name.parts[-1], template)
        parameters = []
        if self.accept("("):
            if (self.peek(), self.peek(1)) == ("void", ")"):
                self.at += 1
            parameters = self.separated(self.parameter, ")")
        while self.peek() in _AFTER_PARAMETERS:
            specifiers |= {self.take()}
        if self.accept("->"):
            result = self.type_name()
        initialisers: list[tuple[s.Name, s.Node]] = []
        while self.accept(",") if initialisers else self.accept(":"):
            target = self.name(is_type=True)
            if not (initialiser := self._initialiser()):
                raise self.unexpected(quoted("("))
            initialisers.append((target, initialiser))
        body = self.at if self.peek() == "{" else None
        if body is None and self.accept("="):
            specifiers |= {self.take()}
        if body is None:
            self.expect(";")
        else:
            self.skip()
        return s.FunctionDefinition(
            name.at, name, parameters, result, body, specifiers, tuple(initialisers), template
        )

    def lambda_expression(self) -> s.Node:
        at = self.at
        copied: dict[str, s.Node] = {}
        shared: dict[str, s.Node] = {}

        def capture() -> None:
            captures = shared if self.accept("&") else copied
            if not (self.accept("=") or self.accept("this") or self.peek() in (",", "]")):
                name = self.name()
                captures[name.parts[-1]] = self.operand() if self.accept("=") else name

        self.expect("[")
        copies_by_default = self.peek() == "="
        self.separated(capture, "]")
        function = self._function(s.Name(at, ("a lambda",)), None)
        return s.Lambda(at, function, copies_by_default, copied, shared, self.at)

    def starts_variable(self) -> tuple[s.Node, frozenset[str]] | None:
        """The base type and specifiers, if a statement declares variables."""
        specifiers = self.specifiers()
        base = self.base_type()
        after = self.at
        self.marked(base)
        is_named = self.peek().isidentifier() and self.peek(1) in _AFTER_NAME
        is_binding = self.peek() == "[" and self.texts[base.at] == "auto"
        self.at = after
        return (base, specifiers) if is_named or is_binding else None
