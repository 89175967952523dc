"""The formula language, from text to compiled losses with their derivatives.

text -> syntax -> graph -> pooling -> kinks -> calculus -> codegen -> linker -> kernels
"""

from keepunder.formulas.convexity import check_convex
from keepunder.formulas.functions import Loss
from keepunder.formulas.kernels import Kernels
from keepunder.formulas.linear import Linear, parse_linear
from keepunder.formulas.program import Program, compile_losses
from keepunder.formulas.syntax import ParsedLimit, by_cases, names_in, parse_limit

__all__ = [
    "Kernels",
    "Linear",
    "Loss",
    "ParsedLimit",
    "Program",
    "by_cases",
    "check_convex",
    "compile_losses",
    "names_in",
    "parse_limit",
    "parse_linear",
]
