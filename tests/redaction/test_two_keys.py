"""Nodes hold the old and the new redaction key side by side."""

import base64
import random

import pytest

from fleetdiff.config.model import Config
from fleetdiff.facts.split import split
from fleetdiff.notify.backtest import backtest
from fleetdiff.service.history.fact_changes import changed_facts
from fleetdiff_collector.redact import Redactor
from tests.support.fleets import alarms, digest, ids, only_alarm
from tests.support.planted import PLANTED, b64
from tests.support.weeks import Week, at, told

OLD, NEW = Redactor(b"o" * 32), Redactor(b"n" * 32)
ENV = "/etc/agent/agent.env"


def same(node):
    return "usual-password"


def zone_of(node):
    return node["labels"]["zone"][-1]


def with_secret(node, secret, redactor, name="DB_PASSWORD"):
    files = {ENV: {"text": f"{name}={secret}\n", "sha256": digest(secret)}}
    return redactor.snapshot(node | {"sections": node["sections"] | {"files": files}})


def nodes(per_zone=6):
    return sorted(Week(per_zone, churn=0).snapshots(0), key=zone_of)


def rotated(keys, secrets):
    """A letter for each node, zone by zone: its key, old or new; and its secret."""
    keys, secrets = (each.replace(" ", "") for each in (keys, secrets))
    each = zip(nodes(len(keys) // 3), keys, secrets, strict=True)
    return [with_secret(node, f"password-{secret}", NEW if key == "n" else OLD) for node, key, secret in each]


@pytest.mark.parametrize(
    ("keys", "secrets"),
    [
        ("nnoooo nnoooo nnoooo", "Yxxxxx xxxxxx xxxxxx"),
        ("nnnnoo nnnnoo nnnnoo", "xxxxxY xxxxxx xxxxxx"),
        ("nnoooo nnoooo nnoooo", "xxxxxY xxxxxx xxxxxx"),
        ("nnnnnn oooooo oooooo", "xxYxxx xxxxxx xxxxxx"),
        ("nnoooo nnoooo nnoooo", "YYYYYY xxxxxx xxxxxx"),
        ("nnnnno nooooo nooooo", "xxxxxx xxxxxx YYYYYY"),
        ("nnnnnn nooooo nooooo", "YYYYYY xxxxxx xxxxxx"),
    ],
)
def test_a_secret_that_differs_under_either_key_is_one_finding_on_its_nodes(keys, secrets):
    snapshots = rotated(keys, secrets)
    odd = [node for node, secret in zip(snapshots, secrets.replace(" ", ""), strict=True) if secret == "Y"]
    found, under_one_key = only_alarm(snapshots), only_alarm(rotated("o" * 18, secrets))
    assert (found.id, found.kind, found.nodes) == (under_one_key.id, under_one_key.kind, ids(odd))


@pytest.mark.parametrize("whose", [same, zone_of, lambda node: node["node"]["id"]], ids=["fleet", "zone", "node"])
def test_no_mix_of_keys_is_an_alarm_wherever_the_secret_stands(whose):
    def snapshot(node, redactor):
        secret = f"pw-{digest(whose(node))[:12]}"
        encoded = base64.b64encode(f"[registry]\npassword = {secret}\n".encode()).decode()
        script = f"#!/bin/bash\nexport JOIN_TOKEN={secret}\ndocker login -u ci -p {secret} registry.example\n"
        script += f"echo {encoded} | base64 -d > /etc/registry.conf\n"
        files = {
            "/etc/agent/token": {"text": f"{secret}\n", "sha256": digest(secret)},
            "/etc/agent/agent.key": {"sha256": digest(secret)},
            "/etc/agent/notes": {"text": f"connect to https://agent:{secret}@db.example now\n"},
            ENV: {"text": f"DB_PASSWORD={secret}\n", "sha256": digest(secret)},
        }
        bootstrap = {"status": "ok", "user_data": [{"content_type": "text/x-shellscript", "text": script}]}
        return redactor.snapshot(node | {"sections": node["sections"] | {"files": files, "bootstrap": bootstrap}})

    fleet, chance = nodes(), random.Random(0)
    for order in (fleet, chance.sample(fleet, len(fleet))):
        for done in (0, 1, 2, 3, 6, 7, 9, 12, 16, 17):
            found = alarms([snapshot(node, NEW if node in order[:done] else OLD) for node in fleet])
            assert [each.title for each in found] == [], done


def test_no_planted_secret_is_an_alarm_where_one_zone_has_another_key():
    kinds = {"shell": ("#!/bin/bash\n", "text/x-shellscript"), "yaml": ("", "text/cloud-config")}
    fleet, alarming = nodes(1), []
    for planted in PLANTED:
        first_line, kind = kinds.get(planted.syntax, ("", "text/plain"))
        bootstrap = {"status": "ok", "user_data": [{"content_type": kind, "text": first_line + planted.text}]}
        snapshots = [node | {"sections": {"bootstrap": bootstrap}} for node in fleet]
        if alarms([(NEW if zone_of(node) == "a" else OLD).snapshot(node) for node in snapshots]):
            alarming.append(planted.name)
    assert alarming == []


@pytest.mark.parametrize(("host", "is_alarm"), [("db", False), ("other", True)])
def test_a_secret_inside_base64_is_unknown_and_the_text_around_it_is_not(host, is_alarm):
    def snapshot(node):
        name, redactor = (host, NEW) if zone_of(node) == "a" else ("db", OLD)
        return with_secret(node, b64(f"host = {name}\npassword = hunter22\n"), redactor, "SETTINGS")

    assert bool(alarms(list(map(snapshot, nodes(2))))) == is_alarm


def test_the_text_around_a_secret_is_compared_across_keys():
    def snapshot(node):
        host, redactor = ("other", NEW) if zone_of(node) == "a" else ("db", OLD)
        return with_secret(node, f"https://agent:hunter22@{host}.example", redactor, "URL")

    assert only_alarm(list(map(snapshot, nodes()))).groups == ["shop-a/eu-west-1a"]


def messages(secret_of, rotates_at):
    def snapshot(now, node):
        return split(with_secret(node, secret_of(node, now), NEW if now >= rotates_at(node) else OLD))

    history = [snapshot(now, node) for now, fleet in Week(churn=0).half_hours(1) for node in fleet]
    return backtest(history, Config(), Config().policy)


ROTATIONS = {
    "at once": lambda node: at(0, 4),
    "node by node": lambda node: at(0, 4 + int(node["node"]["id"][2:], 16) / 2),
    "zone by zone": lambda node: at(0, 4 + 4 * "abc".index(zone_of(node))),
}


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_an_open_finding_is_neither_told_again_nor_resolved(rotation):
    result = messages(lambda node, now: "another-password" if zone_of(node) == "a" else same(node), ROTATIONS[rotation])
    assert [(each.at < at(0, 4), len(each.new), each.resolved) for each in result.messages] == [(True, 1, [])]


def test_a_secret_that_changes_again_after_a_rotation_is_news_and_its_repair_too():
    def secret(node, now):
        return f"password-{now >= at(0, 8)}" if zone_of(node) == "a" and now < at(0, 16) else same(node)

    result = messages(secret, ROTATIONS["at once"])
    assert [at(0, 8) <= time <= at(0, 10) for time, _ in told(result)] == [False, True]
    assert [each.at > at(0, 16) for each in result.messages if each.resolved] == [True]


@pytest.mark.parametrize(
    ("keys", "secrets", "reason"),
    [
        ("nn nn nn", "xx xx xx", "redaction_key"),
        ("no no no", "xx xx xx", "redaction_key"),
        ("no no no", "xx xx xY", None),
    ],
)
def test_history_sets_aside_a_new_hash_but_not_a_new_secret(keys, secrets, reason):
    before, after = (list(map(split, each)) for each in (rotated("o" * 6, "x" * 6), rotated(keys, secrets)))
    changes = {each.key: each.reason for each in changed_facts({"all": (before, after)}, Config())}
    assert changes[f"files.{ENV}:DB_PASSWORD"] == reason
    assert reason is None or None not in changes.values()


@pytest.mark.parametrize(("host", "is_routine"), [("db", True), ("other", False)])
def test_history_reads_a_line_with_a_secret_across_keys(host, is_routine):
    def fleet(redactor, host):
        files = {"/etc/agent/notes": {"text": f"connect to https://agent:hunter22@{host}.example now\n"}}
        return [split(redactor.snapshot(node | {"sections": {"files": files}})) for node in nodes(1)]

    changes = changed_facts({"all": (fleet(OLD, "db"), fleet(NEW, host))}, Config())
    assert {each.reason for each in changes} == {"redaction_key" if is_routine else None}
