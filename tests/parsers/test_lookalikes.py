"""User data that differs from node to node in a word is parsed once, and has the facts that parsing it would give."""

from random import Random
from uuid import UUID

import pytest

from fleetdiff.parsers.lookalikes import facts_by_likeness
from fleetdiff.parsers.userdata import user_data_facts

COPIED = [
    'TAG="@"\nregister --tag "$TAG"',
    "export TAG=@\ncat >/etc/tag.env <<EOF\nTAG=$TAG\nJSON={a}\nEOF",
    "bootstrap.sh --kubelet-extra-args '--node-labels=asset=@,pool=gpu'",
    "hostnamectl set-hostname worker-@",
]
MEANT = [
    "echo on >/etc/@.conf",
    "systemctl enable agent-@",
    "mkdir /data/@ /data/5555 /data/m",
    "curl -O https://example.com/tool@",
    'T=@\necho "${T^^} ${T#1} ${T/a/b}"',
    "echo @ | base64 -d >/etc/key",
    "echo @ >>/etc/list",
    "tag @\ntag 4711",
    "NO_PROXY=host-4711,host-@",
    "chmod @ /etc/x",
    "timeout @ curl https://example.com/x",
    "for i in @ 12; do touch /run/$i; done",
    "@ --flag",
]
DOCUMENTS = ["#cloud-config\nhostname: web-@\nfqdn: @\n", '[settings.kubernetes]\nnode-name = "@"\nmax-pods = @\n']


def facts_of(text):
    return user_data_facts([{"text": text}]).facts


def hexadecimal(count):
    random = Random(1)
    return [f"{random.getrandbits(44):011x}a" for _ in range(count)]


@pytest.mark.parametrize("text", [*(f"#!/bin/bash\n{line}\n" for line in COPIED + MEANT), *DOCUMENTS])
def test_the_facts_are_those_that_parsing_gives(text):
    words = [*hexadecimal(6), "17", "9000", "4711", "755", "644", "0755", "0042", "30s", "0", "1", "s3", "a1", "zz9"]
    words += ["12e456789012", "123456789012", 'a"1', "a 1", "a\nreboot", "$(id)1", "", "quickfox", "localhost"]
    words += [str(UUID(int=Random(seed).getrandbits(128))) for seed in range(3)]
    for seed in range(3):
        Random(seed).shuffle(words)
        for own in (text.replace("@", word) for word in words):
            assert facts_by_likeness(own, facts_of, seed) == facts_of(own), own


@pytest.mark.parametrize(
    "words",
    [hexadecimal(200), range(1000, 1200), [UUID(int=7**45 + 3**79 + each**16) for each in range(200)]],
    ids=["ids", "numbers", "uuids"],
)
@pytest.mark.parametrize("line", COPIED)
def test_a_word_that_is_only_copied_costs_no_parse(line, words):
    parsed = []
    for word in words:
        text = f"#!/bin/bash\n{line}\n".replace("@", str(word))
        facts_by_likeness(text, lambda text: parsed.append(text) or facts_of(text), (line, words[0]))
    assert len(parsed) == 3


def test_a_word_with_a_meaning_does_not_spoil_the_others():
    parsed = []
    for index, word in enumerate(hexadecimal(200)):
        text = f"#!/bin/bash\nTAG={word}\nsystemctl enable agent-v{index % 2}0\n"
        facts = facts_by_likeness(text, lambda text: parsed.append(text) or facts_of(text), "two agents")
        assert facts["var.TAG"] == word and f"systemctl.agent-v{index % 2}0.service" in facts
    assert len(parsed) < 15
