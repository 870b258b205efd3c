"""Assertions as unions of intersections of linear inequalities."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from relu_regions.errors import TooLarge
from relu_regions.vnnlib.syntax import Form
from relu_regions.vnnlib.variables import Variable, Variables

INEQUALITY_LIMIT = 2**22

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_OPPOSITE = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "=": "!=", "==": "!=", "!=": "="}

_Linear = dict[Variable | None, Fraction]
"""Coefficients by variable, with the constant under None."""


class Inequality(NamedTuple):
    """`weights @ v[positions] <= bound`, or `<` if strict, where `v` is the input or the output."""

    on_output: bool
    positions: tuple[int, ...]
    weights: tuple[float, ...]
    bound: float
    strict: bool


Union = list[tuple[Inequality, ...]]


def read_formula(form: Form, variables: Variables, *, negated: bool = False) -> Union:
    """The set on which `form` holds, or fails if `negated`."""
    head, arguments = form.head, form.items[1:]
    if not negated and (bound := _plain_bound(form, variables)):
        return [(bound,)]
    if head == "not" and len(arguments) == 1:
        return read_formula(arguments[0], variables, negated=not negated)
    if head in {"and", "or"} and arguments:
        parts = [read_formula(argument, variables, negated=negated) for argument in arguments]
    elif head in _OPPOSITE and len(arguments) >= 2:
        sides = [_read_linear(argument, variables) for argument in arguments]
        relation = _OPPOSITE[head] if negated else head
        parts = [_compare(form, relation, left, right) for left, right in itertools.pairwise(sides)]
    else:
        raise form.error(f"expected and, or, not, or a comparison such as (<= X_0 1.0); found {form}")
    return intersect(parts) if (head == "or") == negated else _unite(parts)


def intersect(unions: list[Union]) -> Union:
    """The intersection, multiplied out."""
    choices = 1
    for union in unions:
        choices = min(choices * len(union), INEQUALITY_LIMIT + 1)
    _check_size(choices + sum(choices // len(union) * sum(map(len, union)) for union in unions if union))
    return [tuple(itertools.chain(*choice)) for choice in itertools.product(*unions)]


def _plain_bound(form: Form, variables: Variables) -> Inequality | None:
    """`(<= X_0 0.5)` and the like. An image has two for each pixel, and they need no arithmetic."""
    if form.head not in {"<=", ">="} or len(form.items) != 3:
        return None
    _, name, number = form.items
    if not name.word[:1].isalpha() or not _NUMBER.fullmatch(number.word):
        return None
    variable, sign = variables.find(name), 1.0 if form.head == "<=" else -1.0
    return Inequality(variable.is_output, (variable.position,), (sign,), sign * _decimal(number), False)


def _decimal(form: Form) -> float:
    if math.isinf(value := float(form.word)):
        raise form.error(f"{form} is too large for float64; leave the bound out")
    return value


def _unite(unions: list[Union]) -> Union:
    members = list(itertools.chain(*unions))
    _check_size(sum(map(len, members)))
    return members


def _check_size(inequalities: int) -> None:
    if inequalities > INEQUALITY_LIMIT:
        raise TooLarge(f"the property multiplies out to more than {INEQUALITY_LIMIT:,} inequalities; split it up")


def _compare(form: Form, relation: str, left: _Linear, right: _Linear) -> Union:
    if relation in {"=", "=="}:
        return intersect([_compare(form, "<=", left, right), _compare(form, ">=", left, right)])
    if relation == "!=":
        return _compare(form, "<", left, right) + _compare(form, ">", left, right)
    sign, strict = (1 if relation[0] == "<" else -1), "=" not in relation
    excess = _combine([(sign, left), (-sign, right)])
    bound = -excess.get(None, Fraction(0))
    terms = sorted((variable, weight) for variable, weight in excess.items() if variable is not None)
    if not terms:
        return [()] if bound > 0 or (bound == 0 and not strict) else []
    if terms[0][0].is_output != terms[-1][0].is_output:
        raise form.error("a comparison between inputs and outputs cannot be read; constrain each on its own")
    scale = abs(terms[0][1]) if len(terms) == 1 else 1
    try:
        weights, rounded_bound = tuple(float(weight / scale) for _, weight in terms), float(bound / scale)
    except OverflowError:
        raise form.error("a coefficient or bound is too large for float64") from None
    positions = tuple(variable.position for variable, _ in terms)
    return [(Inequality(terms[0][0].is_output, positions, weights, rounded_bound, strict),)]


def _read_linear(form: Form, variables: Variables) -> _Linear:
    if _NUMBER.fullmatch(form.word):
        return {None: Fraction(_decimal(form))}
    if form.word:
        return {variables.find(form): Fraction(1)}
    head, operands = form.head, [_read_linear(item, variables) for item in form.items[1:]]
    if not operands or head not in {"+", "-", "*", "/"}:
        raise form.error(f"expected a number, a variable, or +, -, * or /; found {form}")
    if head == "+":
        return _combine((1, operand) for operand in operands)
    if head == "-":
        return _combine((1 if index == 0 and len(operands) > 1 else -1, term) for index, term in enumerate(operands))
    if head == "*":
        operands.sort(key=_is_constant)
    if not all(map(_is_constant, operands[1:])):
        raise form.error(f"{form} is not linear in the variables")
    factor = math.prod((operand.get(None, Fraction(0)) for operand in operands[1:]), start=Fraction(1))
    if head == "/" and factor == 0:
        raise form.error("division by zero")
    return _combine([(factor if head == "*" else 1 / factor, operands[0])])


def _is_constant(linear: _Linear) -> bool:
    return linear.keys() <= {None}


def _combine(multiples: Iterable[tuple[Fraction | int, _Linear]]) -> _Linear:
    total: _Linear = {}
    for factor, linear in multiples:
        for variable, weight in linear.items():
            total[variable] = total.get(variable, 0) + factor * weight
    return {variable: weight for variable, weight in total.items() if weight}
