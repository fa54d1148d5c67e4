"""Makes the `files` section costly on marked text: in this process, or in each that is started with `environment`."""

import os
import re
import time
from pathlib import Path

from fleetdiff.sections.files import Files

PATH = "/etc/odd.conf"
_ROOT = Path(__file__).parents[2]


def _backtrack():
    re.fullmatch(r"(a+)+b", "a" * 200)


def _hoard():
    hoard = []
    while True:
        hoard.append(bytes(10_000_000))


def _heed_no_signal():
    sum(range(10**15))


def _wait():
    time.sleep(0.5)


_COSTS = {
    "facts": {"slow-to-parse": _backtrack, "greedy": _hoard, "deaf": _heed_no_signal, "only-waits": _wait},
    "split": {"slow-to-split": _backtrack},
    "meaning": {"slow-to-compare": _backtrack},
}


def install(set_attribute=setattr):
    for method, costs in _COSTS.items():
        set_attribute(Files, method, _costly(getattr(Files, method), costs))


def _costly(method, costs):
    def costly(self, *arguments):
        text = repr(arguments)
        for mark, cost in costs.items():
            if f"<{mark}>" in text:
                cost()
        return method(self, *arguments)

    return costly


def environment(folder):
    (folder / "sitecustomize.py").write_text("from tests.support import slow_parser\nslow_parser.install()\n")
    return {"PYTHONPATH": f"{folder}{os.pathsep}{_ROOT}"}


def with_text(snapshots, mark=None):
    """`mark` names a cost above."""
    for snapshot in snapshots:
        text = f"level = <{mark}>\n" if mark else "level = low\n"
        snapshot["sections"]["files"][PATH] = {
            "sha256": text.encode().hex().ljust(64, "0"),
            "mode": "0644",
            "text": text,
        }
    return snapshots
