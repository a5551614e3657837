"""The expressions of `#if`."""

import ast
import operator as op
import re
from collections.abc import Callable
from typing import Any

from oppflow.core.findings import Location, quoted
from oppflow.cpp.rules import CPP_UNREADABLE

_OPS: dict[type, Any] = {
    ast.Add: op.add, ast.Sub: op.sub, ast.Mult: op.mul, ast.Div: op.floordiv, ast.Mod: op.mod,
    ast.LShift: lambda a, b: a << min(b, 64), ast.RShift: op.rshift, ast.BitOr: op.or_,
    ast.BitAnd: op.and_, ast.USub: op.neg, ast.Not: op.not_, ast.Eq: op.eq, ast.NotEq: op.ne,
    ast.Lt: op.lt, ast.LtE: op.le, ast.Gt: op.gt, ast.GtE: op.ge, ast.And: all, ast.Or: any,
}  # fmt: skip


def arithmetic(texts: list[str], where: Location, name: Callable[[str], int]) -> int:
    def value(node: Any) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return name(node.id)
        if isinstance(node, ast.BinOp):
            return _OPS[type(node.op)](value(node.left), value(node.right))
        if isinstance(node, ast.Compare):
            return _OPS[type(node.ops[0])](value(node.left), value(node.comparators[0]))
        if isinstance(node, ast.BoolOp):
            return _OPS[type(node.op)](map(value, node.values))
        return _OPS[type(node.op)](value(node.operand))

    words = {"&&": "and", "||": "or", "!": "not"}
    text = " ".join(words.get(t, t.rstrip("uUlL") if t[0].isdigit() else t) for t in texts)
    text = re.sub(r"static_cast <[^>]*>|(?:\w+ )?:: ", "", text).replace("> >", ">>")
    try:
        return int(value(ast.parse(text.strip(), mode="eval").body))
    except (SyntaxError, KeyError, AttributeError, ArithmeticError, ValueError, RecursionError):
        raise CPP_UNREADABLE.error(where, f"cannot evaluate {quoted(text)}") from None


def holds(texts: list[str], where: Location) -> tuple[bool, str]:
    unknown: list[str] = []
    value = arithmetic(texts, where, lambda name: unknown.append(name) or 0)  # type: ignore[func-returns-value]
    return bool(value), unknown[0] if unknown else ""
