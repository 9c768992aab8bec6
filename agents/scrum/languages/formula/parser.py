"""Parses the statements of a formula program."""

import math
from collections.abc import Sequence

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.text import ProgramError
from glassrl.agents.scrum.languages.formula.expression_parser import (
    ExpressionParser,
    Sum,
    convert_to_sum,
    get_name_index,
)
from glassrl.agents.scrum.languages.formula.expressions import (
    ORDERINGS,
    Expression,
    Node,
    Operator,
    Term,
    negate_condition,
    split_switches,
)
from glassrl.agents.scrum.languages.formula.lexer import Token, TokenStream
from glassrl.agents.scrum.languages.formula.program import Formula, TieOrder

ASSIGNMENTS = ("=", "+=", "-=")


def parse_formula(text: str, feature_names: Sequence[str], actions: Actions) -> Formula:
    parser = _StatementParser(TokenStream(text), feature_names, actions)
    parser.parse_block(None, ())
    terms, tie_order = parser.choice_terms + parser.terms, TieOrder(tuple(parser.tie_order))
    formula = Formula(terms, feature_names, actions, tie_order)
    if not all(math.isfinite(term.constant) for term in formula.terms):
        raise ProgramError("a constant is too large")
    return formula


class _StatementParser:
    """Collects terms, each with the conditions of the blocks around it as its first factors."""

    def __init__(self, tokens: TokenStream, feature_names: Sequence[str], actions: Actions) -> None:
        self._tokens, self._actions = tokens, actions
        self._expressions = ExpressionParser(tokens, feature_names)
        self._output_indices = {name: index for index, name in enumerate(actions.names)}
        self._defined_components: set[int] = set()
        #: The terms of lines that list choices, and those of assignments.
        self.choice_terms, self.terms = list[Term](), list[Term]()
        self.tie_order = list(range(len(actions.names)))

    def parse_block(self, header: Token | None, switches: tuple[Node, ...]) -> None:
        """Parse one or more statements: those indented under ``header``, or else all."""
        tokens = self._tokens
        if header and not _is_in_block(tokens.peek(), header):
            raise tokens.peek().create_error(f"expected an indented line after '{header.text}'")
        self._parse_statement(switches)
        while tokens.peek().kind != "end" and (not header or _is_in_block(tokens.peek(), header)):
            self._parse_statement(switches)

    def _parse_statement(self, switches: tuple[Node, ...]) -> None:
        tokens, first, second = self._tokens, self._tokens.peek(), self._tokens.peek(1)
        if first.text == "if" and first.indent is not None:
            self._parse_switch(switches)
        elif first.kind == "name" and second.text in ASSIGNMENTS:
            self._parse_assignment(switches)
        elif first.kind != "name" or (second.text != "if" and first.text != "argmax"):
            if first.kind == "name" and first.indent is not None and first.text != "else":
                tokens.advance()
                raise tokens.create_syntax_error("'=', '+=' or 'if'")
            raise tokens.create_syntax_error("an action, 'if' or 'argmax'")
        elif switches:
            raise first.create_error("in an `if` block, add to a choice's sum: `choice += sum`")
        elif first.text == "argmax":
            self._parse_argmax()
        else:
            self._parse_two_choices()

    def _parse_switch(self, switches: tuple[Node, ...]) -> None:
        tokens, header = self._tokens, self._tokens.advance()
        with tokens.nest():
            condition = self._expressions.parse_condition()
            tokens.expect(":")
            self.parse_block(header, (*switches, condition))
            following, switches = tokens.peek(), (*switches, negate_condition(condition))
            if following.indent != header.indent or tokens.peek(1).text in ASSIGNMENTS:
                return
            if following.text == "elif":
                self._parse_switch(switches)
            elif tokens.accept("else"):
                tokens.expect(":")
                self.parse_block(following, switches)

    def _parse_assignment(self, switches: tuple[Node, ...]) -> None:
        name, operator = self._tokens.advance(), self._tokens.advance().text
        products = self._expressions.parse_expression(is_enclosed=False)
        if self._tokens.peek().indent is None and self._tokens.peek(1).text not in ASSIGNMENTS:
            raise self._tokens.create_syntax_error("the end of the line")
        if operator == "=" and self._actions.discrete:
            raise name.create_error("this env's actions are discrete: use argmax")
        output = get_name_index(name, "action", self._output_indices)
        if operator == "=" and switches:
            self._disable_terms(output, switches)
        elif operator == "=":
            self._define_component(name, output)
        if not self._actions.discrete:
            self._defined_components.add(output)
        sign = -1 if operator == "-=" else 1
        self.terms += [Term(output, switches + p.operands, sign * p.value) for p in products]

    def _disable_terms(self, output: int, switches: tuple[Node, ...]) -> None:
        """Make the earlier terms of ``output`` add nothing where all ``switches`` hold."""
        condition = Expression(Operator.AND, switches) if switches[1:] else switches[0]
        exclusive = set(map(negate_condition, switches))
        for index, term in enumerate(self.terms):
            if term.output == output and exclusive.isdisjoint(term.factors):
                term_switches, factors = split_switches(term.factors)
                term_switches += (negate_condition(condition),)
                self._tokens.check_depth(len(term_switches))
                self.terms[index] = term._replace(factors=term_switches + factors)

    def _parse_two_choices(self) -> None:
        tokens, chosen = self._tokens, self._tokens.advance()
        tokens.expect("if")
        condition = self._expressions.parse_condition()
        tokens.expect("else")
        other = self._parse_name()
        comparison, left, right = self._expressions.last_comparison or (None, [], [])
        if condition is not comparison or condition[0] not in ORDERINGS:
            self._define_choices([(other, []), (chosen, convert_to_sum(condition))])
            return
        if condition[0] in (Operator.LESS, Operator.LESS_EQUAL):
            left, right = right, left
        is_strict = condition[0] in (Operator.GREATER, Operator.LESS)
        self._define_choices([(other, right), (chosen, left)][:: 1 if is_strict else -1])

    def _parse_argmax(self) -> None:
        tokens, scores = self._tokens, list[tuple[Token, Sum]]()
        tokens.advance()
        tokens.expect("(")
        while not scores or (tokens.accept(",") and tokens.peek().text != ")"):
            name = self._parse_name()
            tokens.expect(":")
            scores.append((name, self._expressions.parse_expression()))
        tokens.expect(")")
        self._define_choices(scores)

    def _parse_name(self) -> Token:
        if self._tokens.peek().kind != "name":
            raise self._tokens.create_syntax_error("an action")
        return self._tokens.advance()

    def _define_choices(self, scores: list[tuple[Token, Sum]]) -> None:
        """Set the sum of each choice of one component. The earlier choice wins a tie."""
        actions, first = self._actions, scores[0][0]
        if not actions.discrete:
            raise first.create_error(
                "this model's integer actions are ordered quantities: use `action = sum`, or "
                "pass text that names choices to from_program() or initial_programs"
                if actions.integer
                else "this env's actions are continuous: use `action = sum`"
            )
        outputs = [get_name_index(name, "action", self._output_indices) for name, _ in scores]
        component = actions.component_of(outputs[0])
        choices = actions.outputs(component)
        if sorted(outputs) != list(choices):
            listed = ", ".join(actions.names[output] for output in choices)
            raise first.create_error(f"this line must name each of these once: {listed}")
        self._define_component(first, component)
        self.tie_order[choices.start : choices.stop] = outputs
        for output, (_, products) in zip(outputs, scores, strict=True):
            self.choice_terms += [Term(output, p.operands, p.value) for p in products]

    def _define_component(self, name: Token, component: int) -> None:
        if component in self._defined_components:
            raise name.create_error(f"{name.text} is already defined")
        self._defined_components.add(component)


def _is_in_block(token: Token, header: Token) -> bool:
    """Whether ``token`` is on the line of an earlier one, or indented more than ``header``."""
    if token.indent is None:
        return True
    indents = token.indent, header.indent or ""
    widths = [[len(indent.expandtabs(tab_size)) for indent in indents] for tab_size in (1, 8)]
    results = {width > header_width for width, header_width in widths}
    if len(results) > 1:
        raise token.create_error("this indentation is ambiguous: it mixes tabs and spaces")
    return results.pop()
