"""Runs a model's program through the collector, with no learning."""

from glassrl.agents.common.search import Search


class FixedProgramSearch(Search):
    """Runs one stateless program, and keeps the episodes and the times of notifications."""

    best_program = score = None

    def __init__(self, program):
        self.best_program, self.episodes, self.notification_counts = program, [], []

    def act(self, features):
        return self.best_program.act(features, None)

    def finish_episode(self, env_index, episode):
        self.episodes.append(episode)

    def notify_env_replaced(self):
        self.notification_counts.append(len(self.episodes))

    def set_program(self, program):
        self.best_program = program

    def begin_episode(self, env_index):
        """The program is the same in every episode."""

    def get_state(self):
        return {}

    def set_state(self, state):
        """There is no state."""


def collect_episodes(model, step_count, callback=None):
    """Replace the search of ``model``, take ``step_count`` steps, and return the new search."""
    model.search = search = FixedProgramSearch(model.program)
    model.learn(step_count, callback, log_interval=None)
    return search
