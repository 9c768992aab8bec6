"""The pydantic base model and field types of suites, and conversion of errors to UsageError."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Strict, model_validator

from glassrl.benchmarks.errors import UsageError, check_name, check_names

# What to tell the user for each type of pydantic error.
_EXPECTATIONS = {
    "bool_type": "true or false",
    "string_type": "a string",
    "float_type": "a number",
    "int_type": "an integer",
    "dict_type": "a table",
    "model_type": "a table",
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge}",
    "less_than_equal": "at most {le}",
}


def _convert_integral_float(value: Any) -> Any:
    # Budgets are usually written as 1e5, which TOML parses as a float.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _wrap_single_item(value: Any) -> tuple:
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)


class OneOf(pydantic.AfterValidator):
    """Accepts only ``valid_names``, and otherwise suggests the closest."""

    def __init__(self, kind: str, valid_names: tuple[str, ...]) -> None:
        super().__init__(lambda name: check_name(kind, name, valid_names))


Number = Annotated[float, Strict()]
Count = Annotated[int, Strict(), Field(ge=0), BeforeValidator(_convert_integral_float)]
PositiveInt = Annotated[int, Strict(), Field(ge=1), BeforeValidator(_convert_integral_float)]
type OneOrMore[T] = Annotated[tuple[T, ...], BeforeValidator(_wrap_single_item)]


class ConfigModel(BaseModel):
    """A table of a suite. Its validator is built on first use, which keeps imports fast."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate ``values``, or raise a :class:`UsageError` with the path of the first error."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as validation_error:
            error = validation_error.errors()[0]
        context = error.get("ctx", {})
        if error["type"] == "value_error":
            message = str(context["error"])
        elif error["type"] in _EXPECTATIONS:
            expected = _EXPECTATIONS[error["type"]].format(**context)
            message = f"expected {expected}, not {error['input']!r}."
        else:
            message = f"{error['msg'].lower()}."
        raise UsageError(
            ": ".join([*(key for key in error["loc"] if isinstance(key, str)), message])
        )

    def get_explicit_values(self) -> dict[str, Any]:
        """The fields that the input set, without defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            check_names("key", values, keys)
        return values
