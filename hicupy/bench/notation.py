"""The two notations of a suite's files: commands with {placeholders}, and formulas of a size's parameters.

Both raise ValueError with a text that completes a sentence about the setting.
"""

import ast
import re
import shlex
from collections.abc import Mapping, Sequence

Words = tuple[str, ...]
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


def split(text: str) -> Words:
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise ValueError(f"cannot be split into words: {str(error).lower()}") from error


def expand(words: Sequence[str], values: Mapping[str, object]) -> Words:
    """Words are split before this, so a path with spaces stays whole. A tuple alone in a word is spliced."""

    def value_of(placeholder: re.Match[str]) -> object:
        if placeholder[1] not in values:
            raise ValueError(f"uses {placeholder[0]}, which is not one of {', '.join(sorted(values))}")
        return values[placeholder[1]]

    def text_of(placeholder: re.Match[str]) -> str:
        value = value_of(placeholder)
        return shlex.join(value) if isinstance(value, tuple) else str(value)

    expanded: list[str] = []
    for word in words:
        if (whole := _PLACEHOLDER.fullmatch(word)) and isinstance(value := value_of(whole), tuple):
            expanded += value
        else:
            expanded.append(_PLACEHOLDER.sub(text_of, word))
    return tuple(expanded)


def evaluate(formula: str, parameters: Mapping[str, object]) -> int:
    """formula := NUMBER | PARAMETER | (formula) | formula OP formula, with OP one of + - * //"""
    rules = "must be made of whole numbers, the size's numeric parameters, + - * // and parentheses"

    def value_of(node: ast.expr) -> int:
        match node:
            case ast.Constant(int() as number):
                return number
            case ast.Name(name) if isinstance(parameter := parameters.get(name), int):
                return parameter
            case ast.BinOp(left, ast.Add(), right):
                return value_of(left) + value_of(right)
            case ast.BinOp(left, ast.Sub(), right):
                return value_of(left) - value_of(right)
            case ast.BinOp(left, ast.Mult(), right):
                return value_of(left) * value_of(right)
            case ast.BinOp(left, ast.FloorDiv(), right):
                return value_of(left) // value_of(right)
        raise ValueError(f"{rules}, not '{ast.unparse(node)}'")

    try:
        result = value_of(ast.parse(formula.strip(), mode="eval").body)
    except (SyntaxError, RecursionError) as error:
        raise ValueError(rules) from error
    except ZeroDivisionError as error:
        raise ValueError("divides by zero") from error
    if not 0 < result < 10**100:
        raise ValueError("must come to a positive number of at most 100 digits")
    return result
