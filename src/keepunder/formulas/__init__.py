"""The formula language, from text to compiled losses with their derivatives.

text -> syntax -> graph -> pooling -> kinks -> calculus -> codegen -> linker -> kernels
"""

from keepunder.formulas.convexity import check_convex
from keepunder.formulas.functions import Loss
from keepunder.formulas.kernels import Kernels
from keepunder.formulas.program import Program, compile_losses
from keepunder.formulas.syntax import ParsedLimit, names_in, parse_limit

__all__ = [
    "Kernels",
    "Loss",
    "ParsedLimit",
    "Program",
    "check_convex",
    "compile_losses",
    "names_in",
    "parse_limit",
]
