"""Upgrades the saved state of GALOIS's search from format 1."""

from typing import Any

from glassrl.agents.galois.selection.scoring import STALLED_RETURN


def upgrade_format_1(state: dict[str, Any]) -> dict[str, Any]:
    step_surplus, proposal_step, next_simplification = state["counts"]
    return {
        "learner": state["learner"] and _upgrade_learner(state["learner"]),
        "selector": _upgrade_selector(state["arena"]),
        "queue": {
            "challengers": [(text, None) for text in state["challengers"]],
            "proposal_step": proposal_step,
            "next_simplification": next_simplification if state["arena"]["counts"][1] else None,
        },
        "threshold_samples": state["survey"],
        "step_surplus": step_surplus,
        "evaluator": {"timeout_extension": 0, "max_episode_length": 0, "playout_step_count": 0},
        "rng": state["rng"],
    }


def _upgrade_learner(state: dict[str, Any]) -> dict[str, Any]:
    critic = state["critic"]
    rewards = zip(("max_reward", "mean_reward", "step_count"), critic["rewards"], strict=True)
    counts = zip(("episode_count", "update_count", "batch_steps"), state["counts"], strict=True)
    return {
        **{key: state[key] for key in ("thresholds", "given", "holes")},
        **dict(counts),
        "critic": {"table": critic["table"], **dict(rewards)},
        "masked_action": None,
    }


def _upgrade_selector(state: dict[str, Any]) -> dict[str, Any]:
    step_count, promotion_step, test_count, best_step_count = state["counts"]
    outcomes, no_masks = state["runs"]["outcomes"], {"action_masks": None}
    history = [(STALLED_RETURN if value is None else value, index) for value, index in outcomes]
    # Format 1 scored a stalled episode as the lowest return seen.
    has_stalled = any(value is None for value, _ in outcomes)
    trial = state["trial"]
    comparison = trial and {
        "program": trial[0],
        "author": None,
        "trajectories": trial[1] | no_masks,
    }
    return {
        "best_program": state["champion"],
        "author": None,
        "tracker": {
            "score": [0, 0.0, 0.0] if has_stalled else state["score"],
            "history": history,
            "test_count": 0,
            "is_suspicious": False,
            "validation_count": None,
        },
        "test": {"squared_residuals": 0.0, "count": 0.0},
        "trajectories": state["runs"] | no_masks,
        "counterexamples": state["pitfalls"] | no_masks,
        "comparison": comparison,
        "return_range": state["range"],
        "best_returns": state["score"],
        "step_count": step_count,
        "promotion_step": promotion_step,
        "test_count": test_count,
        "best_step_count": best_step_count,
        "episodes_since_best": 0,
        "retry_steps": state["beaten"],
    }
