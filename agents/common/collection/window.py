"""How long an episode may run before it is scored, in an env that states no limit."""

from dataclasses import dataclass

#: No episode is recorded beyond this many steps.
MAX_WINDOW = 1_000_000


@dataclass(frozen=True)
class WindowSchedule:
    """
    :param initial_length: The first window, in steps.
    :param windows_per_doubling: The first window doubles once each sub-env has filled this many.
        The count doubles with it, so that the window grows as the square root of the steps.
    :param probe_cost_ratio: A probe of ``n`` steps follows this many times ``n`` steps in scored
        windows, and at least ``n / probe_cost_ratio`` in each sub-env.
    """

    initial_length: int = 2_000
    windows_per_doubling: int = 50
    probe_cost_ratio: int = 2


SCHEDULE = WindowSchedule()


@dataclass
class GrowingWindow:
    """A window that grows slowly, and at once when the env ends a longer episode.

    Since an env is reset at the window, a longer episode shows only in a *probe*: now and then the
    env runs on unscored for up to ``probe_length`` steps, twice as many each time.

    :param length: The steps after which an episode is scored as it stands.
    :param window_count: The windows of this length that each sub-env has filled, on average.
    :param probe_length: The steps from a reset at which the next probe ends.
    :param steps_since_probe: The steps in filled windows since the last probe, in all sub-envs.
    """

    length: int = SCHEDULE.initial_length
    window_count: float = 0.0
    probe_length: int = 2 * SCHEDULE.initial_length
    steps_since_probe: int = 0

    def record_full_windows(self, count: int, n_envs: int) -> None:
        self.window_count += count / n_envs
        self.steps_since_probe += count * self.length
        doubling_count = SCHEDULE.windows_per_doubling * self.length / SCHEDULE.initial_length
        if self.window_count >= doubling_count:
            self.grow_past(self.length)

    def grow_past(self, episode_length: int) -> None:
        """Make room for episodes of twice ``episode_length`` steps."""
        self.length, self.window_count = min(2 * episode_length, MAX_WINDOW), 0.0
        self.probe_length = max(self.probe_length, 2 * self.length)

    def is_probe_due(self, n_envs: int) -> bool:
        ratio = max(SCHEDULE.probe_cost_ratio, n_envs / SCHEDULE.probe_cost_ratio)
        is_affordable = self.steps_since_probe >= ratio * self.probe_length
        return is_affordable and self.probe_length <= MAX_WINDOW

    def record_probe(self) -> None:
        """Note that a probe has reached ``probe_length`` steps without an episode's end."""
        self.probe_length, self.steps_since_probe = 2 * self.probe_length, 0
