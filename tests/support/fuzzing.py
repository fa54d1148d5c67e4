"""Damaged and stretched texts and snapshots. To fuzz for longer, run this module with a range of seeds."""

import gzip
import random
import sys
from functools import cache
from pathlib import Path

import orjson

from fleetdiff.facts.extract import node_facts
from fleetdiff.facts.split import split
from fleetdiff.model.snapshot import parse_snapshot
from fleetdiff.parsers.cmdline import kernel_arguments
from fleetdiff.parsers.files import command_facts, file_facts
from fleetdiff.parsers.userdata import user_data_facts
from fleetdiff.sections.registry import home, parse_key
from fleetdiff_collector.redact import Redactor
from tests.support.fleets import evaluated, fleet

PATHS = ["/a", "/a.json", "/a.yaml", "/a.toml", "/a.service", "/a.env", "/a.ini", "/a.sh", "/a.py", "/proc/1/cmdline"]
PATHS += [
    f"/etc/{name}" for name in "hosts fstab resolv.conf sysctl.conf modprobe.conf limits.conf sshd_config".split()
]
SEEDS = [
    '#!/bin/bash -e\nA="x ${B:-y}"; f() { local u=$1; curl -o /k "$u"; }\nfor i in a b; do f http://h/$i; done\n'
    "case $A in x|y) echo 1 >> /a;; *) :;; esac\ncat <<EOF | base64 -d > /b.json\neyJhIjogMX0=\nEOF\n"
    "if [[ -f /x && $(id -u) < 1 ]]; then systemctl mask a || true; fi\n"
    "X=(--a=1 b); printf '%s\\n' \"${X[@]}\" | tee /c",
    "#cloud-config\nwrite_files:\n- {path: /a, encoding: b64, content: QT0x}\nruncmd:\n- [ls, -l]\n- &a x\n- *a\n",
    "kind: NodeConfig\nspec:\n  kubelet: {flags: [--a=b]}\n  containerd:\n    config: |\n      [a]\n      b = 1\n",
    '[settings.a]\n"b" = [1, {c = 2.0}]\nuser-data = "QT0xCkI9Mgo="\n[[x]]\nd = 1979-05-27\n',
    'Content-Type: multipart/mixed; boundary="B"\n\n--B\nContent-Type: text/plain\n\n#!/bin/sh\nls\n--B--\n',
    "[Service]\nEnvironment='A=--x=1' B=2\nExecStart=\nExecStart=/a --b c \\\n $D\n",
    '{"a": [{"name": "x", "b": [1, null]}], "c": "--d=e"}',
    "nameserver 1.1.1.1\noptions a:1\n/dev/a / xfs ro 0 0\n* soft nofile 1\na {\nb=1\n}\n",
    "#!/bin/sh\ncd /a; set -o b; export C=$(d # e\n) F=${C//a/b}; curl -u a:b -H 'X-Key: c' $F | sudo tee -a g h\n"
    "timeout 5 bash -c 'sysctl -w a=1'; cloud-init-per once a ln -sf /dev/null b; TOKENS=(a b); install -m 1 a b\n",
    '[secrets]\na = ["b", {c = "d"}]\npassword = e\n  f\ntokens:\n  - |\n    g\n  - h: [i]\n"auth": {"j": "k"}\n',
]
PIECES = [
    *"'\"`\\$(){}[]<>|&;#=:,-*!%\n\t \0",
    "${",
    "$(",
    "<<",
    "<<<",
    "fi",
    "esac",
    "do",
    "\ud800",
    "⟦",
    "\u2028",
    "\x85",
]
PIECES += [
    "<redacted:1>",
    "--",
    "- ",
    "!!binary ",
    "<<: ",
    "set ",
    "bash -c ",
    "eval ",
    "function ",
    "export ",
    "\x0c",
    "\xa0",
]


def everything(text, paths=PATHS):
    user_data = user_data_facts([{"content_type": "", "text": text}])
    return [user_data.facts, command_facts(text), kernel_arguments(text), *(file_facts(path, text) for path in paths)]


def mutated(rng):
    text = rng.choice(SEEDS)
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(len(text) + 1)
        other = rng.choice(SEEDS)
        cut = rng.randrange(len(other))
        insert = rng.choice([rng.choice(PIECES), rng.choice(PIECES), "", other[cut : cut + rng.randrange(40)]])
        text = text[:start] + insert + text[start + rng.choice([0, 0, 1, 5, 60]) :]
    return text


def stretched(rng, text, length):
    """A short stretch of the text, repeated. It is what makes a loop quadratic, or a recursion deep."""
    start = rng.randrange(len(text) + 1)
    end = start + rng.choice([1, 2, 3, 5, 8, 13, 21, 34])
    stretch = text[start:end] or rng.choice(PIECES)
    return text[:start] + stretch * (length // len(stretch)) + text[end:]


def check_text(rng):
    text = mutated(rng)
    text = stretched(rng, text, 1500) if rng.random() < 0.1 else text
    for facts in everything(text, rng.sample(PATHS, 4)):
        assert all(type(key) is str and key and type(value) is str for key, value in facts.items()), text
    token = "gh" + "p_" + "A1b2" * 9
    assert token not in Redactor(None).text(f"{text} {token}"), text


@cache
def _sections():
    """Two entries of each kind that the lab's guests, the collector's tree and the demo's fleet have."""
    tests = Path(__file__).parents[1]
    files = [tests / "data/lab-stalls/urandom.json.gz", *sorted(tests.glob("data/lab-workers/healthy/*.gz"))[:1]]
    snapshots = [orjson.loads(gzip.decompress(file.read_bytes())) for file in files]
    snapshots += [orjson.loads((tests / "collector/golden.json").read_bytes()), fleet(1)[0]]
    return [
        (name, orjson.dumps(section)) for each in snapshots for name, section in each["sections"].items() if section
    ]


def some_section(rng):
    name, encoded = rng.choice(_sections())
    section = orjson.loads(encoded)
    return name, {key: section[key] for key in rng.sample(sorted(section), min(len(section), 12))}


ODD_NUMBERS = ["²", "٣", "-1", "1e999", "nan", "9" * 5000, "0x", "1.2.3.4/99", "9999-99-99T99:99:99Z", ""]


def damaged(rng, value, damage):
    """One name or one leaf of the value, by way of `damage`."""
    if isinstance(value, dict) and value:
        key = rng.choice(sorted(value))
        if rng.random() < 0.2:
            return {damage(each) if each == key else each: item for each, item in value.items()}
        return value | {key: damaged(rng, value[key], damage)}
    if isinstance(value, list) and value:
        return [damaged(rng, value[0], damage), *value[1:]]
    return damage(str(value))


def with_section(name, usual, odd):
    snapshots = fleet(1)
    for snapshot in snapshots:
        snapshot["sections"] = {name: usual}
    snapshots[0]["sections"] = {name: odd}
    return snapshots


def check_section(rng):
    def damage(text):
        start = rng.randrange(len(text) + 1)
        piece = rng.choice([*PIECES, *ODD_NUMBERS]).replace("\ud800", "\ufffd")
        ways = [
            text[:start],
            text[:start] + piece + text[start:],
            rng.choice(ODD_NUMBERS),
            stretched(rng, text or "a", 600),
        ]
        return rng.choice(ways).replace("\ud800", "\ufffd")

    name, usual = some_section(rng)
    odd = usual
    for _ in range(rng.randint(1, 8)):
        odd = damaged(rng, odd, damage)
    snapshots = with_section(name, *rng.sample([usual, odd], 2))
    assert evaluated(snapshots).report.model_dump_json()
    for text in node_facts(split(parse_snapshot(orjson.dumps(snapshots[0])))):
        key = parse_key(text)
        assert home(key).term(key) is not None


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        print(seed, end="\r")
        check_text(random.Random(seed))
        check_section(random.Random(seed))
