"""Row expressions and formulas: text that is parsed into a tree of a few forms, and never executed."""

import ast
import math
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.columns import Column, Role, compose
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import EXPRESSION_DEPTH, EXPRESSION_LENGTH

Values: TypeAlias = NDArray[Any]
"""Numbers, or objects for text."""

QUOTED = re.compile(rb"`[^`]*`|'[^']*'|\"[^\"]*\"")
FLATTENED = bytes.maketrans(b"\r\n#", b"  $")
"""Lines are joined, so a comment would hide all that follows it. As `$` it is a syntax error."""

# Python warns of text such as `1or a`, and a request must not write to the log.
warnings.filterwarnings("ignore", module="<expression>")

OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "abs": (np.abs, 1),
    "sqrt": (np.sqrt, 1),
    "log": (np.log, 1),
    "exp": (np.exp, 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
    "where": (np.where, 3),
}
"""With how many arguments each takes. Those that take two also take more."""

LOGIC = (np.logical_and, np.logical_or, np.logical_not)


@dataclass(frozen=True)
class Name:
    name: str
    place: str = field(compare=False)
    """A sentence that says where it stands in the text."""


@dataclass(frozen=True)
class Aggregate:
    """`sum(term)`, or else `mean(term)`."""

    is_sum: bool
    term: "Node"


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: tuple["Node", ...]


Node: TypeAlias = Name | Aggregate | Call | float | str


@dataclass(frozen=True)
class Comparisons:
    """A chain, as in `18 <= age < 65`."""

    tests: tuple[np.ufunc, ...]

    def __call__(self, *values: Values) -> Any:
        return reduce(np.logical_and, (test(*values[place : place + 2]) for place, test in enumerate(self.tests)))


@dataclass(frozen=True)
class _Parser:
    source: bytes
    field: str

    def place(self, offset: int) -> str:
        before = self.source[:offset].decode(errors="ignore")
        return f"It is at character {len(before) + 1} of {quote(self.source.decode())}."

    def mistake(self, why: str, offset: int) -> Invalid:
        return Invalid("invalid_expression", f"{self.field} {why}. {self.place(offset)}", self.field)

    def tree(self, node: ast.expr, depth: int, *, in_rows: bool) -> Node:
        EXPRESSION_DEPTH.check(depth, self.field)
        start = node.col_offset
        written = self.source[start : node.end_col_offset]

        def call(function: Callable[..., Any], *arguments: ast.expr) -> Call:
            return Call(function, tuple(self.tree(each, depth + 1, in_rows=in_rows) for each in arguments))

        if isinstance(node, ast.Name) or QUOTED.fullmatch(written):
            if not in_rows:
                raise self.mistake("takes columns and text only inside mean() or sum()", start)
            text = compose(written.decode())
            return text[1:-1] if text[0] in "'\"" else Name(text.strip("`"), self.place(start))
        match node:
            case ast.Constant(int(number) | float(number)) if abs(number) < 1e308:
                return float(number)
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                return call(OPERATORS[type(operator)], operand)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return call(OPERATORS[type(operator)], left, right)
            case ast.BoolOp(operator, operands):
                return call(OPERATORS[type(operator)], *operands)
            case ast.Compare(left, tests, others) if all(type(test) in OPERATORS for test in tests):
                return call(Comparisons(tuple(OPERATORS[type(test)] for test in tests)), left, *others)
            case ast.Call(ast.Name("mean" | "sum" as name), [term], []) if not in_rows:
                return Aggregate(name == "sum", self.tree(term, depth + 1, in_rows=True))
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                function, count = FUNCTIONS[name]
                if len(arguments) == count or len(arguments) > count == 2:
                    return call(function, *arguments)
                raise self.mistake(f"gives {name} {len(arguments)} arguments, and it takes {count}", start)
        forms = f"numbers, + - * / **, comparisons, and, or, not, {', '.join(FUNCTIONS)}"
        forms += ", quoted text and columns (in backticks, unless one word)" if in_rows else ", mean(...) and sum(...)"
        raise self.mistake(f"cannot hold {quote(written.decode())}. There it takes {forms}", start)


def parse(text: object, field: str, *, in_rows: bool) -> Node:
    """A row expression, or else a formula."""
    if not isinstance(text, str):
        raise Invalid("invalid_type", f"{field} takes an expression as text.", field)
    EXPRESSION_LENGTH.check(len(text), field)
    parser = _Parser(text.strip().encode(errors="replace"), field)
    # Python sees blanks of the same length in place of all that is quoted, so there are no escapes and backticks pass.
    masked = QUOTED.sub(lambda match: b"'%s'" % (b" " * (len(match[0]) - 2)), parser.source).translate(FLATTENED)
    try:
        body = ast.parse(masked.decode(), "<expression>", "eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        offset = getattr(error, "offset", None) or len(masked)
        raise parser.mistake("cannot be read", len(masked.decode()[: offset - 1].encode())) from None
    return parser.tree(body, 1, in_rows=in_rows)


def _takes_text(call: Call) -> bool:
    if isinstance(call.function, Comparisons):
        return set(call.function.tests) <= {np.equal, np.not_equal}
    return call.function is np.where


def names_of(node: Node, role: Role = Role.KEYS) -> Iterator[tuple[Name, Role]]:
    """Each column, and whether it is to be read as numbers, or may be text."""
    if isinstance(node, Name):
        yield node, role
    elif isinstance(node, Aggregate):
        yield from names_of(node.term, Role.NUMBERS)
    elif isinstance(node, Call):
        inner = role if node.function is np.where else Role.KEYS if _takes_text(node) else Role.NUMBERS
        for argument in node.arguments:
            yield from names_of(argument, inner)


def values_of(column: Column) -> Values:
    return column.values if column.texts is None else np.array(column.texts, object).take(column.values)


def as_numbers(values: Values, node: Node, field: str) -> NDArray[np.float64]:
    if values.dtype == object:
        what = f"{quote(node.name)} is text. {node.place}" if isinstance(node, Name) else "one operand is text."
        detail = f"{field} needs numbers, and {what} Text is only compared with text, by == or !=."
        raise Invalid("not_a_number", detail, field)
    return values.astype(np.float64, copy=False)


def computed(node: Node, leaf: Callable[[Any], Column], field: str) -> Values:
    """`leaf` gives the column of each `Name`, or the value of each `Aggregate`."""
    if isinstance(node, float | str):
        return np.array(node, object if isinstance(node, str) else None)
    if not isinstance(node, Call):
        column = leaf(node)
        if isinstance(node, Name) and (not column.is_flat or column.values.dtype.kind in "Mm"):
            detail = f"{field} takes one number or text a row, and {quote(node.name)} holds lists or times."
            raise Invalid("invalid_type", f"{detail} {node.place}", field)
        return values_of(column)
    values = [computed(argument, leaf, field) for argument in node.arguments]
    first = int(node.function is np.where)
    are_texts = _takes_text(node) and all(each.dtype == object for each in values[first:])
    for place in range(first if are_texts else len(values)):
        values[place] = as_numbers(values[place], node.arguments[place], field)
    is_folded = isinstance(node.function, np.ufunc) and len(values) > 2
    return np.asarray(reduce(node.function, values) if is_folded else node.function(*values))


def is_condition(node: Node) -> bool:
    return isinstance(node, Call) and (isinstance(node.function, Comparisons) or node.function in LOGIC)


def divisors(node: Node, *, is_below: bool = False) -> Iterator[Node]:
    """The terms whose means or sums a formula divides by."""
    if isinstance(node, Aggregate) and is_below:
        yield node.term
    elif isinstance(node, Call):
        for place, argument in enumerate(node.arguments):
            yield from divisors(argument, is_below=is_below or (place == 1 and node.function is np.divide))


def degree(node: Node) -> float:
    """The power of the total weight that a formula grows with: 0 for a ratio, 1 for a total, NaN if there is none."""
    if not isinstance(node, Call):
        return float(isinstance(node, Aggregate) and node.is_sum)
    first, *others = degrees = list(map(degree, node.arguments))
    if not any(degrees):
        return 0
    if node.function is np.multiply:
        return sum(degrees)
    if node.function is np.divide:
        return first - others[0]
    if node.function is np.sqrt:
        return first / 2
    if node.function is np.power and isinstance(exponent := node.arguments[1], float):
        return first * exponent
    is_linear = node.function in (np.add, np.subtract, np.negative, np.positive, np.abs, np.minimum, np.maximum)
    return first if is_linear and all(each == first for each in others) else math.nan
