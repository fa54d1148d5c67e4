"""The types of field that documents and the config share, and the one way to say what they refuse."""

import difflib
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from fleetdiff.model.errors import InputError
from fleetdiff.model.times import parse_duration, parse_time

Model = TypeVar("Model", bound=BaseModel)
PRINTABLE = r"^[^\x00-\x1f\x7f]*$"
_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"
WEB_ADDRESS = r"^https?://[!-~]+$"
_PATTERNS_IN_WORDS = {
    _NAME: "use letters, digits, dots, dashes and underscores, and begin with a letter or a digit",
    PRINTABLE: "must be one line, with no tab or other control character",
    WEB_ADDRESS: "must begin with https:// or http://, and have no spaces or accents",
}
_PROBLEMS = {
    "extra_forbidden": "no such setting here",
    "missing": "is required",
    "string_too_short": "must not be empty",
    "tuple_type": "must be a list; a table that may repeat is written in double brackets",
    "model_type": "must be one table, written in single brackets",
}


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def at_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Time = Annotated[datetime, BeforeValidator(parse_time)]
TimeOrEpoch = Annotated[datetime, AfterValidator(parse_time)]  # also takes seconds since 1970
Duration = Annotated[timedelta, BeforeValidator(parse_duration), Field(gt=timedelta(0))]
Text = Annotated[str, BeforeValidator(_as_text)]
Name = Annotated[str, Field(pattern=_NAME, max_length=100)]
Names = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
Word = Annotated[str, Field(min_length=1, max_length=1000)]
Words = Annotated[list[Word], Field(max_length=200), BeforeValidator(_one_or_many)]
Line = Annotated[str, Field(min_length=1, max_length=255, pattern=PRINTABLE)]
Lines = Annotated[list[Line], BeforeValidator(at_commas), Field(max_length=100)]
Prose = Annotated[str, Field(min_length=1, max_length=2000)]


class Request(BaseModel):
    """What users write. A misspelt field is refused, since a gate that skips one would pass the wrong thing."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


def examples(*documents: JsonValue) -> ConfigDict:
    """A request's examples for the OpenAPI document."""
    return ConfigDict(json_schema_extra={"examples": list(documents)})


class Table(Request):
    """A table of fleetdiff.toml."""

    model_config = ConfigDict(frozen=True, validate_by_name=True)


def validated(model: type[Model], fields: Any) -> Model:
    """Refuses in one line that names the field, and quotes no input: it may be a secret."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(first_problem(error, model)) from None


def first_problem(error: ValidationError, model: type[BaseModel]) -> str:
    # A misspelt name explains a missing one, so it leads.
    problem = min(error.errors(include_input=False), key=lambda each: each["type"] != "extra_forbidden")
    why = _PROBLEMS.get(problem["type"]) or in_words(problem)
    if problem["type"] == "extra_forbidden":
        *tables, name = (part for part in problem["loc"] if isinstance(part, str))
        if close := difflib.get_close_matches(name.lower(), _settings_of(model, tables), n=1):
            why += f"; did you mean {close[0]}?"
        elif name in _settings_of(model, []):
            why += "; it belongs above the first table"
    where = "".join(f" #{part + 1}: " if isinstance(part, int) else f".{part}" for part in problem["loc"])
    where = where.replace(": .", ": ").strip(".: ")
    return f"{where}: {why}" if where else why


def in_words(problem: Mapping[str, Any]) -> str:
    if pattern := problem.get("ctx", {}).get("pattern"):
        return _PATTERNS_IN_WORDS.get(pattern, "is not written in the expected form")
    return str(problem["msg"]).removeprefix("Value error, ")


def _settings_of(annotation: Any, tables: list[str]) -> list[str]:
    """The names that may stand in a table, given the tables that lead to it."""
    if not hasattr(annotation, "model_fields"):
        return [name for inner in get_args(annotation) for name in _settings_of(inner, tables)]
    fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    return _settings_of(fields.get(tables[0]), tables[1:]) if tables else list(fields)
