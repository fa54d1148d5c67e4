"""The one reader of fleetdiff.toml."""

import logging
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from fleetdiff.config.files import read_toml
from fleetdiff.config.model import DEFAULT_CONFIG, Config
from fleetdiff.model.errors import InputError, about
from fleetdiff.model.fields import validated
from fleetdiff.model.policy import Policy
from fleetdiff.model.source import sources

log = logging.getLogger(__name__)

DEFAULT_FILE = Path("fleetdiff.toml")
_FOR_THE_SERVICE = ("schedule", "destination", "retention")


def config_file(path: Path | str | None) -> Path | None:
    """The file that was named, or else fleetdiff.toml in the working directory if there is one."""
    if path is not None:
        return Path(path)
    return DEFAULT_FILE if DEFAULT_FILE.is_file() else None


def load_config(path: Path | str | None, wanted: Callable[[str], bool] = bool) -> Config:
    """The tables whose names are `wanted`; by default, all."""
    if path is None:
        return DEFAULT_CONFIG
    return config_from({name: table for name, table in read_toml(path).items() if wanted(name)}, path)


def load_rules(path: Path | str | None) -> Config:
    """For commands on files. What only the service uses may be filled in when it is deployed, and stops no gate."""
    try:
        return load_rules_and_history(path)
    except InputError as error:
        rules = load_config(config_file(path), lambda name: name not in ("history", *_FOR_THE_SERVICE, *sources()))
        log.warning("fleetdiff: %s; the defaults of [history] are used", error)
        return rules


def load_rules_and_history(path: Path | str | None) -> Config:
    """`[history]` holds the patience, which is also that of the changes in files."""
    return load_config(config_file(path), lambda name: name not in (*_FOR_THE_SERVICE, *sources()))


def load_policy(path: Path | str | None) -> Policy:
    """The waivers and rollouts of a file, whatever else it holds."""
    return load_config(path, lambda name: name in ("waiver", "rollout")).policy


def config_from(tables: Mapping[str, Any], path: Path | str = DEFAULT_FILE) -> Config:
    """A table that is named after a source is read by the `Settings` in that source's `settings.py`."""
    with about(path):
        config = validated(Config, {name: table for name, table in tables.items() if name not in sources()})
    for name in sorted(tables.keys() & sources()):
        with about(f"{path}: [{name}]"):
            config._sources += (validated(import_module(f"fleetdiff.sources.{name}.settings").Settings, tables[name]),)
    return config
