"""A policy, its observation space and its action masks, as constraints for Z3."""

import operator
import time
from collections.abc import Iterator
from fractions import Fraction
from functools import partial

import numpy as np
import z3

from glassrl.agents.common.export.solver import Variables, execute_symbolically
from glassrl.agents.common.export.symbolic import (
    Condition,
    Encoder,
    Real,
    Value,
    conjoin,
    convert_bound,
    convert_to_fraction,
    convert_to_real,
    create_constant,
    create_indicator,
    disjoin,
    is_within,
    merge_cases,
    negate,
)
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.scrum.languages.formula.compiler import compile_terms
from glassrl.agents.scrum.languages.formula.export import write_outputs
from glassrl.agents.scrum.languages.formula.expressions import Node, Term
from glassrl.agents.verification.observations import FeatureSpace

_MAX_Z3_MILLISECONDS = 2**31 - 1


class PolicyEncoding:
    """One step of a policy. Each solution is an input and its action.

    :param deadline: The ``time.monotonic()`` after which each method raises ``TimeoutError``.
    """

    def __init__(
        self, policy: ReadablePolicy, space: FeatureSpace, has_masks: bool, deadline: float
    ) -> None:
        self.encoder, self._actions, self._deadline = Encoder(), policy.actions, deadline
        actions = policy.actions
        features = self._create_features(space)
        self._feature_terms = [convert_to_real(value).term for value in features]
        #: Whether each choice is valid.
        self.mask = [z3.FreshBool() if has_masks else True for _ in actions.names]
        mask_values: list[Value] = list(map(create_indicator, self.mask))
        values: list[Value] = [create_constant(0)] * len(actions)
        variables: Variables = {"x": features, "action": values, "action_mask": mask_values}
        execute_symbolically(policy.program.write_code, variables, self.encoder, deadline)
        encode = self._encode_choices if actions.discrete else self._encode_quantity
        outputs = [output for pair in enumerate(values) for output in encode(*pair)]
        self._claim_variables = [*features, *outputs, *mask_values]

    def encode_condition(self, condition: Node) -> Condition:
        """Encode a result of ``ClaimParser.parse``."""
        instructions = compile_terms([Term(0, (condition,), 1.0)])
        write_code = partial(write_outputs, instructions=instructions, output_count=1)
        variables: Variables = {"x": self._claim_variables}
        execute_symbolically(write_code, variables, self.encoder, self._deadline)
        outputs = variables["output"]
        assert isinstance(outputs, list)
        return self.encoder.is_nonzero(outputs[0])

    def encode_range(self, lows: np.ndarray, highs: np.ndarray) -> Iterator[Condition]:
        """For each feature, the condition that it lies between its low and its high."""
        for term, low, high in zip(self._feature_terms, lows, highs, strict=True):
            yield is_within(term, convert_bound(low), convert_bound(high))

    def solve(self, *conditions: Condition) -> z3.ModelRef | None:
        """A solution in which ``conditions`` hold, or None if there is none."""
        linear = conjoin(*self.encoder.constraints, *conditions)
        solution = self._run_solver(z3.Tactic("qflra").solver(), linear)
        if solution is None or not self.encoder.nonlinear_constraints:
            return solution
        exact = conjoin(linear, *self.encoder.nonlinear_constraints)
        same_features = [term == solution.eval(term, True) for term in self._feature_terms]
        solution = self._run_solver(z3.SimpleSolver(), conjoin(exact, *same_features))
        if solution is not None:
            return solution
        # Incremental linearization is often faster, and the default tactic is complete.
        milliseconds = int(self._get_remaining_milliseconds() / 2)
        return self._run_solver(
            z3.OrElse(z3.TryFor("smt", milliseconds), "default").solver(), exact
        )

    def read_solution(self, solution: z3.ModelRef) -> tuple[np.ndarray, np.ndarray]:
        """The features and the action mask in ``solution``."""
        numbers = [solution.eval(term, True) for term in self._feature_terms]
        features = [float(number.as_decimal(330).rstrip("?")) for number in numbers]
        return np.array(features), np.array([is_satisfied(solution, each) for each in self.mask])

    def _run_solver(self, solver: z3.Solver, formula: Condition) -> z3.ModelRef | None:
        solver.set(timeout=self._get_remaining_milliseconds())
        solver.add(formula)
        if (verdict := solver.check()) == z3.unknown:
            raise TimeoutError
        return solver.model() if verdict == z3.sat else None

    def _get_remaining_milliseconds(self) -> int:
        milliseconds = min(1_000 * (self._deadline - time.monotonic()), _MAX_Z3_MILLISECONDS)
        if milliseconds < 2:  # Z3 reads a timeout of 0 as none.
            raise TimeoutError
        return int(milliseconds)

    def _create_features(self, space: FeatureSpace) -> list[Value]:
        if space.table is not None:
            rows = [z3.FreshBool() for _ in space.table]
            self.encoder.constraints.append(z3.PbEq([(row, 1) for row in rows], 1))
            columns = (map(convert_to_fraction, column) for column in space.table.T)
            return [merge_cases(zip(column, rows, strict=True)) for column in columns]
        properties = space.low, space.high, space.integer, space.is_padded
        return list(map(self._create_feature, *properties, strict=True))

    def _create_feature(self, low: float, high: float, is_integer: bool, is_padded: bool) -> Value:
        if is_integer and (low, high) == (0, 1):
            return create_indicator(z3.FreshBool())
        value = self.encoder.create_variable(convert_bound(low), convert_bound(high), is_integer)
        if is_padded:
            return self.encoder.select(z3.FreshBool(), value, create_constant(0))
        return value

    def _encode_choices(self, component: int, value: Value) -> list[Value]:
        """Whether each choice is taken, after ``Actions.replace_invalid``."""
        outputs, low = self._actions.outputs(component), int(self._actions.low[component])
        valid = self.mask[outputs.start : outputs.stop]
        self.encoder.constraints.append(disjoin(*valid))
        numbers = ({Fraction(low + index): True} for index in range(len(outputs)))
        kept = [
            conjoin(is_valid, self.encoder.compare(operator.eq, value, number))
            for is_valid, number in zip(valid, numbers, strict=True)
        ]
        choices: list[Value] = []
        is_unassigned = negate(disjoin(*kept))
        for is_kept, is_valid in zip(kept, valid, strict=True):
            choices.append(create_indicator(disjoin(is_kept, conjoin(is_unassigned, is_valid))))
            is_unassigned = conjoin(is_unassigned, negate(is_valid))
        return choices

    def _encode_quantity(self, component: int, value: Value) -> list[Value]:
        """Where a sum is undefined, the action may be any value of the action space."""
        if not isinstance(value, Real) or value.undefined is False:
            return [value]
        actions = self._actions
        bounds = convert_bound(actions.low[component]), convert_bound(actions.high[component])
        arbitrary = self.encoder.create_variable(*bounds, actions.integer)
        return [self.encoder.select(value.undefined, arbitrary, value._replace(undefined=False))]


def is_satisfied(solution: z3.ModelRef, condition: Condition) -> bool:
    return condition if isinstance(condition, bool) else z3.is_true(solution.eval(condition, True))
