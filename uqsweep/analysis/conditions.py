"""Conditions such as `upper - lower < 0.1`. They are parsed and interpreted, never executed."""

import ast
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqsweep.errors import InputError, unknown

MAX_LENGTH = 500
CONSTANTS = {"true": True, "false": False, "inf": np.inf}
FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "tanh", "isnan", "isfinite")},
    "min": np.minimum,
    "max": np.maximum,
}
ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
COMPARISONS: dict[type, np.ufunc] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
GRAMMAR = f"names, numbers, 'text', + - * / **, < <= > >= == !=, and, or, not, {', '.join(FUNCTIONS)}"

Values = Mapping[str, NDArray[Any]]
Term = Callable[[Values], Any]


class Condition:
    """A test of each point. `names` are the variables and coordinates that it needs."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.names: set[str] = set()
        if len(self.text) > MAX_LENGTH:
            raise InputError(f"a condition is limited to {MAX_LENGTH} characters")
        try:
            self._term = self._read(ast.parse(self.text.replace("−", "-"), mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            raise self._refusal(
                "this is neither a selection, like beta=0.4:0.5, nor a condition, like 'upper - lower < 0.1'"
            ) from None

    def holds(self, values: Values) -> NDArray[np.bool_]:
        """Where it is true, for arrays that broadcast together."""
        with np.errstate(all="ignore"):
            return self._truth(self._term(values))

    def _read(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=bool() | str() as constant):
                return lambda _: constant
            case ast.Constant(value=int() | float() as typed):
                number = float(typed)
                return lambda _: number
            case ast.Name(id=name) if name in CONSTANTS:
                return lambda _: CONSTANTS[name]
            case ast.Name(id=name):
                self.names.add(name)
                return lambda values: values[name]
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                term = self._read(operand)
                return lambda values: ~self._truth(term(values))
            case ast.UnaryOp(op=sign, operand=operand) if type(sign) in ARITHMETIC:
                return self._apply(ARITHMETIC[type(sign)], [operand])
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in ARITHMETIC:
                return self._apply(ARITHMETIC[type(operator)], [left, right])
            case ast.BoolOp(op=joint, values=parts):
                return self._join(np.logical_or if isinstance(joint, ast.Or) else np.logical_and, parts)
            case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in COMPARISONS:
                first, second = self._read(left), self._read(right)
                return lambda values: self._compare(COMPARISONS[type(test)], first(values), second(values))
            case ast.Compare(left=left, ops=[_, _, *_] as tests, comparators=rest):
                links = zip([left, *rest], tests, rest, strict=False)
                return self._join(np.logical_and, [ast.Compare(a, [test], [b]) for a, test, b in links])
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in FUNCTIONS:
                    raise self._refusal(unknown("function", name, FUNCTIONS))
                if len(arguments) != FUNCTIONS[name].nin:
                    raise self._refusal(f"{name} takes {FUNCTIONS[name].nin} argument(s)")
                return self._apply(FUNCTIONS[name], arguments)
        raise self._refusal(f"a condition may hold only {GRAMMAR}")

    def _apply(self, function: np.ufunc, operands: list[ast.expr]) -> Term:
        terms = list(map(self._read, operands))
        return lambda values: function(*(self._number(term(values)) for term in terms))

    def _join(self, joint: np.ufunc, parts: list[ast.expr]) -> Term:
        terms = list(map(self._read, parts))
        return lambda values: functools.reduce(joint, (self._truth(term(values)) for term in terms))

    def _compare(self, test: np.ufunc, first: Any, second: Any) -> Any:
        if is_text(first) and is_text(second):
            return test(np.asarray(first, object), np.asarray(second, object))
        return test(self._number(first), self._number(second))

    def _number(self, value: Any) -> NDArray[np.float64]:
        if is_text(value):
            raise self._refusal("text can only be compared with text in quotes")
        return np.asarray(value, float)

    def _truth(self, value: Any) -> NDArray[np.bool_]:
        if np.asarray(value).dtype != bool:
            raise self._refusal("this is neither true nor false; compare it with something")
        return np.asarray(value)

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self.text!r}: {reason}")


def is_text(values: Any) -> bool:
    return np.asarray(values).dtype.kind in "OUT"
