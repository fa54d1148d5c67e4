import re
from pathlib import Path

import pytest

from fleetdiff.model.errors import InputError
from fleetdiff.service.settings import Settings, load_settings


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("FLEETDIFF_LOG_LEVEL", "loud", "'debug', 'info'"),
        ("FLEETDIFF_PUBLIC_URL", "fleetdiff.example.com", "a whole address"),
        ("FLEETDIFF_TRUSTED_PROXIES", "10.0.0.0/8, proxy", "'proxy' does not appear"),
        ("FLEETDIFF_REQUESTS_PER_SECOND", "many", "valid number"),
        ("FLEETDIFF_PROXY_USER_HEADER", "X-User", "anyone could send that header"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=f"^{name}.*{cause}"):
        load_settings()


def test_settings_are_read_as_people_write_them(monkeypatch):
    monkeypatch.setenv("FLEETDIFF_LOG_LEVEL", "DEBUG")
    monkeypatch.setenv("FLEETDIFF_CONFIG", "")
    monkeypatch.setenv("FLEETDIFF_PUBLIC_URL", "https://fleetdiff.example.com/")
    monkeypatch.setenv("FLEETDIFF_TRUSTED_PROXIES", "10.1.2.3/8, ::1")
    monkeypatch.setenv("FLEETDIFF_DATABASE_URL", "postgresql://fleetdiff:hunter2@db/fleetdiff")

    settings = load_settings()

    assert (settings.log_level, settings.config, settings.public_url) == (
        "debug",
        None,
        "https://fleetdiff.example.com",
    )
    assert [str(network) for network in settings.trusted_proxies] == ["10.0.0.0/8", "::1/128"]
    assert "hunter2" not in repr(settings)


def test_every_setting_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/reference/service.md").read_text()
    documented = set(re.findall(r"^\| `FLEETDIFF_(\w+)`", manual, re.MULTILINE))
    assert {name.upper() for name in Settings.model_fields} <= documented
