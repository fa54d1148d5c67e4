"""Reads knowledge.toml."""

import re
import tomllib
from importlib.resources import files

_TABLES = tomllib.loads(files("fleetdiff.sections").joinpath("knowledge.toml").read_text("utf-8"))


def known(table: str, name: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(_TABLES[table][name]), flags | re.DOTALL)


def known_by_name(table: str) -> dict[str, re.Pattern[str]]:
    return {name: known(table, name) for name in _TABLES[table]}


def known_order(name: str) -> list[re.Pattern[str]]:
    return [re.compile(line, re.DOTALL) for line in _TABLES["order"][name]]
