"""Rule lists as Prolog-like text, and back."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from glassrl.agents.common.rules.rule import Literal, Rule, RuleList
from glassrl.agents.common.text import (
    ProgramError,
    StoredText,
    format_number,
    format_unknown_name_error,
    normalize_text,
    quote_name,
    unquote_name,
)
from glassrl.wrappers.renamed_features import get_current_name

MAX_RULES = 1_000
_KEYWORDS = ("not", "frozen")
_VARIABLE = "X"
_EXPECTED = {
    "NAME": "a name",
    "NUMBER": "a number",
    "COMPARISON": "a comparison",
    "COMMA": "','",
    "DOT": "'.'",
    "_IF": "':-'",
    "RPAR": "')'",
}


class Notation:
    """The names in which one environment's rules are written.

    :param features: A name for each feature that a body may test.
    :param heads: For each list of rules, by its label, a name for each head.
    :param atoms: The features that are truth values, written ``wall`` or ``not wall``.
    :param about_x: The features and heads that refer to the object X, written ``locked(X)``.
    :param labelled: Whether to print the label of a list that has rules. Labels may always be left
        out where each head belongs to one list.
    :param implied_x: Features that refer to X too, and are printed without it.
    """

    def __init__(
        self,
        features: Sequence[str],
        heads: Mapping[str, Sequence[str]],
        atoms: Collection[str] = (),
        about_x: Collection[str] = (),
        labelled: bool = True,
        implied_x: Collection[str] = (),
    ) -> None:
        self.features, self.heads, self.labelled = features, heads, labelled
        self._atoms, self._about_x = frozenset(atoms), frozenset(about_x)
        self._may_take_x = self._about_x.union(implied_x)
        self._feature_indices = {name: index for index, name in enumerate(features)}

    def format(self, lists: Mapping[str, RuleList]) -> str:
        """The text of a program: a rule a line."""
        indent = max(len(quote_name(label, _KEYWORDS)) for label in self.heads) + 3
        lines = []
        for label, rules in lists.items():
            texts = [self.format_rule(label, rule) for rule in rules]
            if self.labelled or not texts:
                margins = [f"{quote_name(label, _KEYWORDS)}:", *[""] * len(texts)]
                pairs = zip(margins, texts or [""], strict=False)
                texts = [f"{margin:{indent}}{text}".rstrip() for margin, text in pairs]
            lines += texts
        return "\n".join(lines)

    def format_rule(self, label: str, rule: Rule) -> str:
        head = ("frozen " if rule.frozen else "") + self._format_name(self.heads[label][rule.head])
        body = ", ".join(map(self.format_literal, rule.body))
        return f"{head} :- {body}." if body else f"{head}."

    def format_literal(self, literal: Literal) -> str:
        name = self.features[literal.feature]
        if name in self._atoms and literal.value == 0 and literal.comparison in ("==", "!="):
            return ("not " if literal.comparison == "==" else "") + self._format_name(name)
        return f"{self._format_name(name)} {literal.comparison} {format_number(literal.value)}"

    def parse(self, text: str) -> dict[str, RuleList]:
        """A list for every label, or a ``ProgramError`` that points at the mistake."""
        lists: dict[str, list[Rule]] = {label: [] for label in self.heads}
        label = None
        if not (nodes := _parse_syntax_tree(normalize_text(text)).children):
            raise ProgramError("the text has no rules", 1, 1)
        for node in nodes:
            if node.data == "label":
                label = _parse_known_name("label", node.children[0], self.heads)
                continue
            frozen, head, *body = node.children
            name = head.children[0]
            owner = label or self._find_label(name)
            index = self.heads[owner].index(_parse_known_name("head", name, self.heads[owner]))
            self._check_argument(head, True)
            lists[owner].append(Rule(index, tuple(map(self._parse_literal, body)), bool(frozen)))
            if len(lists[owner]) > MAX_RULES and not isinstance(text, StoredText):
                raise _create_error(f"a list may have at most {MAX_RULES:,} rules", name)
        return {label: RuleList(rules) for label, rules in lists.items()}

    def _format_name(self, name: str) -> str:
        return quote_name(name, _KEYWORDS) + (f"({_VARIABLE})" if name in self._about_x else "")

    def _find_label(self, head: Token) -> str:
        name = _parse_known_name(
            "head", head, [name for names in self.heads.values() for name in names]
        )
        owners = [label for label, names in self.heads.items() if name in names]
        if len(owners) > 1:
            labels = " or ".join(f"'{label}:'" for label in owners)
            raise _create_error(f"put {labels} before this rule", head)
        return owners[0]

    def _parse_literal(self, node: Any) -> Literal:
        negation, atom, comparison, digits = node.children
        name = get_current_name(unquote_name(str(atom.children[0])), self.features)
        if name not in self._feature_indices:
            kind = "atom" if self._atoms else "feature"
            raise _create_error(
                format_unknown_name_error(kind, name, self.features), atom.children[0]
            )
        self._check_argument(atom, name in self._may_take_x)
        literal = Literal(self._feature_indices[name])
        if comparison is not None:
            value = float("".join(digits.split()))
            if not math.isfinite(value):
                raise _create_error("this number is too large", digits)
            literal = Literal(literal.feature, {"=": "=="}.get(comparison, str(comparison)), value)
        elif name not in self._atoms:
            raise _create_error(
                f"{name!r} is a number: compare it, as in 'x > 0'", atom.children[0]
            )
        return literal.negated() if negation else literal

    @staticmethod
    def _check_argument(atom: Any, allowed: bool) -> None:
        name, argument = atom.children
        if argument is not None and not allowed:
            raise _create_error(f"{unquote_name(str(name))!r} takes no argument", argument)
        if argument not in (None, _VARIABLE):
            raise _create_error(
                format_unknown_name_error("variable", str(argument), [_VARIABLE]), argument
            )


def _parse_known_name(kind: str, token: Token, names: Collection[str]) -> str:
    name = unquote_name(str(token))
    if name not in names:
        raise _create_error(format_unknown_name_error(kind, name, names), token)
    return name


def _create_error(message: str, token: Token) -> ProgramError:
    return ProgramError(message, token.line, token.column)


def _parse_syntax_tree(text: str) -> Any:
    try:
        return _load_parser().parse(text)
    except UnexpectedCharacters as error:
        raise ProgramError(f"unexpected {error.char!r}", error.line, error.column) from None
    except UnexpectedToken as error:
        token, accepted = error.token, error.accepts or error.expected
        expected = " or ".join(words for name, words in _EXPECTED.items() if name in accepted)
        if token.type == "$END":
            message = f"the text ends in the middle of a rule; expected {expected}"
            raise ProgramError(message, token.end_line, token.end_column) from None
        raise _create_error(f"expected {expected}, not {token[:40]!r}", token) from None


@cache
def _load_parser() -> Lark:
    return Lark(Path(__file__).with_name("rules.lark").read_text("utf-8"), parser="lalr")
