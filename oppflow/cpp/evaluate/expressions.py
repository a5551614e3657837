"""Evaluating expressions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from oppflow.core.findings import did_you_mean, quoted
from oppflow.core.types import CONSTANT_PREFIXES, type_hint
from oppflow.core.wording import with_hint
from oppflow.cpp.context import Context, EvaluationError, Undeclared
from oppflow.cpp.evaluate.classes import ClassField, ClassType
from oppflow.cpp.evaluate.lookup import Namesakes, overrider
from oppflow.cpp.evaluate.order import Mark, mark, require_independent, require_unchanged
from oppflow.cpp.evaluate.static_types import in_common_type
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.runtime import operators
from oppflow.cpp.runtime.calls import Ignored, Instance, Overloads, Template
from oppflow.cpp.runtime.containers import ArrayType, SequenceType
from oppflow.cpp.runtime.numbers import CHAR, UINT64
from oppflow.cpp.runtime.scope import Ref, Scope, place_of, value_of
from oppflow.cpp.runtime.standard import AUTO
from oppflow.cpp.runtime.strings import C_STRING, CHAR_ARRAY, Characters
from oppflow.cpp.runtime.values import FUNCTION, POINTER, Braces, Container, Pointer, Type, type_of
from oppflow.cpp.runtime.wrappers import WrapperType

_PAIR_FIELDS = {"first": 0, "second": 1}


class Evaluator(Context, ABC):
    globals: Scope
    namesakes: Namesakes
    references: set[str]
    """The names that some reference has, and `auto` for `decltype(auto)`."""

    @abstractmethod
    def closure(self, node: s.Lambda, scope: Scope) -> Overloads: ...

    def operand(self, node: s.Node, scope: Scope) -> Any:
        """The value of an expression, or a `Ref` if it names a place."""
        self.steps += 1
        try:
            operand = _EXPRESSIONS[type(node)](self, node, scope)
        except EvaluationError as fault:
            if fault.at is None:
                fault.at = node.at
            raise
        if type(operand) is Ref:
            self.reads.append(operand)
        return operand

    def unordered(self, nodes: Sequence[s.Node], scope: Scope) -> list[Any]:
        """Operands that C++ may evaluate in any order."""
        if len(nodes) < 2:
            return [self.operand(node, scope) for node in nodes]
        operands, marks = self._marked(nodes, scope)
        require_independent(marks, self)
        return operands

    def _marked(self, nodes: Sequence[s.Node], scope: Scope) -> tuple[list[Any], list[Mark]]:
        operands, marks = [], [mark(self)]
        for node in nodes:
            operands.append(self.operand(node, scope))
            marks.append(mark(self))
        return operands, marks

    def unreferenced(self, node: s.Node, scope: Scope) -> Any:
        """The target of an alias, or a template argument. A `Type` cannot be a reference."""
        if isinstance(node, s.TypeName) and node.is_reference:
            raise EvaluationError("a reference type is not supported here", node.at)
        return self.operand(node, scope)

    def evaluate(self, node: s.Node, scope: Scope) -> Any:
        operand = self.operand(node, scope)
        return operand.get() if type(operand) is Ref else operand

    def type(self, node: s.Node, scope: Scope) -> Type:
        found = self.evaluate(node, scope)
        if not isinstance(found, Type):
            raise EvaluationError(f"{quoted(self.tokens.texts[node.at])} is not a type", node.at)
        return found

    def _literal(self, node: s.Literal, scope: Scope) -> object:
        return node.value

    def _this(self, node: s.This, scope: Scope) -> Pointer:
        if scope.this is None:
            raise EvaluationError('"this" is used without an object')
        return _address(Ref([scope.this]))

    def _signature(self, node: s.Signature, scope: Scope) -> Type:
        self.unreferenced(node.result, scope)
        parameters = [self.type(parameter, scope) for parameter in node.parameters]
        return WrapperType(self.type(node.result, scope), parameters)

    def _name(self, node: s.Name, scope: Scope) -> Any:
        first = node.parts[0]
        place = scope.find(first, node.at) if first else Ref([self.globals])
        if place is None:
            raise Undeclared(f"{quoted('::'.join(node.parts))} is not declared")
        if len(node.parts) > 1 or node.arguments:
            place = self._qualified(place, node, scope)
        value = place.get()
        return value.place(scope.this) if type(value) is ClassField else place

    def _qualified(self, place: Ref, node: s.Name, scope: Scope) -> Ref:
        """Follow the rest of a name, from what its first part means."""
        for index, part in enumerate(node.parts):
            if index:
                owner = place.get()
                members = owner.scope if isinstance(owner, Type) else owner
                if not isinstance(members, Scope):
                    raise EvaluationError(
                        f"{quoted(node.parts[index - 1])} is not a namespace or class"
                    )
                place = members.member(part, node.at) or _missing("::".join(node.parts), members)
            if node.arguments and index in node.arguments:
                arguments = [value_of(self.unreferenced(a, scope)) for a in node.arguments[index]]
                place = place_of(_instance(place.get(), arguments, part))
        return place

    def _type_name(self, node: s.TypeName, scope: Scope) -> Any:
        """A template argument that is a plain name comes here too, and may be a number."""
        if not (node.pointers or node.extents):
            return self.evaluate(node.base, scope)
        base = self.type(node.base, scope)
        extents = node.extents
        if base is CHAR and (node.pointers or extents):
            base = (CHAR_ARRAY, C_STRING, POINTER)[min(node.pointers, 2)]
            extents = extents if node.pointers else extents[:-1]
        elif node.pointers and base is not AUTO:
            base = POINTER
        for extent in reversed(extents):
            length = UINT64.convert(self.evaluate(extent, scope), self) if extent else None
            base = ArrayType("[]", base, length)
        return base

    def _type_of(self, node: s.TypeOf, scope: Scope) -> Type:
        if node.operand.parts[-1] in self.references:
            raise EvaluationError("decltype of a reference is not supported")
        return type_of(self.evaluate(node.operand, scope))

    def _size_of(self, node: s.SizeOf, scope: Scope) -> object:
        is_item = isinstance(node.operand, s.Index)
        before = len(self.writes)
        found = self.evaluate(
            node.operand.target if isinstance(node.operand, s.Index) else node.operand, scope
        )
        if len(self.writes) > before:
            raise EvaluationError("sizeof of an expression with side effects is not supported")
        type = found if isinstance(found, Type) else type_of(found)
        if isinstance(found, Characters):
            # Its value does not tell an array from a pointer.
            type = CHAR_ARRAY
        size = (
            (type.element.size if isinstance(type, SequenceType) else None)
            if is_item
            else type.size
        )
        if size is None:
            raise EvaluationError(f"the size of {type.name} is not known")
        return UINT64.cast(size)

    def _brace_list(self, node: s.BraceList, scope: Scope) -> Braces:
        operands, marks = self._marked(node.items, scope)
        require_unchanged(operands, marks, self)
        return Braces(list(map(value_of, operands)), operands, node.designators)

    def _name_list(self, node: s.NameList, scope: Scope) -> Braces:
        self.handle(len(node.order))
        places = [self.operand(name, scope) for name in node.distinct]
        values = list(map(value_of, places))
        order = node.order
        return Braces(list(map(values.__getitem__, order)), list(map(places.__getitem__, order)))

    def _unary(self, node: s.Unary, scope: Scope) -> Any:
        if node.operator != "&":
            return operators.unary(node.operator, self.evaluate(node.operand, scope), self)
        place = place_of(self.operand(node.operand, scope))
        operators.require_built_in("&", (place.get(),), self)
        return place.get() if type_of(place.get()) is FUNCTION else _address(place)

    def _binary(self, node: s.Binary, scope: Scope) -> Any:
        if node.operator not in (",", "&&", "||"):
            left, right = map(value_of, self.unordered((node.left, node.right), scope))
            return operators.binary(node.operator, left, right, self)
        left = self.evaluate(node.left, scope)
        operators.require_built_in(node.operator, (left,), self)
        if node.operator == ",":
            return self.operand(node.right, scope)
        if node.operator == "&&":
            return operators.truth(left) and self.holds(node.right, scope)
        return operators.truth(left) or self.holds(node.right, scope)

    def holds(self, condition: s.Node, scope: Scope) -> bool:
        return operators.truth(self.evaluate(condition, scope))

    def _assignment(self, node: s.Assignment, scope: Scope) -> Any:
        value = self.evaluate(node.value, scope)
        place = self.operand(node.target, scope)
        if not isinstance(place, Ref):
            raise EvaluationError("this cannot be assigned to")
        old = place.get()
        if node.operator:
            operators.require_built_in(f"{node.operator}=", (old, value), self)
            if node.operator in ("+", "-"):
                operators.require_built_in(node.operator * 2, (old,), self)
            value = operators.binary(node.operator, old, value, self)
        operators.assign(place, value, self)
        return old if node.gives_old_value else place

    def _conditional(self, node: s.Conditional, scope: Scope) -> Any:
        chosen, other = node.then, node.otherwise
        if not self.holds(node.condition, scope):
            chosen, other = other, chosen
        return in_common_type(self.operand(chosen, scope), other, scope, self)

    def _construction(self, node: s.Construction, scope: Scope) -> Any:
        return self.type(node.type, scope).convert(self.evaluate(node.braces, scope), self)

    def _index(self, node: s.Index, scope: Scope) -> Any:
        target = self.evaluate(node.target, scope)
        return operators.subscript(target, self.evaluate(node.index, scope), self)

    def _member(self, node: s.Member, scope: Scope) -> Any:
        member = self._selected(node, scope)[1]
        if type_of(member.get()) is FUNCTION:
            raise EvaluationError(f"the method {quoted(node.name.parts[-1])} is not called")
        return member

    def _selected(self, node: s.Member, scope: Scope) -> tuple[Any, Ref]:
        """The object, and its member."""
        name = node.name.parts[0]
        if type(node.target) is s.This and scope.this is not None:
            this, members = scope.this, scope.owner.scope
        else:
            this = self.evaluate(node.target, scope)
            members = type_of(this).scope
        if len(node.name.parts) > 1:
            return this, self._qualified(
                scope.find(name, node.at) or _missing(name, members), node.name, scope
            )
        place = members.member(name, node.at)
        if place is None:
            if type(this) is Container and this.type.kind == "std::pair" and name in _PAIR_FIELDS:
                return this, this.iterator(_PAIR_FIELDS[name]).target()
            _missing(f"{type_of(this).name}::{name}", members)
        if node.name.arguments:
            place = self._qualified(place, node.name, scope)
        member = place.get()
        return this, member.place(this) if type(member) is ClassField else place

    def _call(self, node: s.Call, scope: Scope) -> Any:
        callee = node.callee
        name: s.Name | None
        if type(callee) is s.Member:
            this, place = self._selected(callee, scope)
            function, name = place.get(), callee.name
        else:
            this, function = scope.this, self.evaluate(callee, scope)
            name = callee if type(callee) is s.Name else None
        if type(function) is Ignored:
            return this
        operands = self.unordered(node.arguments, scope)
        self.calling = node.at
        if type(function) is Overloads:
            if type(this) is Instance and name and len(name.parts) == 1:
                function = overrider(function, this, len(operands), node.at)
            chosen = function.choose(operands, self)
            if type(callee) is s.Name and callee.parts[-1] == function.name:
                self.namesakes.require_best(function, chosen, operands, callee, self)
            return chosen.run(this, operands, function.explicit, self)
        if not isinstance(function, Type):
            raise EvaluationError(f"cannot call {type_of(function).name}")
        if isinstance(callee, s.TypeName) and callee.is_reference and len(operands) == 1:
            return function.bind(operands[0], self)
        return function.construct(operands, self)


def _address(place: Ref) -> Pointer:
    """Pointers have no types here, so none may point to an object that has another class in it."""
    value = place.get()
    if type(value) is Instance and any(isinstance(base, ClassType) for base in value.type.bases):
        if value.native is None:
            raise EvaluationError("a pointer to an object of a derived class is not supported")
        return Pointer((value.native,), 0)
    return Pointer(place.store, place.key)


def _instance(template: object, arguments: list[Any], name: str) -> object:
    if isinstance(template, Overloads):
        return Overloads(template.name, template.functions, arguments)
    if isinstance(template, Template):
        return template.instantiate(arguments)
    raise EvaluationError(f"{quoted(name)} is not a template")


def _missing(name: str, members: Scope) -> NoReturn:
    word, names = name.rpartition("::")[2], members.every_name()
    hint = type_hint(word, [other for other in names if other.startswith(CONSTANT_PREFIXES)])
    if not hint and not word.startswith(CONSTANT_PREFIXES):
        hint = did_you_mean(word, (n for n in names if not n.startswith(CONSTANT_PREFIXES)))
    raise EvaluationError(with_hint(f"{quoted(name)} is not known", hint))


_EXPRESSIONS: dict[type, Callable[[Evaluator, Any, Scope], Any]] = {
    s.Literal: Evaluator._literal,
    s.This: Evaluator._this,
    s.Name: Evaluator._name,
    s.TypeName: Evaluator._type_name,
    s.TypeOf: Evaluator._type_of,
    s.Signature: Evaluator._signature,
    s.SizeOf: Evaluator._size_of,
    s.BraceList: Evaluator._brace_list,
    s.NameList: Evaluator._name_list,
    s.Unary: Evaluator._unary,
    s.Binary: Evaluator._binary,
    s.Assignment: Evaluator._assignment,
    s.Conditional: Evaluator._conditional,
    s.Construction: Evaluator._construction,
    s.Index: Evaluator._index,
    s.Member: Evaluator._member,
    s.Call: Evaluator._call,
    s.Lambda: lambda evaluator, node, scope: evaluator.closure(node, scope),
}
