"""Formats formulas as text that parses back to the same terms."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.text import format_number, quote_name
from glassrl.agents.scrum.languages.formula.expressions import (
    COMPARISONS,
    FUNCTIONS,
    ORDERINGS,
    Expression,
    Factor,
    Node,
    Operator,
    Term,
    count_product_terms,
    count_terms,
    get_operator,
    negate_condition,
    split_switches,
)

KEYWORDS = ("if", "elif", "else", "and", "or", "not", "argmax")
LINE_WIDTH = 100
INDENT = "    "
_SYMBOLS = {operator: symbol for symbol, operator in (COMPARISONS | FUNCTIONS).items()}

Precedence = IntEnum("Precedence", "CONDITIONAL OR AND NOT COMPARISON SUM PRODUCT POWER ATOM")


class Switch(NamedTuple):
    """An ``if`` block, with an ``else`` block unless ``otherwise`` is empty."""

    condition: Node
    body: Block
    otherwise: Block


#: Each item is a switch, or consecutive terms that have no further switch.
type Block = list[Switch | list[Term]]


def split_leading_terms(terms: Iterable[Term]) -> tuple[list[Term], list[Term]]:
    """The terms that come before any switch of their output, and the rest."""
    leading_terms, later_terms, switched_outputs = [], [], set()
    for term in terms:
        if term.output in switched_outputs or split_switches(term.factors)[0]:
            switched_outputs.add(term.output)
            later_terms.append(term)
        else:
            leading_terms.append(term)
    return leading_terms, later_terms


def group_terms(terms: Iterable[Term], depth: int = 0) -> Block:
    """Nest consecutive terms by their switches, from the one at index ``depth`` on."""
    block: Block = []
    for key, group in groupby(terms, lambda term: split_switches(term.factors)[0][depth:][:1]):
        previous = block[-1] if block else None
        if not key:
            block.append(list(group))
        elif (
            isinstance(previous, Switch)
            and not previous.otherwise
            and key[0] == negate_condition(previous.condition)
        ):
            previous.otherwise.extend(group_terms(group, depth + 1))
        else:
            block.append(Switch(key[0], group_terms(group, depth + 1), []))
    return block


def count_block_terms(block: Block) -> int:
    """The number of terms, conditions and further nested terms in ``block``."""
    return sum(
        count_terms(item.condition) + count_block_terms(item.body + item.otherwise)
        if isinstance(item, Switch)
        else sum(count_product_terms(split_switches(term.factors)[1]) for term in item)
        for item in block
    )


class Printer:
    """Formats formulas with the names of one env."""

    def __init__(self, feature_names: Sequence[str], actions: Actions) -> None:
        self._feature_names, self._actions = feature_names, actions
        self._factor_texts: dict[Node, str] = {}

    def format_program(self, terms: Sequence[Term], tie_order: Sequence[int]) -> str:
        """A line for each component that needs one, then the switches and the terms after them."""
        actions, (leading_terms, later_terms) = self._actions, split_leading_terms(terms)
        switched_outputs = {term.output for term in later_terms}
        output_terms: list[list[Term]] = [[] for _ in actions.names]
        for term in leading_terms:
            output_terms[term.output].append(term)
        all_lines, lines = [], []
        for component in range(len(actions)):
            outputs = [tie_order[rank] for rank in actions.outputs(component)]
            sums = [output_terms[output] for output in outputs]
            all_lines.append(self._format_component(outputs, sums))
            is_switched = actions.discrete and not switched_outputs.isdisjoint(outputs)
            if any(sums) or is_switched or outputs != sorted(outputs):
                lines.append(all_lines[-1])
        return "\n".join(lines + self._format_block(group_terms(later_terms)) or all_lines)

    def format_output(self, output: int) -> str:
        return quote_name(self._actions.names[output], KEYWORDS)

    def format_term(self, term: Term) -> str:
        """One term, followed by its switches."""
        switches = split_switches(term.factors)[0]
        conditions = " and ".join(self._format(switch, Precedence.NOT) for switch in switches)
        return self._format_terms([term], Precedence.SUM) + f" if {conditions}" * bool(switches)

    def _format_component(self, outputs: list[int], sums: list[list[Term]]) -> str:
        names = list(map(self.format_output, outputs))
        if not self._actions.discrete:
            return f"{names[0]} = {self._format_terms(sums[0])}"
        if len(outputs) == 2:
            return f"{names[1]} if {self._format_decision(*sums)} else {names[0]}"
        pairs = zip(names, sums, strict=True)
        scores = [f"{name}: {self._format_terms(terms)}" for name, terms in pairs]
        if len(line := f"argmax({', '.join(scores)})") <= LINE_WIDTH:
            return line
        return "argmax(\n" + "".join(f"{INDENT}{score},\n" for score in scores) + ")"

    def _format_decision(self, smaller: list[Term], larger: list[Term]) -> str:
        """The condition that the sum ``larger`` exceeds the sum ``smaller``."""
        match smaller, larger:
            case [], [Term(_, [Expression(Operator.INDICATOR, [condition])], 1.0)]:
                if get_operator(condition) not in ORDERINGS:
                    return self._format(condition)
        left, right = (self._format_terms(terms, Precedence.SUM) for terms in (larger, smaller))
        if any(term.factors for term in smaller) and not any(term.factors for term in larger):
            return f"{right} < {left}"
        return f"{left} > {right}"

    def _format_block(self, block: Block) -> list[str]:
        lines = []
        for item in block:
            if not isinstance(item, Switch):
                ordered = sorted(item, key=lambda term: term.output)
                for output, terms in groupby(ordered, lambda term: term.output):
                    lines.append(f"{self.format_output(output)} += {self._format_terms([*terms])}")
                continue
            lines.append(f"if {self._format(item.condition)}:")
            lines += [INDENT + line for line in self._format_block(item.body)]
            otherwise = self._format_block(item.otherwise)
            if len(item.otherwise) == 1 and isinstance(item.otherwise[0], Switch):
                lines += [f"el{otherwise[0]}", *otherwise[1:]]
            elif otherwise:
                lines += ["else:", *(INDENT + line for line in otherwise)]
        return lines

    def _format_terms(self, terms: list[Term], context: int = Precedence.CONDITIONAL) -> str:
        """The sum of ``terms``, without their switches."""
        products = [(term.constant, split_switches(term.factors)[1]) for term in terms]
        match products:
            case [(1.0, [Expression(Operator.SELECT) as node])]:
                return self._format(node, context)
        return self._format_sum(products)

    def _format_sum(self, products: Iterable[tuple[float, tuple[Node, ...]]]) -> str:
        parts = []
        for constant, factors in products:
            text = "".join(map(self._format_factor, factors))
            is_implied = abs(constant) == 1 and text.startswith("*")
            text = text[1:] if is_implied else format_number(abs(constant)) + text
            parts.append(f"- {text}" if constant < 0 else f"+ {text}")
        text = " ".join(parts) or "+ 0"
        return text[0].strip("+") + text[2:]

    def _format_factor(self, node: Node) -> str:
        """``node`` with the ``*`` or ``/`` before it."""
        if (text := self._factor_texts.get(node)) is None:
            if isinstance(node, Expression) and node.operator == Operator.RECIPROCAL:
                text = f"/{self._format(node.operands[0], Precedence.POWER)}"
            else:
                text = f"*{self._format(node, Precedence.POWER)}"
            self._factor_texts[node] = text
        return text

    def _format(self, node: Node, context: int = Precedence.CONDITIONAL) -> str:
        """``node``, in parentheses if its precedence is below ``context``."""
        text, precedence = (
            self._format_feature(node) if isinstance(node, Factor) else self._format_operator(node)
        )
        return text if precedence >= context else f"({text})"

    def _format_feature(self, node: Factor) -> tuple[str, int]:
        name = quote_name(self._feature_names[node.feature], KEYWORDS)
        if node.equal:
            return f"({name} == {format_number(node.value)})", Precedence.ATOM
        if not node.value:
            return name, Precedence.ATOM
        sign = "-" if node.value > 0 else "+"
        return f"{name} {sign} {format_number(abs(node.value))}", Precedence.SUM

    def _format_operator(self, node: Expression) -> tuple[str, int]:
        def join(separator: str, context: int) -> str:
            return separator.join(self._format(operand, context) for operand in node.operands)

        match node.operator:
            case Operator.PRODUCT:
                is_atom = not node.operands and node.value >= 0
                precedence = Precedence.ATOM if is_atom else Precedence.PRODUCT
                return self._format_sum([(node.value, node.operands)]), precedence
            case Operator.SUM:
                products = [
                    (p.value, p.operands) for p in node.operands if isinstance(p, Expression)
                ]
                return self._format_sum(products), Precedence.SUM
            case Operator.POWER:
                return join("**", Precedence.ATOM), Precedence.POWER
            case Operator.MAX | Operator.MIN | Operator.ABS:
                arguments = join(", ", Precedence.CONDITIONAL)
                return f"{_SYMBOLS[node.operator]}({arguments})", Precedence.ATOM
            case Operator.SELECT:
                condition, if_true = (
                    self._format(part, Precedence.OR) for part in node.operands[:2]
                )
                if_false = self._format(node.operands[2])
                return f"{if_true} if {condition} else {if_false}", Precedence.CONDITIONAL
            case Operator.INDICATOR:
                return f"({self._format(node.operands[0])})", Precedence.ATOM
            case Operator.AND:
                return join(" and ", Precedence.NOT), Precedence.AND
            case Operator.OR:
                return join(" or ", Precedence.AND), Precedence.OR
            case Operator.NOT:
                return f"not ({self._format(node.operands[0])})", Precedence.NOT
        return join(f" {_SYMBOLS[node.operator]} ", Precedence.SUM), Precedence.COMPARISON
