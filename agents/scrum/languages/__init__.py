"""The languages in which programs are written."""

from glassrl.agents.common.program import Program
from glassrl.agents.common.text import ProgramError
from glassrl.agents.scrum.languages.base import Language
from glassrl.agents.scrum.languages.bfpp import BFPlusPlus
from glassrl.agents.scrum.languages.formula import Formulas
from glassrl.agents.scrum.languages.rules import Rules

__all__ = ["LANGUAGES", "BFPlusPlus", "Formulas", "Language", "Rules", "parse_program"]

LANGUAGES: dict[str, type[Language]] = {cls.name: cls for cls in (Formulas, Rules, BFPlusPlus)}


def parse_program(language: Language, text: str) -> Program:
    """Parse a user's text. If it is valid in another language only, the error names that one."""
    try:
        return language.parse(text)
    except ProgramError as error:
        for name in LANGUAGES:
            if name != language.name and _is_valid_in(LANGUAGES[name](), language, text):
                raise ProgramError(
                    f"the text is a {name!r} program, but the model's language is "
                    f"{language.name!r}. Pass language={name!r}; the options are "
                    f"{', '.join(LANGUAGES)}. As {language.name!r}: {error}"
                ) from None
        raise


def _is_valid_in(candidate: Language, bound_language: Language, text: str) -> bool:
    try:
        candidate.bind(bound_language.features, bound_language.actions)
        candidate.parse(text)
    except ValueError:
        return False
    return True
