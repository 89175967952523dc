"""Reading formulas and limits.

Python's parser supplies the grammar, but never sees the user's words: each name and number is masked by as
many x's, and read back from its position. So `lambda` is a name like any other, and there is nothing to run.
"""

import ast
import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from keepunder.errors import SettingError
from keepunder.formulas.graph import Node, apply, leaf, number

MAX_LENGTH, MAX_DEPTH = 4000, 200  # well within what Python's parser and its recursion can take

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_FUNCTIONS = ("abs", "min", "max", "log", "exp", "sqrt")
_LANGUAGE = f"a formula is made of numbers, names, + - * / **, brackets, and {', '.join(_FUNCTIONS)}"

_NUMBER = re.compile(r"(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?")
_WORD = re.compile(rf"`[^`]+`|{_NUMBER.pattern}|(?:\w|[^\x00-\x7f\s])+")
_COMPARISON = re.compile(r"[<>=!]+")
_HINTS = {
    "^": "write powers with **, as in y**2",
    "²": "write powers with **, as in y**2",
    "|": "write abs(y) for an absolute value",
    "%": "a percentage follows its number directly, as in 5%",
    "`": "a name in backticks needs one at each end",
    "≤": "write <=",
    "≥": "write >=",
    **dict.fromkeys("[]{}", "use round brackets"),
    **dict.fromkeys("<>=", "only a limit compares two things"),
    **dict.fromkeys(".'\"", "a name with spaces or signs in it goes in backticks, as in `unit price`"),
}


@dataclass(frozen=True)
class ParsedLimit:
    """A limit in the form: the mean of `loss` is at most `bound`."""

    loss: str
    bound: float
    quantity: str  # what the user limited, which is `loss` unless it was negated
    negated: bool  # the user wrote `quantity >= -bound`, so report both figures with their signs turned


def parse_limit(text: str) -> ParsedLimit:
    """Read `formula <= number`, `formula >= number`, either of them backwards, or two formulas compared."""
    signs = list(_COMPARISON.finditer(_masked(text)))
    if len(signs) > 1:
        raise _refusal(text, "a limit makes one comparison, so write each as a limit of its own")
    if not signs or signs[0].group() not in ("<=", ">="):
        raise _refusal(text, "a limit needs <= or >=, as in y <= 0.25")
    left, right = text[: signs[0].start()].strip(), text[signs[0].end() :].strip()
    if not left or not right:
        raise _refusal(text, "a limit needs something on each side, as in y <= 0.25")

    negated = signs[0].group() == ">="
    match parse(left).constant, parse(right).constant:
        case None, None:
            quantity, bound = f"{left} - ({right})", 0.0
        case None, float(bound):
            quantity = left
        case float(bound), None:
            quantity, negated = right, not negated
        case _:
            raise _refusal(text, "both sides are constant, so it limits nothing")
    if negated:
        return ParsedLimit(f"-({quantity})", 0.0 - bound, quantity, negated)
    return ParsedLimit(quantity, bound, quantity, negated)


def names_in(text: str) -> list[str]:
    """The variables and columns that a formula names, in order of first appearance."""
    reader = _Reader(text)
    reader.read()
    return list(reader.names)


def by_cases(text: str, choices: Sequence[str]) -> str:
    """A formula that is linear in some variables, and equals this one wherever just one of them is 1."""

    def case(chosen: str) -> str:
        values = {name: str(int(name == chosen)) for name in choices}
        return _WORD.sub(lambda word: values.get(word.group().strip("`"), word.group()), text)

    return " + ".join(f"`{name}`*({case(name)})" for name in choices)


def parse(text: str) -> Node:
    """A formula's graph, with a leaf of kind "name" for each name."""
    return _Reader(text).read()


def quoted(text: str) -> str:
    return repr(text if len(text) <= 120 else text[:117] + "...")


def _refusal(text: str, reason: str) -> SettingError:
    return SettingError(f"Cannot read {quoted(text)}: {reason}.")


def _masked(text: str) -> str:
    if not isinstance(text, str):
        raise SettingError(f'A formula is text, such as "(y - x)**2", but got {text!r}.')
    if len(text) > MAX_LENGTH:
        raise _refusal(text, f"it has {len(text):,} characters, and the most allowed is {MAX_LENGTH:,}")

    def mask(match: re.Match[str]) -> str:
        word = match.group()
        if not (word[0] == "`" or word.isidentifier() or _NUMBER.fullmatch(word)):
            raise _stray(text, next((c for c in word if not f"x{c}".isidentifier()), word[0]))
        if _WORD.match(text, match.end()):
            raise _refusal(text, f"an operator is missing after {word}; write products as in 2*y")
        return "x" * len(word)

    return re.sub(r"\s", " ", _WORD.sub(mask, text))


def _stray(text: str, character: str) -> SettingError:
    return _refusal(text, f"{character!r} is not allowed; {_HINTS.get(character, _LANGUAGE)}")


class _Reader:
    def __init__(self, text: str) -> None:
        self.masked = _masked(text).strip()
        self.text = text.strip()
        self.names: dict[str, None] = {}

    def read(self) -> Node:
        if not self.text:
            raise _refusal(self.text, "it is empty")
        if stray := re.search(r"[^x+\-*/(), ]", self.masked):
            raise _stray(self.text, stray.group())
        if self.masked.count("(") != self.masked.count(")"):
            raise _refusal(self.text, "its brackets do not pair up")
        try:
            tree = ast.parse(self.masked, mode="eval")
        except (RecursionError, MemoryError):  # how the parser says that its stack is full
            raise self._too_deep() from None
        except SyntaxError as error:
            if "nested" in error.msg:
                raise self._too_deep() from None
            rest = self.text[error.offset - 1 :] if error.offset else ""
            place = f"near {quoted(rest)}" if rest else "at the end"
            raise _refusal(self.text, f"an operator or a value is missing {place}") from None
        return self._node(tree.body, depth=0)

    def _node(self, tree: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self._too_deep()
        match tree:
            case ast.Name():
                node = self._word(self._source(tree))
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                node = self._node(operand, depth + 1) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                node = apply(_OPERATORS[type(op)], self._node(left, depth + 1), self._node(right, depth + 1))
                if node.op == "/" and node.args[1].constant == 0:
                    raise _refusal(self.text, f"{quoted(self._source(tree))} divides by zero")
            case ast.Call(ast.Name() as function, args, []):
                node = self._call(self._source(function), [self._node(arg, depth + 1) for arg in args])
            case ast.Call(function, _, []):
                raise _refusal(self.text, f"a * is missing after {quoted(self._source(function))}")
            case _:
                raise _refusal(self.text, f"{quoted(self._source(tree))} is not allowed; {_LANGUAGE}")
        if not math.isfinite(node.constant or 0):
            raise _refusal(self.text, f"{quoted(self._source(tree))} is not a finite number")
        return node

    def _word(self, word: str) -> Node:
        if _NUMBER.fullmatch(word):
            return number(float(word[:-1]) / 100 if word.endswith("%") else float(word))
        name = word.strip("`")
        self.names[name] = None
        return leaf("name", name)

    def _call(self, function: str, args: list[Node]) -> Node:
        if function not in _FUNCTIONS:
            known = ", ".join(_FUNCTIONS)
            raise _refusal(self.text, f"{function} is not one of the functions {known}; a product needs a *")
        if function not in ("min", "max"):
            if len(args) != 1:
                raise _refusal(self.text, f"{function} takes one argument, not {len(args)}")
            return apply(function, *args)
        if len(args) < 2:
            raise _refusal(self.text, f"{function} takes two or more arguments, as in {function}(y, 0)")
        constants_last = sorted(args, key=lambda arg: arg.constant is not None)
        return functools.reduce(functools.partial(apply, function), constants_last)

    def _source(self, tree: ast.expr) -> str:
        return self.text[tree.col_offset : tree.end_col_offset]

    def _too_deep(self) -> SettingError:
        return _refusal(self.text, f"it is more than {MAX_DEPTH} operations deep")
