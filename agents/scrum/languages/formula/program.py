"""A formula program, and its interpreter for training."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.export.writers import CodeWriter
from glassrl.agents.common.program import Program, State
from glassrl.agents.scrum.actors import CodeBuffer, Interpreter
from glassrl.agents.scrum.languages.formula import kernels
from glassrl.agents.scrum.languages.formula.compiler import compile_terms
from glassrl.agents.scrum.languages.formula.export import write_action, write_outputs
from glassrl.agents.scrum.languages.formula.expressions import (
    CACHE_SIZE,
    Factor,
    Node,
    Operator,
    Term,
    canonicalize_factors,
    negate_condition,
    split_switches,
)
from glassrl.agents.scrum.languages.formula.printer import (
    Printer,
    count_block_terms,
    group_terms,
    split_leading_terms,
)

__all__ = ["Factor", "Formula", "FormulaInterpreter", "Term", "TieOrder", "layout"]


class TieOrder(NamedTuple):
    """All outputs, component by component. Of two that tie, the earlier one is chosen."""

    outputs: tuple[int, ...]


class Formula(Program):
    """A sum of terms for each output, evaluated in the order given.

    A continuous component is its output, clipped to its bounds, and rounded if it is an integer.
    A discrete one takes the choice with the largest output.

    :param tie_order: By default the first choice wins a tie.
    """

    def __init__(
        self,
        terms: Iterable[Term],
        feature_names: Sequence[str],
        actions: Actions,
        tie_order: TieOrder | None = None,
    ) -> None:
        self.feature_names, self.actions = feature_names, actions
        #: The terms that are printed and run.
        self.written_terms = tuple(term for term in terms if term.constant)
        self.tie_order = tie_order or get_default_tie_order(actions)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The canonical terms, which developers edit. Only their rounding can differ."""
        return canonicalize_terms(self.written_terms, self.actions)

    @cached_property
    def size(self) -> int:
        """The number of terms, conditions, and further terms inside parentheses."""
        leading_terms, later_terms = split_leading_terms(self.written_terms)
        return count_block_terms([leading_terms, *group_terms(later_terms)])

    @cached_property
    def code(self) -> np.ndarray:
        return compile_terms(self.written_terms)

    @cached_property
    def tie_array(self) -> np.ndarray:
        return np.array(self.tie_order.outputs)

    def act(self, features: np.ndarray, state: State | None) -> np.ndarray:
        return kernels.run_batch(self.code, layout(self.actions), self.tie_array, features, None)

    def act_masked(
        self, features: np.ndarray, state: State | None, actions: Actions, action_masks: np.ndarray
    ) -> np.ndarray:
        """Take the valid choice with the largest output."""
        return kernels.run_batch(self.code, layout(actions), self.tie_array, features, action_masks)

    def __str__(self) -> str:
        return self._text

    def explain(self, features: np.ndarray, state: State | None) -> str:
        printer, rows = Printer(self.feature_names, self.actions), features[None]
        terms = sorted(self.written_terms, key=_get_sort_key)
        code = compile_terms(term._replace(output=index) for index, term in enumerate(terms))
        totals = kernels.compute_outputs(self.code, len(self.actions.names), rows)[0]
        lines = [[f"{printer.format_output(i)} = {total:.4g}"] for i, total in enumerate(totals)]
        values = kernels.compute_outputs(code, len(terms), rows)[0]
        for term, value in zip(terms, values, strict=True):
            lines[term.output].append(f"  {value:+10.4g}  from {printer.format_term(term)}")
        action = self.actions.format_values(self.act(rows, None)[0])
        return "\n".join([*map("\n".join, lines), f"-> {action}"])

    def write_code(self, code: CodeWriter) -> None:
        write_outputs(code, self.code, len(self.actions.names))
        write_action(code, self.actions, self.tie_order.outputs)

    def generate_ablations(self) -> Iterator[tuple[str, Program]]:
        printer, terms = Printer(self.feature_names, self.actions), self.written_terms
        for index, term in enumerate(terms):
            label = f"{printer.format_output(term.output)}: {printer.format_term(term)}"
            others = terms[:index] + terms[index + 1 :]
            yield label, Formula(others, self.feature_names, self.actions, self.tie_order)

    @cached_property
    def _text(self) -> str:
        printer = Printer(self.feature_names, self.actions)
        return printer.format_program(self.written_terms, self.tie_order.outputs)


class FormulaInterpreter(Interpreter):
    """Runs a formula in each sub-env."""

    def __init__(self, n_envs: int, actions: Actions) -> None:
        super().__init__(n_envs)
        self._codes, self._layout = CodeBuffer(n_envs, (kernels.ROW_WIDTH,), float), layout(actions)
        self._tie_orders = np.zeros((n_envs, len(actions.names)), np.int64)

    def load(self, env_index: int, program: Program) -> None:
        assert isinstance(program, Formula)
        self._codes.load(env_index, program.code)
        self._tie_orders[env_index] = program.tie_array

    def act_masked(
        self,
        features: np.ndarray,
        env_indices: np.ndarray,
        values: np.ndarray,
        action_masks: np.ndarray | None = None,
    ) -> None:
        programs = self._codes.rows, self._codes.lengths, self._layout, self._tie_orders
        kernels.run_envs(*programs, features, env_indices, values, action_masks)

    act = act_masked


def canonicalize_terms(terms: Iterable[Term], actions: Actions) -> tuple[Term, ...]:
    """Merge like terms, and sort them by switch and output. Of two choices, only the second
    keeps terms, since only the difference between them matters."""
    constants: dict[tuple[int, tuple[Node, ...]], float] = {}
    zero_outputs = get_zero_outputs(actions)
    for output, factors, constant in terms:
        multiplier, factors = canonicalize_factors(factors)
        if output in zero_outputs:
            output, constant = output + 1, -constant
        constants[output, factors] = constants.get((output, factors), 0.0) + constant * multiplier
    merged = [Term(*key, constant) for key, constant in constants.items() if constant]
    return tuple(sorted(merged, key=_get_sort_key))


def _get_sort_key(term: Term) -> tuple:
    return _get_switch_key(term.factors), term.output, len(term.factors), term.factors


@lru_cache(CACHE_SIZE)
def _get_switch_key(factors: tuple[Node, ...]) -> tuple:
    """Sorts a switch's negation right after it, so that it prints as ``else``."""
    return tuple(
        (negate_condition(switch), True) if switch[0] == Operator.NOT else (switch, False)
        for switch in split_switches(factors)[0]
    )


@cache
def get_default_tie_order(actions: Actions) -> TieOrder:
    return TieOrder(tuple(range(len(actions.names))))


@cache
def layout(actions: Actions) -> np.ndarray:
    """The action space as the kernels read it."""
    choices = np.diff(actions.offsets) * actions.discrete
    integer = np.full(len(actions), actions.integer)
    return np.column_stack([actions.offsets[:-1], choices, actions.low, actions.high, integer])


@cache
def get_zero_outputs(actions: Actions) -> frozenset[int]:
    """The first output of each component with two choices, which has no canonical terms."""
    return frozenset(actions.offsets[:-1][np.diff(actions.offsets) == 2].tolist())
