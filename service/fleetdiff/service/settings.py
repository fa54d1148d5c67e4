"""The service's settings, each read from an environment variable named FLEETDIFF_ and the field's name."""

from dataclasses import fields
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from fleetdiff.model.errors import InputError
from fleetdiff.service.keyring import Keyring
from fleetdiff.store.limits import Limits

Seconds = Annotated[float, Field(gt=0, le=86400)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FLEETDIFF_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str = Field("sqlite:///fleetdiff.db", repr=False)
    database_answer_seconds: Seconds = Limits.answer
    database_lock_seconds: Seconds = Limits.lock
    database_idle_seconds: Seconds = Limits.idle
    database_statement_seconds: Seconds = Limits.statement
    database_lease_seconds: Seconds = Limits.lease
    encryption_keys: Annotated[list[SecretStr], NoDecode] = Field(default_factory=list)
    config: Path | None = None
    public_url: str | None = None
    demo: bool = False
    jobs: bool = True
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"
    shutdown_seconds: int = Field(25, ge=0)

    requests_per_second: float = Field(2000, ge=0)
    node_requests_per_second: float = Field(10, ge=0)

    session_hours: float = Field(12, gt=0, le=24 * 366)
    reenroll: Literal["replace", "refuse"] = "replace"

    trusted_proxies: Annotated[list[IPv4Network | IPv6Network], NoDecode] = Field(default_factory=list)
    proxy_user_header: str | None = None
    proxy_secret: SecretStr | None = None
    proxy_scope: Literal["read", "deploy", "admin"] = "read"
    proxy_admins: Annotated[list[str], NoDecode] = Field(default_factory=list)

    @property
    def database_limits(self) -> Limits:
        return Limits(**{limit.name: getattr(self, f"database_{limit.name}_seconds") for limit in fields(Limits)})

    @field_validator("log_level", "log_format", "reenroll", "proxy_scope", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("proxy_admins", "encryption_keys", mode="before")
    @classmethod
    def _words(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("encryption_keys")
    @classmethod
    def _keys(cls, value: list[SecretStr]) -> list[SecretStr]:
        Keyring(value)
        return value

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _networks(cls, value: object) -> object:
        if isinstance(value, str):
            return [ip_network(word, strict=False) for word in value.replace(",", " ").split()]
        return value

    @field_validator("public_url")
    @classmethod
    def _address(cls, value: str | None) -> str | None:
        if value is None:
            return None
        parts = urlsplit(value.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("give a whole address, such as https://fleetdiff.example.com")
        return parts.geturl().rstrip("/")

    @model_validator(mode="after")
    def _proxy_is_identified(self) -> Self:
        if self.proxy_user_header and not (self.trusted_proxies or self.proxy_secret):
            raise ValueError(
                "FLEETDIFF_PROXY_USER_HEADER needs FLEETDIFF_TRUSTED_PROXIES or FLEETDIFF_PROXY_SECRET, "
                "or anyone could send that header"
            )
        return self


def load_settings() -> Settings:
    """The settings in the environment, or an error of one line that names the variable."""
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        where = f"FLEETDIFF_{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise InputError(where + first["msg"].removeprefix("Value error, ")) from None
