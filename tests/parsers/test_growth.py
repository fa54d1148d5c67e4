"""No pattern's work, and no reader's, may outgrow its text. Work is counted, never timed."""

import gzip
import re
import runpy
import zlib
from types import SimpleNamespace

import pytest

from fleetdiff.engine.shapes import outlines
from fleetdiff.facts.extract import node_facts
from fleetdiff.facts.split import split
from fleetdiff.model.snapshot import gunzip
from fleetdiff.parsers import firewall
from fleetdiff.parsers.userdata import user_data_facts
from fleetdiff_collector import userdata
from tests.support.backtracking import growth
from tests.support.fleets import fleet, put
from tests.support.patterns import our_modules, uses

# The modules with a pattern that is known only at run time, and why it does no harm.
BUILT_AT_RUN_TIME = {
    "fleetdiff.config.tables": "it checks the syntax of the user's own rule",
    "fleetdiff.engine.hazards.rules": "the user's own rule, on a text that is cut short",
    "fleetdiff.engine.shapes": "escaped pieces in atomic groups",
    "fleetdiff.engine.spellings": "a few letters and digits",
    "fleetdiff.model.globs": "fnmatch writes atomic groups",
}


@pytest.mark.slow
def test_every_pattern_of_ours_takes_linear_work():
    """To mend one: anchor it, make a group atomic, give a repeat an upper count, or let `.` match line ends."""
    found = uses(list(our_modules()))
    assert len(found) > 500
    assert sorted(use.place.partition(":")[0] for use in found if not use.pattern) == sorted(BUILT_AT_RUN_TIME)
    places = {(use.pattern, use.method): use.place for use in found if use.pattern}
    assert [(place, pattern, text) for (pattern, how), place in places.items() if (text := growth(pattern, how))] == []


@pytest.mark.parametrize(
    ("method", "growing", "linear"),
    [
        ("search", r"\{ path=.*? ; argv=(.*?) ; flags", r"\{ path=(?:(?>.*? ; argv=)(.*?) ; flags|.*)"),
        ("search", r"(\w+): \d", r"\b(\w+): \d"),
        ("search", r"\s+$", r"(?<!\s)\s+$"),
        ("search", r"(?m)^\s*a", r"(?m)^ *a"),
        ("match", r"(a+)+b", r"(a++)+b"),
        ("match", r"(?:\w|\d)*!|(?:ab|a|b)*c", r"(?:ab|a|b)*+c"),
        ("fullmatch", r".*a.*", r"(?s).*a.*"),
        ("fullmatch", r"\d+\.?\d*", r"\d+(?:\.\d*)?"),
    ],
)
def test_the_check_tells_a_growing_pattern_from_its_linear_twin(method, growing, linear):
    assert growth(re.compile(growing), method)
    assert growth(re.compile(linear), method) is None


def test_a_new_pattern_is_found_however_it_is_written(tmp_path):
    file = tmp_path / "new.py"
    file.write_text(
        "import re\nONE, TABLE, UNUSED = re.compile('a'), [('b', 1)], {'c': re.compile('c')}\n"
        "def read(text, other):\n    ONE.match(text), re.sub('d', '', text, flags=re.I), re.search(other, text)\n"
        "    return [re.fullmatch(each, text) for each, _ in TABLE]\n"
    )
    found = uses([SimpleNamespace(**runpy.run_path(str(file)))])
    assert {(use.pattern, use.method) for use in found} == {
        (re.compile("a"), "match"),
        (re.compile("b"), "fullmatch"),
        (re.compile("c"), "search"),
        (re.compile("d", re.I), "search"),
        (None, "search"),
    }


def facts_with(*path_and_value):
    snapshots = fleet(1)[:1]
    put(snapshots, *path_and_value)
    return node_facts(split(snapshots[0]))


def test_a_command_without_an_end_is_compared_as_it_is():
    endless = "{ path=a ; argv[]=b " * 2000
    assert facts_with("units", "a.service", {"ExecStart": endless})["units.a.service.ExecStart:program"] == "{"
    followed = {"ExecStart": endless + "\n{ path=/c ; argv[]=/c --d=e ; ignore_errors=no }"}
    assert facts_with("units", "a.service", followed)["units.a.service.ExecStart:flag.d"] == "e"


def test_a_text_is_fitted_to_an_outline_without_trying_every_split():
    usual = "x".join(["<redacted:" + "a" * 6000 + ">"] * 3) + "!"
    other = "x" * (len(usual) - 1) + "?"
    assert outlines([usual, other])[other] == other


def test_gzip_of_many_members_is_not_copied_for_each(monkeypatch):
    given, start = [], zlib.decompressobj

    class Counting:
        def __init__(self, **options):
            self._stream = start(**options)

        def __getattr__(self, name):
            return getattr(self._stream, name)

        def decompress(self, data, limit):
            given.append(len(data))
            return self._stream.decompress(data, limit)

    large = b"".join(b"%d" % (number * number) for number in range(9000))
    data = gzip.compress(large) + b"\0" * 5000 + gzip.compress(b"a") * 5000
    monkeypatch.setattr(zlib, "decompressobj", Counting)
    assert gunzip(data) == large + b"a" * 5000
    assert sum(given) < 5000 * 5000
    with pytest.raises(userdata.UserDataError, match="members"):
        userdata.gunzip(gzip.compress(b"") * 5000, 100)


REPEATED_WORK = {
    "options": "set" + "".join(f" -o a{number}" for number in range(10_000)) + "\na" * 1000,
    "directory": "cd /" + "a/" * 20_000 + "\na | tee" + " b" * 1000,
    "function": "f() { set" + " " * 500_000 + "-e; }" + "\nf" * 1000,
}


@pytest.mark.parametrize("name", REPEATED_WORK)
def test_work_that_each_command_repeats_counts_against_the_budget(name):
    facts = user_data_facts([{"text": f"#!/bin/sh\n{REPEATED_WORK[name]}\n"}]).facts
    assert "script.order" in facts  # it is compared line by line


def test_more_firewall_rules_than_aws_allows_are_not_weighed_against_each_other(monkeypatch):
    monkeypatch.delattr(firewall.Rule, "covers")
    rules = [f"allow in tcp {2 * port}-{2 * port} 10.0.0.0/8" for port in range(3000)]
    for section in ({"security_groups": {"sg-1": rules}}, {"acl": rules}):
        assert sum(key.startswith("vpc.") for key in facts_with("vpc", section)) == 3000
