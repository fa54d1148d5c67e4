import pytest

from tests.support.surface import kept, surface


@pytest.fixture(scope="module")
def today():
    return surface()


def test_nothing_that_was_released_has_disappeared(today):
    assert "GET /api/v1/report 200.findings[].facts[].values[].count" in kept()
    assert sorted(kept() - today) == []


def test_everything_new_is_on_the_list(today):
    assert sorted(today - kept()) == [], "run `.venv/bin/python -m tests.support.surface`"
