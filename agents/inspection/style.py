"""The appearance that all plots share."""

import io
from typing import Any

from matplotlib.figure import Figure

DOTS_PER_INCH = 110
# Without `parse_math`, a dollar sign in a user's label would be read as TeX.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
#: The palette of Okabe and Ito, whose colors stay distinct with each kind of color blindness.
BLUE, ORANGE, GREEN, YELLOW, PURPLE = "#0072B2", "#E69F00", "#009E73", "#F0E442", "#CC79A7"
PALETTE = (BLUE, ORANGE, GREEN, YELLOW, PURPLE, "#000000", "#D55E00", "#56B4E9")


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_png_(self) -> bytes:
        return encode_png(self)


def encode_png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
    return image.getvalue()


def shorten_label(label: str, max_length: int = 70) -> str:
    return label if len(label) <= max_length else label[: max_length - 1] + "…"
