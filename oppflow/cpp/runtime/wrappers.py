"""`std::function`, which converts the arguments and the result of what it wraps."""

from collections.abc import Sequence
from typing import Any

from oppflow.cpp.context import Context
from oppflow.cpp.runtime.calls import Function, Overloads, spelled, total_rank
from oppflow.cpp.runtime.scope import value_of
from oppflow.cpp.runtime.values import CONSTRUCTED, VOID, Rank, Type


class WrapperType(Type):
    def __init__(self, result: Type, parameters: Sequence[Type]) -> None:
        super().__init__(f"std::function<{result.name}({', '.join(spelled(parameters))})>")
        self.result, self.parameters = result, [type for type in parameters if type is not VOID]

    def rank(self, value: Any, context: Context) -> Rank:
        is_other = value is None or (isinstance(value, Overloads) and not self.holds(value))
        return CONSTRUCTED if is_other else super().rank(value, context)

    def construct(self, operands: Sequence[Any], context: Context) -> Any:
        target = value_of(operands[0]) if operands else None
        if len(operands) > 1 or self.rank(target, context) != CONSTRUCTED:
            return super().construct(operands, context)
        functions: list[Function] = [_Wrapper(self, target.copy(context))] if target else []
        wrapper = Overloads("a std::function", functions)
        wrapper.type = self
        return wrapper


class _Wrapper(Function):
    def __init__(self, type: WrapperType, target: Overloads) -> None:
        self._type, self._target = type, target

    def copy(self, context: Context) -> Function:
        return _Wrapper(self._type, self._target.copy(context))

    def takes(self, count: int) -> bool:
        return count == len(self._type.parameters)

    def cost(self, values: Sequence[Any], explicit: Sequence[Any], context: Context) -> Rank:
        return total_rank(self._type.parameters, values, context)

    def run(
        self, this: Any, operands: Sequence[Any], explicit: Sequence[Any], context: Context
    ) -> Any:
        pairs = zip(self._type.parameters, operands, strict=True)
        result = self._target.call(None, [type.bind(o, context) for type, o in pairs], context)
        if self._type.result is VOID:
            return None
        return self._type.result.convert(value_of(result), context)
