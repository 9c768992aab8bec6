import numpy as np
import pytest

from glassrl.agents.scrum.selection.trees import SegmentTree


def test_the_largest_leaves_are_finite_and_ties_go_to_the_lower_index():
    tree = SegmentTree(np.array([1.0, 5.0, -np.inf, 5.0, 3.0]))
    assert (tree.find_largest_leaves(2), tree.find_largest_leaves(9)) == ([1, 3], [1, 3, 4, 0])
    tree.set_leaf(1, 0.0)
    tree.set_leaf(100, 4.0)
    assert tree.find_largest_leaves(9) == [3, 100, 4, 0, 1]


def test_an_empty_tree_has_no_leaf_until_one_is_set():
    tree, rng = SegmentTree(np.zeros(0), log_sum=True), np.random.default_rng(0)
    assert (tree.draw_leaf(rng), tree.find_largest_leaves(1)) == (None, [])
    tree.set_leaf(0, -1e9)
    assert (tree.draw_leaf(rng), tree.find_largest_leaves(1)) == (0, [0])


@pytest.mark.parametrize("offset", [0.0, 1e6, -1e6])
def test_leaves_are_sampled_by_their_softmax(offset):
    leaves = offset + np.array([np.log(1), -np.inf, np.log(2), np.log(5)])
    tree, rng = SegmentTree(leaves, log_sum=True), np.random.default_rng(0)
    tree.set_leaf(4, offset + np.log(2))
    counts = np.bincount([tree.draw_leaf(rng) for _ in range(10_000)])
    assert counts[1] == 0 and counts / 10_000 == pytest.approx([0.1, 0, 0.2, 0.5, 0.2], abs=0.015)


def test_samples_do_not_depend_on_the_capacity():
    samples = []
    for max_index in (3, 500):
        tree, rng = SegmentTree(np.zeros(3), log_sum=True), np.random.default_rng(0)
        tree.set_leaf(max_index, -np.inf)
        samples.append([tree.draw_leaf(rng) for _ in range(50)])
    assert samples[0] == samples[1] and set(samples[0]) == {0, 1, 2}
