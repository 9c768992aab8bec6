"""Searches for an input that satisfies the assumptions and violates the claim."""

import time
from collections.abc import Callable, Iterator, Sequence
from numbers import Real

import numpy as np
import z3

from glassrl.agents.common.export.symbolic import (
    Condition,
    negate,
)
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.common.text import quote_name
from glassrl.agents.verification.claims import ClaimParser, evaluate_condition
from glassrl.agents.verification.encoding import PolicyEncoding, is_satisfied
from glassrl.agents.verification.observations import FeatureSpace
from glassrl.agents.verification.result import VerificationResult

SAMPLE_COUNT = 1_000
#: The distances from its comparisons' boundaries that a counterexample keeps where it can.
MARGINS = (1e-6, 1e-3)
#: A counterexample's features stay below this magnitude where they can.
MAX_PREFERRED_MAGNITUDE = 1e4
#: A message lists all features, and not only the nonzero ones, up to this number.
MAX_LISTED_FEATURES = 20


def verify_property(
    policy: ReadablePolicy,
    claim: Sequence[str],
    assumptions: Sequence[str],
    has_masks: bool,
    timeout: float,
) -> VerificationResult:
    """See ``ProgramModel.verify_property``."""
    if not (isinstance(timeout, Real) and timeout > 0):
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    if policy.program.initial_state(1) is not None:
        raise ValueError(
            "verify_property needs a program without memory: a formula without state, a rule "
            "list or a GALOIS program."
        )
    if has_masks and not policy.actions.discrete:
        raise ValueError(f"masked=True needs discrete actions, not {policy.actions.space}.")
    try:
        return _Verifier(policy, claim, assumptions, has_masks, timeout).verify()
    except TimeoutError:
        return VerificationResult("unknown", f"the solver gave no verdict within {timeout:g} s")


class _Verifier:
    def __init__(
        self,
        policy: ReadablePolicy,
        claim: Sequence[str],
        assumptions: Sequence[str],
        has_masks: bool,
        timeout: float,
    ) -> None:
        self._policy, self._has_masks = policy, has_masks
        self._parser, self._space = ClaimParser(policy, has_masks), FeatureSpace(policy)
        self._claim = self._parser.parse("claim", claim)
        self._assumptions = self._parser.parse("assumptions", assumptions)
        self._space.restrict(self._assumptions)
        self._deadline = time.monotonic() + timeout
        self._encoding = PolicyEncoding(policy, self._space, has_masks, self._deadline)

    def verify(self) -> VerificationResult:
        encoding = self._encoding
        assumptions = encoding.encode_condition(self._assumptions)
        violation = [assumptions, negate(encoding.encode_condition(self._claim))]
        # Sampling refutes most false claims sooner than the solver, and with simpler numbers.
        samples = self._space.sample(SAMPLE_COUNT, np.random.default_rng(0))
        variables = self._parser.compute_variables(samples, self._policy.program.act(samples, None))
        for features in samples[self._is_violated(variables)][:1]:
            solution = encoding.solve(*violation, *encoding.encode_range(features, features))
            result = self._check_counterexample(features, None)
            if solution is not None and result is not None:
                return result
        if (solution := encoding.solve(*violation)) is not None:
            return self._refine_counterexample(violation, solution)
        if encoding.solve(assumptions) is None:
            return VerificationResult("unknown", "no observation satisfies the assumptions")
        masks = " and every action mask" if self._has_masks else ""
        return VerificationResult(
            "proved",
            f"the claim holds in real arithmetic for every observation{masks} that the space and "
            "the assumptions allow",
        )

    def _refine_counterexample(
        self, constraints: list[Condition], solution: z3.ModelRef
    ) -> VerificationResult:
        """Add each preference that can be met, until ``predict`` confirms a solution."""
        encoding, preferences = self._encoding, list(self._generate_preferences())
        if (unmasked := encoding.solve(*constraints, *encoding.mask)) is not None:
            constraints, solution = [*constraints, *encoding.mask], unmasked
        while (result := self._check_counterexample(*encoding.read_solution(solution))) is None:
            unmet = (i for i, each in enumerate(preferences) if not is_satisfied(solution, each))
            if (index := next(unmet, None)) is None:
                break
            preference = preferences.pop(index)
            if (refined := encoding.solve(*constraints, preference)) is not None:
                constraints, solution = [*constraints, preference], refined
        if result is None:
            features, mask = encoding.read_solution(solution)
            result = self._check_counterexample(features, mask, np.float64)
        if result is not None:
            return result
        return VerificationResult(
            "unknown",
            f"predict doesn't confirm the solver's counterexample, {self._describe(features)}. The "
            "cause is rounding, clipping by VecNormalize, a division by zero or a power",
        )

    def _generate_preferences(self) -> Iterator[Condition]:
        """Conditions under which a solution is more likely to hold in floating point."""
        encoder, (low, high) = self._encoding.encoder, self._space.unclipped_range
        yield from map(negate, encoder.singularities)
        yield from self._encoding.encode_range(self._space.low, self._space.high)
        yield from self._encoding.encode_range(low, high)
        limit = np.full(len(low), MAX_PREFERRED_MAGNITUDE)
        yield from self._encoding.encode_range(-limit, limit)
        for margin in MARGINS:
            yield from (z3.Or(each > margin, each < -margin) for each in encoder.differences)

    def _is_violated(self, variables: np.ndarray) -> np.ndarray:
        is_assumed = evaluate_condition(self._assumptions, variables)
        return is_assumed & ~evaluate_condition(self._claim, variables)

    def _check_counterexample(
        self, features: np.ndarray, mask: np.ndarray | None, float_dtype: type | None = None
    ) -> VerificationResult | None:
        """The refutation, if ``predict`` violates the claim on the observation of ``features``."""
        if not (abs(features) < np.finfo(float_dtype or np.float32).max).all():
            return None
        policy, mask = self._policy, None if mask is None or mask.all() else mask

        def is_confirmed(candidate: np.ndarray) -> bool:
            observation = self._space.create_observation(candidate, float_dtype)
            values = policy.predict(observation, action_masks=mask)[0].reshape(1, -1).astype(float)
            rows = policy.inputs.read_and_validate(observation)[0]
            return self._is_violated(self._parser.compute_variables(rows, values, mask))[0]

        if not is_confirmed(features):
            return None
        if self._space.table is None:
            features = self._shrink_features(features, is_confirmed)
        observation = self._space.create_observation(features, float_dtype)
        action = policy.predict(observation, action_masks=mask)[0].ravel().astype(float)
        features = policy.inputs.read_one(observation)
        message = f"{self._describe(features)} -> {policy.actions.format_values(action)}"
        if mask is not None:
            message += f" (valid: {', '.join(np.array(policy.actions.names)[mask])})"
        return VerificationResult("refuted", message, observation, mask)

    def _shrink_features(
        self, features: np.ndarray, is_confirmed: Callable[[np.ndarray], bool]
    ) -> np.ndarray:
        """Give each feature its simplest value, where the result is still a counterexample."""
        previous = None
        while previous is not features:
            previous = features
            for index, value in enumerate(self._space.get_simplest_values(features)):
                if value != features[index] and time.monotonic() < self._deadline:
                    candidate = features.copy()
                    candidate[index] = value
                    features = candidate if is_confirmed(candidate) else features
        return features

    def _describe(self, features: np.ndarray) -> str:
        is_listed = (features != 0) | (len(features) <= MAX_LISTED_FEATURES)
        names = self._policy.inputs.features.names
        parts = [f"{quote_name(names[i])} = {features[i]:.7g}" for i in np.flatnonzero(is_listed)]
        return ", ".join(parts + ["all other features 0"] * (not is_listed.all()))
