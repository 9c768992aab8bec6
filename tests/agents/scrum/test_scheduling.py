import pytest

from glassrl.agents.scrum.scheduling import ProgressScheduler, RoundRobinScheduler


def compute_step_fractions(scheduler, turn_count, progressing_index=None):
    """A turn of developer 0 takes 100 steps, and one of developer 1 takes 200."""
    for _ in range(turn_count):
        index = scheduler.get_queue()[0]
        scheduler.record_turn(index, [])
        scheduler.count_steps(index, 100 * (1 + index))
        if index == progressing_index:
            scheduler.record_progress(index)
    return scheduler.steps / scheduler.steps.sum()


def test_steps_go_to_the_developer_that_makes_progress():
    assert compute_step_fractions(ProgressScheduler([1, 1], [3_000] * 2), 2_000, 1)[1] > 0.9
    fractions = compute_step_fractions(ProgressScheduler([1, 1], [3_000] * 2), 2_000)
    assert fractions[1] == pytest.approx(0.5, abs=0.02)


def test_steps_are_proportional_to_priority_before_the_timeout():
    fractions = compute_step_fractions(ProgressScheduler([3, 1], [10**12] * 2), 700)
    assert fractions == pytest.approx([0.75, 0.25], abs=0.005)


def test_the_weight_is_a_quarter_after_the_timeout_plus_the_productive_steps():
    scheduler = ProgressScheduler([2.0], [100])
    scheduler.count_steps(0, 100)
    assert scheduler.compute_weight(0) == 0.5
    scheduler.record_progress(0)
    assert scheduler.compute_weight(0) == 2
    scheduler.count_steps(0, 200)
    restored = ProgressScheduler([2.0], [100])
    restored.set_state(scheduler.get_state())
    assert restored.compute_weight(0) == 0.5


@pytest.mark.parametrize("scheduler_class", [ProgressScheduler, RoundRobinScheduler])
def test_a_developer_that_skips_turns_accumulates_no_credit(scheduler_class):
    scheduler = scheduler_class([1, 1], [10**12] * 2)
    for _ in range(100):
        scheduler.record_turn(1, skipped=[0])
        scheduler.count_steps(1, 200)
    compute_step_fractions(scheduler, 4)
    assert scheduler.steps[1] > 100 * 200


def test_round_robin_gives_equal_turns_whatever_the_priority_and_progress():
    fractions = compute_step_fractions(RoundRobinScheduler([9, 1], [3_000] * 2), 100, 0)
    assert fractions == pytest.approx([1 / 3, 2 / 3])
