"""Classes written in C++, and how their objects are built."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from oppflow.core.findings import quoted
from oppflow.cpp.context import Context, EvaluationError
from oppflow.cpp.evaluate.functions import UserFunction
from oppflow.cpp.parse import syntax as s
from oppflow.cpp.runtime.calls import Instance, NativeType, Overloads
from oppflow.cpp.runtime.scope import Lazy, Ref, Scope, value_of
from oppflow.cpp.runtime.values import CONSTRUCTED, CONVERTED, EXACT, Braces, Rank, Type, worst

if TYPE_CHECKING:
    from oppflow.cpp.evaluate.interpreter import Interpreter


class ClassField(Struct, frozen=True):
    """What a field's name means in its class. Its value is in the object."""

    name: str

    def place(self, this: object) -> Ref:
        if not isinstance(this, Instance):
            raise EvaluationError(f"the field {quoted(self.name)} is used without an object")
        stored = this.fields.get(self.name)
        return stored if isinstance(stored, Ref) else Ref(this.fields, self.name)


class ClassType(Type):
    def __init__(self, node: s.ClassDefinition, outer: Scope, interpreter: "Interpreter") -> None:
        super().__init__(interpreter.type_name(node, outer))
        self.node, self._outer, self._interpreter = node, outer, interpreter
        self.constructors = Overloads(node.name, [])
        self._fields: dict[str, s.Variable] = {}
        self._inherits_constructors = False
        self.scope = Scope(outer)
        self.scope.owner, self.scope.this = self, None
        self.scope.names[node.name] = Ref([self])
        self.scope.visible = tuple(
            Lazy(partial(self._base_scope, index)) for index in range(len(node.bases))
        )
        interpreter.spend(len(node.members))
        for member in node.members:
            self._declare(member)
        for member in node.members:
            if (
                isinstance(member, s.Alias)
                and self._names_inherited(member)
                and not _names_constructor(member.target)
                and member.name in self.scope.names
            ):
                message = "overloading an inherited method is not supported"
                interpreter.declare(s.Unparsed(member.at, member.name, message), self.scope)

    def _declare(self, member: s.Node) -> None:
        if isinstance(member, s.Variable) and not member.is_static:
            name = member.name.parts[-1]
            self._fields[name] = member
            self.scope.names[name] = Ref([ClassField(name)])
        elif isinstance(member, s.Alias) and _names_constructor(member.target):
            self._inherits_constructors = True
        elif _defines_copying(member, self.node.name):
            unsupported = s.Unparsed(member.at, "~", "user-defined copying is not supported")
            self._interpreter.declare(unsupported, self.scope)
        elif isinstance(member, s.OperatorOverload) and member.sign == "&" and not member.words:
            unsupported = s.Unparsed(
                member.at, "~", "overloading the address operator is not supported"
            )
            self._interpreter.declare(unsupported, self.scope)
        elif not (isinstance(member, s.Alias) and self._names_inherited(member)):
            self._interpreter.declare(member, self.scope)

    def _names_inherited(self, alias: s.Alias) -> bool:
        """`using Base::Input` adds nothing: inherited names are found anyway."""
        return isinstance(alias.target, s.Name) and alias.target.parts[-1] == alias.name

    @cached_property
    def bases(self) -> list[Type]:
        return [self._interpreter.type(name, self._outer) for name in self.node.bases]

    def _base_scope(self, index: int) -> Scope:
        return self.bases[index].scope

    def holds(self, value: object) -> bool:
        return isinstance(value, Instance) and value.type is self

    def _is_base_of(self, value: object) -> bool:
        return (
            isinstance(value, Instance) and not self.holds(value) and value.type.derives_from(self)
        )

    def field_type(self, name: str) -> Type | None:
        return self._field_type(self._fields[name]) if name in self._fields else None

    def derives_from(self, base: Type) -> bool:
        self._interpreter.spend()
        return base is self or any(
            own is base or (isinstance(own, ClassType) and own.derives_from(base))
            for own in self.bases
        )

    def rank(self, value: Any, context: Context) -> Rank:
        if self.holds(value):
            return EXACT
        if self._is_base_of(value):
            return CONVERTED
        if not isinstance(value, Braces):
            fits = not isinstance(value, Instance) and self._can_take([value], context)
        elif self._is_aggregate:
            context.spend(len(value.items))
            fields = self._fields
            given = zip(value.designators or fields, value.items, strict=False)
            fits = len(value.items) <= len(fields) and None is not worst(
                self._field_type(fields[name]).rank(item, context) if name in fields else None
                for name, item in given
            )
        else:
            fits = self._can_take(value.items, context)
        return CONSTRUCTED if fits else None

    def convert(self, value: Any, context: Context) -> Any:
        if not isinstance(value, Braces | Instance) and any(
            isinstance(function, UserFunction) and "explicit" in function.node.specifiers
            for function in self.constructors.best([value], context)
        ):
            raise EvaluationError(f"the best constructor of {quoted(self.name)} is explicit")
        return super().convert(value, context)

    def from_braces(self, braces: Braces, context: Context) -> Any:
        if not self._is_aggregate or (len(braces.items) == 1 and self.holds(braces.items[0])):
            is_list = bool(braces.items) and self._takes_list(braces, context)
            return self.construct([braces] if is_list else braces.operands, context)
        if braces.items:
            self._require_plain_fields()
        given = dict(zip(braces.designators or self._fields, braces.operands, strict=False))
        if len(given) != len(braces.items) or not given.keys() <= self._fields.keys():
            raise EvaluationError(f"these items do not match the fields of {quoted(self.name)}")
        this = Instance(self)
        self._build_parts(this, {}, self._frame(this), given)
        return this

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        if len(operands) == 1 and self.holds(value_of(operands[0])):
            return super().construct(operands, context)
        if len(operands) == 1 and self._is_base_of(value := value_of(operands[0])):
            # A value has one type here, so it would go on behaving as the derived class.
            raise EvaluationError(
                f"using {value.type.name} as its base {self.name} is not supported"
            )
        if len(operands) == 1 and self._is_aggregate and isinstance(operands[0], Braces):
            return self.from_braces(operands[0], context)
        this = Instance(self)
        self._build(this, operands)
        return this

    @property
    def _is_aggregate(self) -> bool:
        return not (self.constructors.functions or self._inherits_constructors)

    def _require_plain_fields(self) -> None:
        """Items go to the fields by position, so every field must be known."""
        if self.bases:
            raise EvaluationError("a brace list for a class with a base is not supported")
        for member in self.node.members:
            if isinstance(member, s.Unparsed) and member.may_run:
                raise EvaluationError(member.message, member.at)
            if isinstance(member, s.MacroCall):
                raise EvaluationError(f"{quoted(member.name)} is not declared", member.at)

    def _can_take(self, values: Sequence[Any], context: Context) -> bool:
        return bool(self.constructors.best(values, context))

    def _takes_list(self, braces: Braces, context: Context) -> bool:
        """A constructor from an initializer list is preferred for braces."""
        return any(
            isinstance(base := function.node.parameters[0].type.base, s.Name)
            and base.parts[-1] == "initializer_list"
            for function in self.constructors.best([braces], context)
            if isinstance(function, UserFunction)
        )

    def _field_type(self, field: s.Variable) -> Type:
        return self._interpreter.type(field.type, self.scope)

    def _frame(self, this: Instance) -> Scope:
        frame = Scope(self.scope, is_local=True)
        frame.this = this
        return frame

    def _require_buildable(self) -> None:
        """Raises for a destructor or copy constructor that acts, or an unreadable constructor."""
        for name in ("~", self.node.name):
            if isinstance(invalid := self.scope.names.get(name), Lazy):
                invalid.place()

    def _build(self, this: Instance, operands: Sequence[Any]) -> None:
        self._require_buildable()
        interpreter = self._interpreter
        has_own = any(function.takes(len(operands)) for function in self.constructors.functions)
        if not has_own and (self._inherits_constructors or (self._is_aggregate and not operands)):
            frame = self._frame(this)
            self._build_parts(this, dict.fromkeys(self.bases[:1], operands), frame, {})
            return
        constructor = self.constructors.choose(operands, interpreter)
        assert isinstance(constructor, UserFunction)
        values = [value_of(operand) for operand in operands]
        if self._inherits_constructors and constructor.cost(values, (), interpreter) != EXACT:
            raise EvaluationError("an inherited constructor may fit these arguments better")
        frame = constructor.entered(this, operands)
        for_bases: dict[Type, Sequence[Any]] = {}
        for_fields: dict[str, s.Node] = {}
        for name, initialiser in constructor.node.initialisers:
            if name.parts[-1] in self._fields:
                for_fields[name.parts[-1]] = initialiser
            else:
                for_bases[interpreter.type(name, self.scope)] = interpreter.operands(
                    initialiser, frame
                )
        if self in for_bases:
            self._build(this, for_bases[self])
        else:
            self._build_parts(this, for_bases, frame, for_fields)
        if "default" not in constructor.node.specifiers:
            interpreter.run_body(constructor.node, frame)

    def _build_parts(
        self,
        this: Instance,
        for_bases: dict[Type, Sequence[Any]],
        frame: Scope,
        for_fields: dict[str, Any],
    ) -> None:
        """A field is given an initialiser to evaluate in `frame`, a value, or nothing."""
        interpreter = self._interpreter
        interpreter.spend(1 + len(self._fields))
        self._require_buildable()
        for base in self.bases:
            if isinstance(base, ClassType):
                base._build(this, for_bases.get(base, ()))
            elif isinstance(base, NativeType) and this.native is None:
                this.native = base.construct(for_bases.get(base, ()), interpreter)
            else:
                raise EvaluationError(f"inheriting from {base.name} is not supported")
        this.stage = self
        own = self._frame(this)
        for name, field in self._fields.items():
            if name in this.fields:
                raise EvaluationError(f"the field {quoted(name)} hides an inherited one", field.at)
            if name not in for_fields:
                place = interpreter.initialised(field.type, field.initialiser, own)
            elif isinstance(given := for_fields[name], s.Node):
                place = interpreter.initialised(field.type, given, frame)
            else:
                place = interpreter.holding(field.type, given, own)
            this.fields[name] = place if field.type.is_reference else place.get()


def _defines_copying(member: s.Node, class_name: str) -> bool:
    """Objects are always copied field by field."""
    match member:
        case s.FunctionDefinition(result=None, parameters=[first, *rest]):
            base = first.type.base
            is_own = isinstance(base, s.Name) and base.parts[-1] == class_name
            is_forwarding = member.template and first.type.is_reference and not first.type.is_const
            return (
                bool(is_own or is_forwarding)
                and not first.type.pointers
                and all(parameter.initialiser for parameter in rest)
                and member.specifiers.isdisjoint(("default", "delete"))
            )
        case s.OperatorOverload(sign="="):
            return True
    return False


def _names_constructor(target: s.Node) -> bool:
    """`using Base::Base`."""
    return isinstance(target, s.Name) and target.parts[-1:] == target.parts[-2:-1]
