"""The comments in an exported ``.txt`` file that say which model its names refer to."""

import re
from dataclasses import dataclass, fields

from glassrl.agents.common.text import (
    QUOTED_NAME,
    ProgramError,
    format_unknown_name_error,
    normalize_text,
    quote_name,
    unquote_name,
)

_LINE = re.compile(r"^[^\S\n]*#+[^\S\n]*glassrl[^\S\n]+(\w+)[^\S\n]*:(.*)", re.M | re.I)
_WORD = re.compile(rf"{QUOTED_NAME}|#.*|[^\s,#]+")


@dataclass(frozen=True)
class ProgramHeader:
    """What a program's text assumes of its model. A field that is None assumes nothing.

    :param language: The language's name.
    :param features: The names of one frame's features, in order.
    :param actions: The names of the choices or components of the action, in order.
    :param frames: The number of stacked frames that the program reads.
    """

    language: str | None = None
    features: tuple[str, ...] | None = None
    actions: tuple[str, ...] | None = None
    frames: int | None = None

    @classmethod
    def parse(cls, text: str) -> ProgramHeader:
        """Read the lines ``# glassrl KEY: VALUE``, wherever they are in ``text``."""
        text, keys = normalize_text(text), [field.name for field in fields(cls)]
        values: dict = {}
        for match in _LINE.finditer(text):
            key, line = match[1].lower(), text.count("\n", 0, match.start()) + 1
            if key not in keys:
                raise ProgramError(format_unknown_name_error("header key", key, keys), line, 1)
            if key in values:
                raise ProgramError(f"the header has a second {key!r} line", line, 1)
            words = [word for word in _WORD.findall(match[2]) if not word.startswith("#")]
            names = tuple(unquote_name(w) if re.fullmatch(QUOTED_NAME, w) else w for w in words)
            if key in ("features", "actions"):
                values[key] = names
            elif len(names) == 1 and (key == "language" or re.fullmatch(r"\d{1,9}", names[0])):
                values[key] = names[0] if key == "language" else int(names[0])
            else:
                expected = "one name" if key == "language" else "a whole number"
                raise ProgramError(f"the header's {key!r} must be {expected}", line, 1)
        return cls(**values)

    def format(self) -> str:
        """The comment lines, each with its line end."""
        return "".join(
            f"# glassrl {key}: {_format_value(value)}\n"
            for key, value in vars(self).items()
            if value is not None
        )

    def check_against(self, model_header: ProgramHeader) -> None:
        """Raise ``ProgramError`` if a field has another value in the model's header."""
        for key, value in vars(self).items():
            model_value = getattr(model_header, key)
            if value is None or value == model_value:
                continue
            if key == "frames":
                fix = f"Use an env with {value} stacked frames" if value > 1 else "Don't stack"
            elif "galois" in (value, model_value):
                fix = f"Read it with {'GALOIS' if value == 'galois' else 'InstantScrum'}"
            elif key == "language":
                fix = "Pass the first as language"
            else:
                fix = f"Pass {key[:-1]}_names={list(value)}"
            raise ProgramError(
                f"the program was exported with {key}: {_format_value(value)}, but this model has "
                f"{key}: {_format_value(model_value)}. {fix}, or delete the line "
                f"'# glassrl {key}' to read the text as it stands."
            )


def _format_value(value: object) -> str:
    names = map(str, value if isinstance(value, tuple) else [value])
    return ", ".join(name if re.fullmatch(r"[\w+]+", name) else quote_name(name) for name in names)
