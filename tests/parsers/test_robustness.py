"""Samples from real systems, fuzzing, and input built to be expensive. Work is counted, never timed."""

import base64
import gzip
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from fleetdiff.parsers.files import file_facts
from fleetdiff.parsers.userdata import user_data_facts
from tests.support.fuzzing import check_section, check_text

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/samples is not here")
FOLDERS = {"sysctl.d": "/etc/sysctl.d/", "systemd": "/etc/systemd/system/", "env": "/etc/default/"}


def samples():
    for file in sorted(SAMPLES.glob("*/*")):
        path = (
            "/etc/resolv.conf" if file.parent.name == "resolv" else FOLDERS.get(file.parent.name, "/etc/") + file.name
        )
        if file.parent.name in ("cloud-config", "nodeadm", "bottlerocket"):
            yield file, lambda text: user_data_facts([{"content_type": "", "text": text}]).facts
        else:
            yield file, lambda text, path=path: file_facts(path, text)


@needs_samples
def test_every_sample_parses_however_it_was_saved():
    for file, parse in samples():
        text = file.read_text()
        facts = parse(text)
        assert facts, file
        marked = parse("\ufeff" + text.replace("\n", "\r\n"))
        assert {key: value for key, value in marked.items() if key != "part.syntax"} == facts, file
        assert parse(text.replace("\n", "\r\n")) == facts, file
        if file.suffix in (".json", ".yaml", ".toml", ".service", ".conf", ".link", ".mime"):
            assert not [leaf for leaf in facts if re.match(r"line\b|script\.|syntax", leaf)], file


@needs_samples
def test_the_samples_keys_may_come_in_any_order_and_either_format():
    for file in [*SAMPLES.glob("kubelet/*"), *SAMPLES.glob("docker/*")]:
        document = yaml.safe_load(file.read_text())
        facts = file_facts(file.name, file.read_text())
        assert file_facts("a.json", json.dumps(dict(reversed(document.items())))) == facts
        assert file_facts("a.yaml", yaml.safe_dump(document)) == facts


@needs_samples
def test_a_changed_digit_in_any_line_of_a_sample_shows():
    for file, parse in samples():
        lines = file.read_text().split("\n")
        facts = parse("\n".join(lines))
        for place, line in enumerate(lines[:40]):
            found = re.search(r"\d(?=\D*$)", line)
            # Past the padding of base64, and in MIME's and gzip's own headers, a digit means nothing.
            if found and not re.search(r"^\s*[#;]|(?i:mime-version|transfer-enc)|H4sI|encoding:", line):
                edited = f"{line[: found.start()]}{(int(found[0]) + 1) % 10}{line[found.end() :]}"
                assert parse("\n".join([*lines[:place], edited, *lines[place + 1 :]])) != facts, (file, line)


@pytest.mark.parametrize(("check", "seeds"), [(check_text, 1600), (check_section, 300)])
def test_fuzzing(check, seeds):
    for seed in range(seeds):
        check(random.Random(seed))


def doubling(first, step, times=40):
    return "\n".join([first, *(step.format(n=n, before=n - 1) for n in range(1, times))])


EXPENSIVE = {
    "aliases": doubling("a0: &a0 [x, y]", "a{n}: &a{n} [*a{before}, *a{before}]"),
    "merges": doubling("a0: &a0 {x: y}", "a{n}: &a{n} {{<<: *a{before}, l{n}: *a{before}, r{n}: *a{before}}}"),
    "alias of itself": "a: &a [*a]",
    "variables": doubling("#!/bin/sh\nA0=xy", 'A{n}="$A{before}$A{before}"'),
    "variables in a file": doubling("A=xy", "A=$A$A"),
    "functions": doubling("#!/bin/sh\nf0() { a; }", "f{n}() {{ f{before}; f{before}; }}") + "\nf39",
    "recursion": '#!/bin/sh\nf() { f; f; }\nf\nX=\'eval "x; $X"; eval "x; $X"\'\neval "x; $X"',
    "loops": "#!/bin/sh\n" + "for i in a b c d e f g h; do " * 20 + "x; " + "done; " * 20,
    "brackets": "[" * 100_000,
    "objects": '{"a":' * 20_000 + "1" + "}" * 20_000,
    "sequences": "- " * 50_000,
    "dotted key": "a." * 50_000 + "a = 1",
    "substitutions": "#!/bin/sh\n" + "$(" * 20_000 + ")" * 20_000,
    "blocks": "#!/bin/sh\n" + "if a; then " * 5000,
    "flags": "A=" + "--a=" * 20_000,
    "gzip": base64.b64encode(gzip.compress(b"a" * 60_000_000, 1)).decode(),
    "mime": "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(2000)),
    "too long": "a b\n" * 300_000,
}


WITHIN_LIMITS = """
import json, resource, sys
from fleetdiff.parsers.files import file_facts
from fleetdiff.parsers.userdata import user_data_facts

resource.setrlimit(resource.RLIMIT_AS, (300_000_000, 300_000_000))
for name, text in json.load(sys.stdin).items():
    assert user_data_facts([{"text": text}]).facts, name
    assert file_facts("/a", text) != file_facts("/a", text + "\\nmore: 1"), name
    print(name)
"""


@pytest.mark.slow
def test_expensive_input_takes_bounded_memory_and_is_still_compared():
    run = subprocess.run(
        [sys.executable, "-c", WITHIN_LIMITS], input=json.dumps(EXPENSIVE), capture_output=True, text=True
    )
    assert run.stdout.splitlines() == list(EXPENSIVE), run.stderr
