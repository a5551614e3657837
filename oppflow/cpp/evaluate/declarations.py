"""Entering declarations into scopes. Each is evaluated only when its name is used."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from oppflow.core.findings import quoted
from oppflow.cpp.context import EvaluationError, Excess
from oppflow.cpp.evaluate.classes import ClassType
from oppflow.cpp.evaluate.functions import UserFunction, template_scope
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.runtime.calls import Library, Overloads, Template
from oppflow.cpp.runtime.numbers import INT, EnumType, IntegerType
from oppflow.cpp.runtime.scope import Lazy, Ref, Scope, known, value_of
from oppflow.cpp.runtime.values import Type

if TYPE_CHECKING:
    from oppflow.cpp.evaluate.interpreter import Interpreter

MAX_USED_NAMESPACES = 100

DECLARATIONS = s.ClassDefinition, s.EnumDefinition, s.Alias, s.UsingNamespace
"""The declarations, other than variables, that a function body may hold."""


def declare(node: s.Node, scope: Scope, interpreter: "Interpreter") -> None:
    match node:
        case s.Namespace():
            inner = namespace(node.path, scope, node.at)
            for member in node.members:
                declare(member, inner, interpreter)
        case s.Variable() | s.FunctionDefinition() if len(node.name.parts) > 1:
            if home := _scope_named(s.Name(node.at, node.name.parts[:-1]), scope, interpreter):
                _declare_named(node, home, interpreter)
        case s.Variable() | s.FunctionDefinition():
            _declare_named(node, scope, interpreter)
        case s.ClassDefinition():
            interpreter.classes.append((node, scope))
            _declare_type(
                node, scope, lambda inner: ClassType(node, inner, interpreter), interpreter
            )
            if not (scope.is_local or node.template) and any(map(_is_inline_static, node.members)):
                # Making the class initialises its static members in order with the other globals.
                _meaning(s.Name(node.at, (node.name,)), scope, interpreter)
        case s.Alias():
            if isinstance(node.target, s.Name):
                interpreter.namesakes.in_using.add(node.name)
            _declare_type(node, scope, partial(interpreter.unreferenced, node.target), interpreter)
        case s.EnumDefinition():
            _declare_enum(node, scope, interpreter)
        case s.UsingNamespace():
            used = _scope_named(node.name, scope, interpreter)
            if used and used not in scope.visible:
                scope.visible += (used,)
                interpreter.namesakes.in_using.add(used)
            if len(scope.visible) > MAX_USED_NAMESPACES:
                raise Excess(f"more than {MAX_USED_NAMESPACES} namespaces are in use", node.at)
        case s.MacroCall():
            interpreter.macro_calls.append((node, scope))
        case s.OperatorOverload() if node.is_friend or not scope.owner:
            interpreter.overloads.setdefault(node.sign, []).append(
                partial(_refuse_overload, node, scope, interpreter)
            )
        case s.Unparsed():
            invalid = Lazy(partial(_fail, node.message, node.at), is_invalid=True)
            scope.names[node.name] = invalid
            interpreter.unparsed.append(node)
            interpreter.namesakes.add(node.name, scope, None)
            interpreter.startup.active.add(node.name)
            if node.may_run and not scope.owner:
                interpreter.startup.add_unreadable(node, invalid)


def _is_inline_static(member: s.Node) -> bool:
    is_static = isinstance(member, s.Variable) and member.is_static and not member.is_constexpr
    return isinstance(member, s.Variable) and is_static and member.initialiser is not None


def namespace(path: Sequence[str], scope: Scope, since: int = 0) -> Scope:
    """Open a namespace. One that the library has is extended here, and left as it is there."""
    for name in path:
        own = known(scope.names.get(name))
        if not isinstance(own, Scope):
            own = Scope(scope)
            libraries = (each for each in scope.visible if isinstance(each, Library))
            found = (value_of(library.member(name, 0)) for library in libraries)
            own.visible = tuple(other for other in found if isinstance(other, Scope))
            scope.names[name] = Lazy.of(own, since)
        scope = own
    return scope


def _fail(message: str, at: int | None = None) -> NoReturn:
    raise EvaluationError(message, at)


def _refuse_overload(
    node: s.OperatorOverload, scope: Scope, interpreter: "Interpreter", enum: Type
) -> None:
    """Raises if the overload names the enum or an alias of it, or takes any type."""
    interpreter.spend(len(node.words))
    meanings = (
        _meaning(s.Name(node.at, (word,)), scope, interpreter) for word in sorted(node.words)
    )
    is_named = enum.name.partition("<")[0].rpartition(":")[2] in node.words
    if (
        node.takes_anything
        or is_named
        or enum.name in (m.name for m in meanings if isinstance(m, Type))
    ):
        raise EvaluationError(
            f'"operator{node.sign}" is overloaded for {enum.name}, which is not supported'
        )


def _meaning(name: s.Name, scope: Scope, interpreter: "Interpreter") -> object:
    """None if the name comes from a header that is absent."""
    try:
        return interpreter.evaluate(name, scope)
    except Excess:
        raise
    except EvaluationError:
        return None


def _scope_named(name: s.Name, scope: Scope, interpreter: "Interpreter") -> Scope | None:
    """The members of a namespace or class, if it is known."""
    found = _meaning(name, scope, interpreter)
    found = found.scope if isinstance(found, ClassType) else found
    return found if isinstance(found, Scope) else None


def _since(node: s.Node, scope: Scope) -> int:
    """A class's members see each other in any order."""
    return 0 if scope.owner else node.at


def _declare_named(
    node: s.Variable | s.FunctionDefinition, scope: Scope, interpreter: "Interpreter"
) -> None:
    name = node.name.parts[-1]
    earlier = scope.names.get(name)
    if isinstance(scope, Library) or (isinstance(earlier, Lazy) and earlier.is_invalid):
        return
    if isinstance(node, s.Variable):
        make = partial(_variable, node, scope, interpreter)
        if not earlier:
            variable = Lazy(make, _since(node, scope))
        elif not isinstance(earlier, Lazy) or isinstance(known(earlier), Overloads):
            return
        elif (
            len(node.name.parts) == 1
            and not node.is_extern
            and (scope, name) in interpreter.defined
        ):
            # An unnamed or inline namespace is read as part of the one around it.
            earlier.invalidate(EvaluationError(f"{quoted(name)} is defined twice", node.at))
            return
        elif node.initialiser or len(node.name.parts) > 1:
            variable = Lazy(make, earlier.since)
        else:
            return
        scope.names[name] = variable
        if node.initialiser or not (node.is_extern or (scope.owner and len(node.name.parts) == 1)):
            interpreter.startup.add(node, variable)
            interpreter.defined.add((scope, name))
        else:
            interpreter.startup.active.add(name)
        return
    interpreter.startup.active.add(name)
    overloads = known(earlier)
    if node.result is None and scope.owner:
        overloads = scope.owner.constructors
    elif not isinstance(overloads, Overloads):
        overloads = Overloads(name, [])
        since = earlier.since if isinstance(earlier, Lazy) else _since(node, scope)
        scope.names[name] = Lazy.of(overloads, since)
    interpreter.spend(10 * len(overloads.functions))
    is_new = not any(function.complete(node) for function in overloads.functions)
    if is_new and "delete" not in node.specifiers:
        function = UserFunction(node, scope, interpreter)
        overloads.functions.append(function)
        if not scope.owner:
            interpreter.namesakes.add(name, scope, function)


def _variable(node: s.Variable, scope: Scope, interpreter: "Interpreter") -> Ref:
    name = node.name.parts
    is_member = scope.owner and len(name) == 1
    if not node.initialiser and (node.is_extern or is_member):
        raise EvaluationError(f"{quoted(name[-1])} is defined in another file")
    interpreter.require_unspecialised(name[-1])
    interpreter.startup.require_known(node)
    return interpreter.initialised(node.type, node.initialiser, scope)


def _declare_type(
    node: s.ClassDefinition | s.Alias,
    scope: Scope,
    make: Callable[[Scope], object],
    interpreter: "Interpreter",
) -> None:
    instances: dict[tuple[str, ...], object] = {}

    def instantiate(arguments: Sequence[Any]) -> object:
        interpreter.require_unspecialised(node.name)
        inner = template_scope(node.template, arguments, {}, Scope(scope), interpreter)
        if inner is None:
            raise EvaluationError(f"these are not the template arguments of {quoted(node.name)}")
        if inner.instance not in instances:
            instances[inner.instance] = make(inner)
        return instances[inner.instance]

    interpreter.startup.active.add(node.name)
    if node.template:
        scope.names[node.name] = Lazy.of(Template(node.name, instantiate), _since(node, scope))
    elif isinstance(node, s.ClassDefinition) or node.name not in scope.names:
        # `typedef struct A {...} A` names one class twice.
        scope.names[node.name] = Lazy(lambda: make(scope), _since(node, scope))


def _declare_enum(node: s.EnumDefinition, scope: Scope, interpreter: "Interpreter") -> None:
    members = Scope(scope)
    # Until the closing brace, an enumerator of an enum without a base has its initialiser's type.
    has_base = node.is_scoped or node.underlying is not None
    inside = members if has_base else Scope(scope)

    def make_type() -> Type:
        underlying = interpreter.type(node.underlying, scope) if node.underlying else INT
        if not isinstance(underlying, IntegerType):
            raise EvaluationError(f"an enum cannot be based on {underlying.name}")
        for name, _ in () if has_base else node.members:
            value = _meaning(s.Name(name.at + 1, name.parts), inside, interpreter)
            if isinstance(value, int) and not -(1 << 31) <= value < 1 << 31:
                raise EvaluationError(f"{value} makes {quoted(node.name)} wider than int")
        return EnumType(interpreter.type_name(node, scope), underlying, members, node.is_scoped)

    def make_member(expression: s.Node) -> object:
        value = interpreter.evaluate(expression, inside)
        member = enum.place().get().construct([value], interpreter)
        if member != value:
            raise EvaluationError(f"{value} does not fit in {quoted(node.name)}")
        return member

    enum = scope.names[node.name] = Lazy(make_type, _since(node, scope))
    for name, expression in node.members:
        since = _since(name, scope)
        inside.names[name.parts[-1]] = Lazy(
            partial(interpreter.evaluate, expression, inside), since
        )
        members.names[name.parts[-1]] = Lazy(partial(make_member, expression), since)
    if not node.is_scoped:
        scope.names.update(members.names)
