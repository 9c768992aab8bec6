"""The verdict on a claim."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class VerificationResult:
    """It is true only if the claim is proved.

    :param message: What was proved, the counterexample's values, or why there is no verdict.
    :param counterexample: An observation on which ``predict`` violates the claim.
    :param action_masks: The mask to pass with ``counterexample``, if the violation needs one.
    """

    status: Literal["proved", "refuted", "unknown"]
    message: str
    counterexample: Any = None
    action_masks: np.ndarray | None = None

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        return f"{self.status}: {self.message}"
