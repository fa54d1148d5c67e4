"""Reading the files that users write, however their editor saved them."""

import codecs
import json
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from fleetdiff.model.errors import InputError

MAX_TEXT_BYTES = 4 * 1024 * 1024


def encoding_of(start: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, by a byte order mark or by where the first characters have their NULs."""
    return json.detect_encoding(start[:4])


def decode(data: bytes) -> str:
    """Text with plain line ends and no byte order mark."""
    return as_saved(data).lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def as_saved(data: bytes) -> str:
    """Text with its own line ends. What is not Unicode is taken for Windows-1252."""
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")


def read_text(path: Path | str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path}: larger than {MAX_TEXT_BYTES:,} bytes")
    return decode(data)


def read_toml(path: Path | str) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_lookalike(text, error)}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None


def _lookalike(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Text copied from a web page brings characters that pass for spaces and quotes."""
    if not (place := re.search(r"line (\d+), column (\d+)", str(error))):
        return ""
    line, column = map(int, place.groups())
    character = text.split("\n")[line - 1][column - 1 : column]
    if character.isascii():
        return ""
    return f"; there is a {unicodedata.name(character, 'stray character').lower()} there (U+{ord(character):04X})"
