"""Graphs as LLVM functions, with the C signatures that `kernels` calls.

A graph is already straight-line code on doubles, so it needs none of the type inference that takes most of
Numba's time. Inputs are known by position: no name from a formula reaches the generated code.
"""

import math
from collections.abc import Mapping, Sequence

from llvmlite import ir
from numba.core import cgutils

from keepunder.formulas.graph import Node, walk

PREFIX = "keepunder_formula_"

_MAX_OPTIMISED = 10_000  # instructions; beyond that, optimising can take minutes, for code a few times faster
_DOUBLE, _INTEGER = ir.DoubleType(), ir.IntType(64)
_SCALARS = {"capacity": _INTEGER, "size": _INTEGER, "smoothing": _DOUBLE}  # other parameters point to doubles
_REORDER = ("reassoc", "contract")  # granted to the sums over rows alone, so that their loop vectorises


def row_function(module: ir.Module, name: str, results: Sequence[Node]) -> None:
    """Write the results for one row."""
    body = _Body(module, name, "decision", "given", "outcome", "results")
    body.compute(results)
    for i, result in enumerate(results):
        body.builder.store(body.values[result], body.address("results", i))
    body.finish()


def terms_function(module: ir.Module, name: str, outcomes: int, terms: Sequence[Node]) -> None:
    """Write a row of terms for each row of outcomes."""
    body = _Body(module, name, "outcome", "size", "terms")
    builder = body.builder
    with cgutils.for_range(builder, body.parameters["size"]) as loop:
        body.row_start = builder.mul(loop.index, _INTEGER(outcomes))
        body.compute(terms)
        for i, term in enumerate(terms):
            position = builder.add(builder.mul(loop.index, _INTEGER(len(terms))), _INTEGER(i))
            builder.store(body.values[term], body.address("terms", position))
    body.finish()


def means_function(module: ir.Module, name: str, outputs: Mapping[str, Sequence[Node]]) -> None:
    """Write the weighted means of each output's entries over a sample that is laid out column by column."""
    body = _Body(
        module, name, "decision", "given", "outcome", "capacity", "counts", "size", "smoothing", *outputs
    )
    builder = body.builder
    entries = [entry for output in outputs.values() for entry in output]
    body.compute([node for node in walk(entries, _operands) if "outcome" not in node.reads])

    by_row = dict.fromkeys(entry for entry in entries if "outcome" in entry.reads)
    sums = {entry: cgutils.alloca_once_value(builder, _DOUBLE(0)) for entry in by_row}
    with cgutils.for_range(builder, body.parameters["size"]) as loop:
        body.row_start, body.column_step = loop.index, body.parameters["capacity"]
        body.compute(list(sums))
        count = builder.load(body.address("counts", loop.index))
        for entry, total in sums.items():
            share = builder.fmul(count, body.values[entry], flags=("contract",))
            builder.store(builder.fadd(builder.load(total), share, flags=_REORDER), total)

    means = body.values | {entry: builder.load(total) for entry, total in sums.items()}
    for output, nodes in outputs.items():
        for i, entry in enumerate(nodes):
            builder.store(means[entry], body.address(output, i))
    body.finish()


def _operands(node: Node) -> tuple[Node, ...]:
    return node.args[:1] if node.op == "with_slopes" else node.args


class _Body:
    """A function being written, and the values that it has computed so far."""

    def __init__(self, module: ir.Module, name: str, *parameters: str) -> None:
        kinds = [_SCALARS.get(parameter, _DOUBLE.as_pointer()) for parameter in parameters]
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), kinds), PREFIX + name)
        self.parameters = dict(zip(parameters, function.args, strict=True))
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.row_start, self.column_step = _INTEGER(0), _INTEGER(1)  # where to find the outcomes
        self.values: dict[Node, ir.Value] = {}
        self.poles: set[Node] = set()  # nodes that a decision on the edge of their domain makes infinite

    def address(self, array: str, position: int | ir.Value) -> ir.Value:
        offset = _INTEGER(position) if isinstance(position, int) else position
        return self.builder.gep(self.parameters[array], [offset], inbounds=True)

    def compute(self, roots: Sequence[Node]) -> None:
        for node in [node for node in walk(roots, _operands) if node not in self.values]:
            self.values[node] = self._operation(node) if node.args else self._input(node)
            if node.varies and (_has_pole(node) or self.poles.intersection(_operands(node))):
                self.poles.add(node)

    def finish(self) -> None:
        self.builder.ret_void()
        function = self.builder.function
        if sum(len(block.instructions) for block in function.blocks) > _MAX_OPTIMISED:
            function.attributes.add("noinline")
            function.attributes.add("optnone")

    def _input(self, node: Node) -> ir.Value:
        builder = self.builder
        match node.op:
            case "number":
                return _DOUBLE(node.value)
            case "smoothing":
                return self.parameters["smoothing"]
            case "outcome":
                position = builder.add(self.row_start, builder.mul(self.column_step, _INTEGER(node.value)))
                return builder.load(self.address("outcome", position))
        return builder.load(self.address(node.op, node.value))

    def _operation(self, node: Node) -> ir.Value:
        builder = self.builder
        args = [self.values[arg] for arg in _operands(node)]
        match node.op:
            case "+":
                return builder.fadd(*args)
            case "-":
                return builder.fsub(*args)
            case "*":
                return self._product(*node.args)
            case "/":
                return builder.fdiv(*args)
            case "neg":
                return builder.fneg(*args)
            case "**":
                return self._power(args[0], args[1], node.args[1].constant)
            case "min" | "max":
                beaten = builder.fcmp_ordered("<" if node.op == "max" else ">", *args)
                missing = builder.fcmp_unordered("uno", args[1], args[1])  # NaN on either side gives NaN
                return builder.select(builder.or_(beaten, missing), args[1], args[0])
            case "if_less":
                return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])
            case "with_slopes":
                return args[0]
        return self._call("fabs" if node.op == "abs" else node.op, *args)

    def _product(self, left: Node, right: Node) -> ir.Value:
        """A weight of 0 removes its term even at a pole, as in x log(y), and 0 log(0) is 0."""
        product = self.builder.fmul(self.values[left], self.values[right])
        for weight, other in ((left, right), (right, left)):
            is_switch = not weight.varies or "smoothing" in weight.reads  # data, or the side of a kink
            if other in self.poles and weight.reads and (is_switch or other.op == "log"):
                absent = self.builder.fcmp_ordered("==", self.values[weight], _DOUBLE(0))
                product = self.builder.select(absent, _DOUBLE(0), product)
        return product

    def _power(self, base: ir.Value, power: ir.Value, constant: float | None) -> ir.Value:
        """Small whole and half powers go by products and roots, which vectorise where `pow` does not."""
        if constant is None or abs(constant) > 8 or constant % 0.5:
            return self._call("pow", base, power)
        result = self._call("sqrt", base) if constant % 1 else _DOUBLE(1)
        for _ in range(math.floor(abs(constant))):
            result = self.builder.fmul(result, base)
        return result if constant > 0 else self.builder.fdiv(_DOUBLE(1), result)

    def _call(self, name: str, *args: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_DOUBLE, [_DOUBLE] * len(args))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.f64")
        return self.builder.call(function, args)


def _has_pole(node: Node) -> bool:
    match node.op, node.args:
        case "/", [_, bottom]:
            return bottom.varies
        case "**", [_, power]:
            return power.constant is None or power.constant < 0
    return node.op == "log"
