"""Parses collector.conf. It is INI because Python 3.8 reads no TOML."""

from __future__ import annotations

import configparser

SECTIONS = ("collector", "labels", "tags")
LISTS = ("files", "binaries", "skip")


class _Parser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr  # Labels and tags keep their case.


def parse(text: str) -> dict[str, dict[str, str]]:
    """Errors give the line's number but never its text, which may hold a token."""
    parser = _Parser(interpolation=None, delimiters=("=",), inline_comment_prefixes=("#", ";"), default_section="")
    try:
        parser.read_string("\n".join(_unindent(line) for line in text.splitlines()))
    except configparser.MissingSectionHeaderError as error:
        raise ValueError(f"{error.lineno}: a setting before any section; start with [collector]") from None
    except configparser.DuplicateOptionError as error:
        raise ValueError(f"{error.lineno}: {error.option} is set twice") from None
    except configparser.DuplicateSectionError as error:
        raise ValueError(f"{error.lineno}: [{error.section}] appears twice") from None
    except configparser.ParsingError as error:
        raise ValueError(f"{error.errors[0][0]}: expected KEY = VALUE") from None
    for name in parser.sections():
        if name.strip().lower() not in SECTIONS:
            raise ValueError(f" unknown section [{name}]; the sections are {', '.join(SECTIONS)}")
        for key, value in parser[name].items():
            if "\n" in value.strip() and key.lower() not in LISTS:
                raise ValueError(f" {key} runs over several lines; the line after it needs an =")
    return {
        name.strip().lower(): {key: _unquote(value.strip()) for key, value in parser[name].items()}
        for name in parser.sections()
    }


def _unindent(line: str) -> str:
    # configparser would silently join an indented setting to the one above it.
    stripped = line.strip()
    return stripped if stripped.startswith("[") or ("=" in line and not stripped.startswith("/")) else line


def _unquote(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
