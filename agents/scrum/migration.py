"""Converts the saved state of Instant Scrum's search from earlier format versions."""

import math
from typing import Any

from glassrl.agents.common.persistence.migration import Migrations


def _migrate_search_from_1(state: dict[str, Any]) -> dict[str, Any]:
    generator, *developer_generators = state["generators"]
    burn_in, turns = state["burn_in"], state["turns"]
    return {
        "language": state["language"],
        "burn_in": {
            "done": burn_in["done"],
            "is_calibrated": burn_in["done"],
            "samples": burn_in["samples"],
            "returns": burn_in["scores"][0],
            "extrapolated": burn_in["scores"][1],
        },
        "duplicates": state["lookalikes"],
        "selection": _migrate_selection_from_1(state["selection"]),
        "team": {
            "developers": [
                _migrate_developer_from_1(state[f"developer{index}"])
                for index in range(len(developer_generators))
            ],
            "generators": developer_generators,
            "scheduler": {
                "steps": turns["steps"],
                "steps_at_progress": turns["progress"],
                "virtual_times": turns["served"],
            },
        },
        "generator": generator,
        "sprint_count": state["sprints"],
        "initial_programs": state["untested"],
        "carried_over": [],
    }


def _migrate_developer_from_1(state: Any) -> Any:
    """Convert the gradient developer's state. The others' is the same in both versions."""
    if not isinstance(state, dict) or state.keys() != {"learner", "attempt", "counts"}:
        return state
    if learner := state["learner"]:
        critic = {key.lstrip("_"): value for key, value in learner["critic"].items()}
        arrays = {key.lstrip("_"): value for key, value in learner["arrays"].items()}
        learner = {"offsets": 0.0, **arrays, "critic": critic, "factor_scales": None}
    counts = zip(
        ("parent", "fresh_starts", "testing_credit", "record"), state["counts"], strict=True
    )
    return {"learner": learner, "attempt": state["attempt"], **dict(counts)}


def _migrate_selection_from_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no single returns, so that the histories and the baseline start empty."""
    stagnant_count, retest_steps, best_steps = state.get("counts", (0, 0, 0))
    scores = {number: later_returns for number, _, _, later_returns in state["contenders"]}
    tracker = {"history": [], "test_count": 0, "is_suspicious": False, "validation_count": None}
    return {
        "codebase": state["codebase"],
        "candidates": [
            {
                "number": number,
                "developer_index": developer_index,
                "statistics": [returns, [returns[0], 0.0, 0.0], 0.0],
                "history": [],
            }
            for number, developer_index, returns, _ in state["contenders"]
        ],
        "best": state["champion"],
        "is_best_given": False,
        "best_by_size": state["best_of_size"],
        "score_tracker": tracker | {"score": scores[state["champion"]]},
        "trend_tracker": tracker | {"score": [0, 0.0, 0.0]},
        "random_return": state["baseline"] or 0.0,
        "slope": 0.0,
        "worst_return": math.inf if state["worst"] is None else state["worst"],
        "steps": state["steps"][0],
        "episode_length": state["steps"][1],
        "pool": state.get("pool", []),
        "constants": [],
        "test": {"squared_residuals": 0.0, "count": 0.0},
        "baseline": {"rows": [], "steps_since_fit": 0, "episodes_since_fit": 0, "model": None},
        "offsets": [[0, 0.0, 0.0]],
        "stagnant_count": stagnant_count,
        "challenger_count": 0,
        "retest_steps": retest_steps,
        "best_steps": best_steps,
    }


MIGRATIONS: Migrations = {1: _migrate_search_from_1}
