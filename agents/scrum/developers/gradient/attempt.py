"""The course of one attempt by the gradient developer: train, then prune for as long as it holds.

Everything here follows from the attempt's own history, and nothing from the budget.
"""

from dataclasses import dataclass
from typing import Literal

STEPS_PER_TERM, SMALLEST_BATCH, LARGEST_BATCH, BATCH_GROWTH = 45, 300, 5_000, 0.01
# Each of these goes from its first value to its last, by this share of what is left an update.
ANNEALING = 0.03
FIRST_KL = 0.08
FIRST_NOISE, LAST_NOISE = 1.2, 0.3
FIRST_DISCOUNT, LAST_DISCOUNT = 0.985, 0.995
# A batch says less about each term where there are more, so the last steps are shorter there.
LAST_KL_TIMES_TERMS, LAST_KL_LIMITS = 0.8, (0.012, 0.02)
# From this age, discounting fades to this many times the share of episodes that never terminate.
UNDISCOUNTED_AGE, CUT_WEIGHT, LEAST_IMPATIENCE, ENDINGS_MEMORY = 30, 10.0, 0.002, 0.8
SHORTEST_HORIZON, HORIZON_GROWTH = 350, 0.001
# The level is an average over about this many tests of the attempt's programs.
LEVEL_MEMORY = 6
# Until it has had this many updates, an attempt's level says little about where it will end.
MATURE_AGE = 45
# Training has stalled after this many tests without a record, plus a share of those before.
PATIENCE, PATIENCE_SHARE = 10, 0.25
# Shares of the gain over random play: what counts as a record, and what pruning may lose.
RECORD_MARGIN, TOLERANCE = 0.01, 0.08
# A young attempt is hopeless if after this many tests it has made this share of the gain or less.
HOPELESS_TESTS, HOPELESS_SHARE = 8, 0.05
# Pruning comes in rounds of a few tests, and gets bolder while it costs nothing.
TESTS_PER_ROUND, ROUNDS_TO_RECOVER = 3, 5
FIRST_PRUNING, PRUNING_GROWTH = 0.02, 1.5

Move = Literal["train", "prune", "give up"]


@dataclass
class Attempt:
    """
    :param age: The updates that the annealing schedules have behind them.
    :param bold: Whether rare large penalties are softened, so that risky behaviour gets tried.
    :param tests: Those since the start, or since the last pruning.
    :param pruning: The share of the formula's effect that a round prunes, or 0 before the first.
    :param starts: A fading count of the episodes that were explored.
    :param cuts: The same for those that were cut short, and didn't terminate.
    """

    age: int = 0
    bold: bool = False
    steps: int = 0
    tests: int = 0
    level: float = 0.0
    record: float | None = None
    record_test: int = 0
    pruning: float = 0.0
    starts: float = 0.0
    cuts: float = 0.0

    @property
    def discount(self) -> float:
        """Where every episode terminates, the undiscounted return is safe to aim for."""
        impatience = 1 - self._annealed(FIRST_DISCOUNT, LAST_DISCOUNT)
        if self.age >= UNDISCOUNTED_AGE and self.starts:
            impatience *= min(max(CUT_WEIGHT * self.cuts / self.starts, LEAST_IMPATIENCE), 1)
        return 1 - impatience

    @property
    def noise(self) -> float:
        """The spread of continuous actions, in half ranges."""
        return self._annealed(FIRST_NOISE, LAST_NOISE)

    @property
    def horizon(self) -> int:
        """Early on, many short episodes teach more than a few long ones."""
        return SHORTEST_HORIZON + int(HORIZON_GROWTH * self.steps)

    @property
    def is_mature(self) -> bool:
        return self.age >= MATURE_AGE

    def kl(self, n_terms: int) -> float:
        least, most = LAST_KL_LIMITS
        return self._annealed(FIRST_KL, min(max(LAST_KL_TIMES_TERMS / n_terms, least), most))

    def batch_size(self, n_terms: int) -> int:
        least = max(SMALLEST_BATCH, STEPS_PER_TERM * n_terms)
        return int(min(least + BATCH_GROWTH * self.steps, LARGEST_BATCH))

    def note_test(self, total_reward: float) -> None:
        self.tests += 1
        self.level += (total_reward - self.level) / min(self.tests, LEVEL_MEMORY)

    def note_update(self, steps: int, starts: int, terminations: int) -> None:
        self.starts = ENDINGS_MEMORY * self.starts + starts
        self.cuts = ENDINGS_MEMORY * self.cuts + starts - terminations
        self.age, self.steps = self.age + 1, self.steps + steps

    def next_move(self, champion_score: float, random_score: float, leads: bool) -> Move:
        """:param leads: Whether the champion came from this developer."""
        gain, lag = abs(champion_score - random_score), champion_score - self.level
        if not self.pruning:
            if self._has_stalled(RECORD_MARGIN * gain) and self.is_mature:
                return self._prune(FIRST_PRUNING) if lag <= 2 * TOLERANCE * gain else "give up"
            hopeless = self.tests >= HOPELESS_TESTS and lag > (1 - HOPELESS_SHARE) * gain
            return "give up" if hopeless and not leads else "train"
        if self.tests >= TESTS_PER_ROUND and lag <= TOLERANCE * gain:
            was_free = self.tests < 2 * TESTS_PER_ROUND
            return self._prune(self.pruning * PRUNING_GROWTH if was_free else FIRST_PRUNING)
        return "train" if self.tests < ROUNDS_TO_RECOVER * TESTS_PER_ROUND else "give up"

    def _annealed(self, first: float, last: float) -> float:
        return last + (first - last) * (1 - ANNEALING) ** self.age

    def _has_stalled(self, margin: float) -> bool:
        if self.tests < LEVEL_MEMORY:
            return False
        if self.record is None or self.level > self.record + margin:
            self.record, self.record_test = self.level, self.tests
        return self.tests - self.record_test > PATIENCE + PATIENCE_SHARE * self.record_test

    def _prune(self, share: float) -> Move:
        self.pruning, self.tests = share, 0
        return "prune"
