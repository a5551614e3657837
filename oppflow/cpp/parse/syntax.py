"""The syntax tree."""

from msgspec import Struct


class Node(Struct, frozen=True, gc=False):
    at: int
    """The index of the token that a message about this node points at."""


# Expressions. A type is one too, since only evaluation can tell `T(x)` from `f(x)`.


class Literal(Node, frozen=True):
    value: object


class This(Node, frozen=True):
    pass


class Name(Node, frozen=True):
    parts: tuple[str, ...]
    """`::a::b` is `("", "a", "b")`."""
    arguments: dict[int, list[Node]] | None = None
    """Template arguments, by the index of the part that takes them."""


class TypeName(Node, frozen=True):
    base: Node
    pointers: int = 0
    is_reference: bool = False
    extents: tuple[Node | None, ...] = ()
    is_const: bool = False


class Signature(Node, frozen=True):
    """The `R(A, B)` of `std::function`."""

    result: TypeName
    parameters: list[TypeName]


class TypeOf(Node, frozen=True):
    operand: Name


class SizeOf(Node, frozen=True):
    operand: Node


class BraceList(Node, frozen=True):
    items: list[Node]
    designators: tuple[str, ...] = ()


class NameList(Node, frozen=True):
    """A brace list of plain names. These make up most of a definition, and repeat a few names."""

    distinct: list[Name]
    order: tuple[int, ...]


class Unary(Node, frozen=True):
    operator: str
    operand: Node


class Binary(Node, frozen=True):
    operator: str
    left: Node
    right: Node


class Assignment(Node, frozen=True):
    operator: str
    """The `+` of `+=` and `++`; empty for `=`."""
    target: Node
    value: Node
    gives_old_value: bool = False


class Conditional(Node, frozen=True):
    condition: Node
    then: Node
    otherwise: Node


class Call(Node, frozen=True):
    """A call, a constructor's arguments, or a cast in any spelling."""

    callee: Node
    arguments: list[Node]


class Construction(Node, frozen=True):
    """`T{...}`."""

    type: Node
    braces: Node


class Arguments(Node, frozen=True):
    """The parenthesised initialiser of a variable, member or base."""

    items: list[Node]


class Member(Node, frozen=True):
    target: Node
    name: Name


class Index(Node, frozen=True):
    target: Node
    index: Node


class Lambda(Node, frozen=True):
    function: "FunctionDefinition"
    copies_by_default: bool
    copied: dict[str, Node]
    shared: dict[str, Node]
    end: int


# Declarations


class Variable(Node, frozen=True):
    """A variable, field or parameter."""

    name: Name
    type: TypeName
    initialiser: Node | None = None
    is_static: bool = False
    is_extern: bool = False
    bindings: tuple[str, ...] = ()
    """The names of `auto [a, b]`."""
    is_constexpr: bool = False
    end: int = 0

    @property
    def can_change(self) -> bool:
        return not (self.type.is_const or self.is_constexpr) or self.type.pointers > 0


class TemplateParameter(Node, frozen=True):
    name: str
    type: TypeName | None
    """None when the argument is itself a type."""
    default: Node | None


class FunctionDefinition(Node, frozen=True):
    name: Name
    parameters: list[Variable]
    result: TypeName | None
    """None for a constructor, and for a lambda that states none."""
    body: int | None
    """Where its `{` is: a body is parsed when first called. None for a prototype."""
    specifiers: frozenset[str] = frozenset()
    initialisers: tuple[tuple[Name, Node], ...] = ()
    template: tuple[TemplateParameter, ...] = ()


class ClassDefinition(Node, frozen=True):
    name: str
    bases: list[Name]
    members: list[Node]
    template: tuple[TemplateParameter, ...] = ()


class EnumDefinition(Node, frozen=True):
    name: str
    is_scoped: bool
    underlying: TypeName | None
    members: list[tuple[Name, Node]]


class Alias(Node, frozen=True):
    """`using A = B`, `using n::A`, `typedef B A` or `namespace A = B`. It is located at its end,
    where the name starts to be visible."""

    name: str
    target: Node
    template: tuple[TemplateParameter, ...] = ()


class UsingNamespace(Node, frozen=True):
    name: Name


class Namespace(Node, frozen=True):
    path: tuple[str, ...]
    """Empty when the members are visible outside it anyway."""
    members: list[Node]


class MacroCall(Node, frozen=True):
    """A use of a macro from a header that is not in the tree."""

    name: str
    arguments: list[int]
    """Where each argument starts."""


class Unparsed(Node, frozen=True):
    """A declaration that could not be read. That matters only if its name is used."""

    name: str
    message: str
    span: tuple[int, int] = (0, 0)
    may_run: bool = False
    """Whether it may be code that runs when the program starts."""


class OperatorOverload(Node, frozen=True):
    """These are never run. One is noted so that the built-in operator is not used by mistake."""

    sign: str
    words: frozenset[str]
    """The tokens of its parameters."""
    takes_anything: bool
    is_friend: bool


# Statements. An expression or a declaration is one too.


class Block(Node, frozen=True):
    statements: list[Node]


class If(Node, frozen=True):
    condition: Node
    then: Node
    otherwise: Node | None


class Loop(Node, frozen=True):
    condition: Node
    step: Node | None
    body: Node
    tests_first: bool = True


class RangeLoop(Node, frozen=True):
    variable: Variable
    range: Node
    body: Node


class Switch(Node, frozen=True):
    subject: Node
    cases: list[tuple[Node | None, int]]
    """Each label, None for `default`, with the index of the statement that follows it."""
    statements: list[Node]


class Jump(Node, frozen=True):
    keyword: str
    """`break`, `continue`, `return` or `throw`."""
    value: Node | None = None
