"""A formula with exploration noise, whose constants are free to move."""

import math
from itertools import combinations_with_replacement, product

import numpy as np

from glassrl.agents.scrum.actors import Actor
from glassrl.agents.scrum.languages.formula import Formulas, kernels
from glassrl.agents.scrum.languages.formula.program import Factor, Formula, Term, layout
from glassrl.wrappers.compilation import compiled

# Products of two features are candidates only up to this many features.
MOST_FACTORS_FOR_PRODUCTS = 16
NOISE_ROWS = 1_024


class Candidates:
    """Every term that a formula may have: each monomial, for each output.

    Term ``t`` is monomial ``t % n_monomials`` of output ``t // n_monomials``. Weights are in the
    language's relative units, in which features and outputs are about 1 in size.
    """

    def __init__(self, language: Formulas, factor_scales: np.ndarray | None = None) -> None:
        self.language = language
        factors = language.factors
        places = range(1, len(factors) + 1)
        pairs = [(0, 0), *((0, place) for place in places)]
        if len(factors) <= MOST_FACTORS_FOR_PRODUCTS:
            binary = language.features.binary
            pairs += [
                (i, j)
                for i, j in combinations_with_replacement(places, 2)
                if factors[i - 1].feature != factors[j - 1].feature
                or not (factors[j - 1].equal or binary[factors[j - 1].feature])
            ]
        self._pairs = np.array(pairs).T
        self.monomials = [tuple(sorted(factors[i - 1] for i in pair if i)) for pair in pairs]
        self._factor_columns = np.array(factors).T
        if factor_scales is None:
            factor_scales = (
                np.array([language.scale(0, [each]) for each in factors]) / language.reach[0]
            )
        #: The language's scales when this was created. They change as the best program does.
        self.factor_scales = factor_scales
        self.n_monomials, self.n_outputs = len(pairs), len(language.reach)
        self.output, self.monomial = np.divmod(np.arange(self.n_outputs * len(pairs)), len(pairs))
        self.degree = (self._pairs > 0).sum(axis=0)[self.monomial]
        self.allowed = np.isin(self.output, language.outputs)
        scales = np.append(1.0, self.factor_scales)[self._pairs].prod(axis=0)
        #: What turns a weight into a raw constant.
        self.unit = scales[self.monomial] * language.reach[self.output]
        #: The weights of a formula whose outputs rest in the middle of their ranges.
        self.rest = np.where(self.degree == 0, (language.middle / language.reach)[self.output], 0.0)

    def __len__(self) -> int:
        return len(self.output)

    def evaluate(self, states: np.ndarray) -> np.ndarray:
        """The monomials ``(N, n_monomials)`` of the features ``(N, n_features)``."""
        feature, value, equal = self._factor_columns
        shifted = states[:, feature.astype(int)] - value
        columns = np.ones((len(states), len(value) + 1))
        columns[:, 1:] = np.where(equal, shifted == 0, shifted * self.factor_scales)
        return columns[:, self._pairs[0]] * columns[:, self._pairs[1]]

    def outputs(self, weights: np.ndarray, monomials: np.ndarray) -> np.ndarray:
        return monomials @ weights.reshape(self.n_outputs, -1).T

    def formula(self, constants: np.ndarray) -> Formula:
        """The formula with these raw constants."""
        return self.language.program(
            [
                Term(int(self.output[t]), self.monomials[self.monomial[t]], float(constants[t]))
                for t in np.flatnonzero(constants)
            ]
        )

    def weights_of(self, formula: Formula) -> np.ndarray:
        """The weights that give ``formula``, leaving out any term that is no candidate."""
        places = {monomial: place for place, monomial in enumerate(self.monomials)}
        constants = np.zeros((self.n_outputs, self.n_monomials))
        for output, factors, constant in formula.terms:
            plain = [factor for factor in factors if isinstance(factor, Factor)]
            if len(plain) < len(factors):
                continue
            for parts in product(*map(self._expand, plain)):
                monomial = tuple(sorted(factor for factor, _ in parts if factor is not None))
                if monomial in places:
                    constants[output, places[monomial]] += constant * math.prod(c for _, c in parts)
        return constants.ravel() / self.unit

    def _expand(self, factor: Factor) -> list[tuple[Factor | None, float]]:
        """A factor as a sum of the language's own factor and a constant."""
        own = factor if factor.equal else self.language.factors[factor.feature]
        shift = own.value - factor.value
        return [(own, 1.0), (None, shift)] if shift else [(own, 1.0)]


class NoisyActor(Actor):
    """Samples from the softmax of a formula's outputs, or from a Gaussian around them."""

    def __init__(self, language: Formulas, rng: np.random.Generator) -> None:
        self._language, self._rng, self._layout = language, rng, layout(language.actions)
        self._noise = np.zeros((0, len(language.reach)))

    def load(self, formula: Formula, noise: float, steps: int) -> None:
        """Run ``formula``, and ask for the data after ``steps`` steps."""
        self._code, self._size, self._steps_left = formula.code, noise, steps
        self._row, self.wants_data = len(self._noise), False

    def act_masked(
        self,
        features: np.ndarray,
        env_indices: np.ndarray,
        values: np.ndarray,
        action_masks: np.ndarray | None = None,
    ) -> None:
        count = len(env_indices)
        if self._row + count > len(self._noise):
            shape = max(NOISE_ROWS, count), self._noise.shape[1]
            draw = self._rng.gumbel if self._language.actions.discrete else self._rng.normal
            self._noise, self._row = draw(size=shape) * (self._size * self._language.reach), 0
        noise = self._noise, self._row
        kernels.run_with_noise(
            self._code, self._layout, *noise, features, env_indices, values, action_masks
        )
        self._row += count
        self._steps_left -= count
        self.wants_data = self._steps_left <= 0

    act = act_masked


@compiled
def softmax_scores(outputs: np.ndarray, actions: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """The gradient of each discrete action's log probability with respect to the outputs."""
    scores = np.empty_like(outputs)
    for step in range(len(outputs)):
        for component in range(len(layout)):
            first, choices = int(layout[component, 0]), int(layout[component, 1])
            largest, total = -np.inf, 0.0
            for output in range(first, first + choices):
                largest = max(largest, outputs[step, output])
            for output in range(first, first + choices):
                scores[step, output] = math.exp(outputs[step, output] - largest)
                total += scores[step, output]
            for output in range(first, first + choices):
                scores[step, output] /= -total
            scores[step, first + int(actions[step, component] - layout[component, 2])] += 1
    return scores


@compiled
def gaussian_scores(deviations: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The same for continuous actions, all in units of the noise.

    An action clipped at a bound (``sides`` is -1 or 1) has the probability of the whole tail, as
    in clipped action policy gradient (Fujita and Maeda, 2018).
    """
    scores = deviations.copy()
    for step in range(len(scores)):
        for output in range(scores.shape[1]):
            side = sides[step, output]
            if side != 0:
                edge = min(side * deviations[step, output], 8.0)
                density = math.exp(-edge * edge / 2) / math.sqrt(2 * math.pi)
                scores[step, output] = side * density / (math.erfc(edge / math.sqrt(2)) / 2)
    return scores
