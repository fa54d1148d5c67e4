"""Trees with only a few files, and nodes on which one file is damaged."""

import os
import shutil

import pytest

from fleetdiff_collector.probes import files
from tests.support.node_tree import NodeTree


def test_trees_without_any_identity_are_different_nodes(tmp_path):
    trees = [NodeTree(tmp_path / name) for name in "ab"]
    for tree in trees:
        shutil.rmtree(tree.root)
        tree.write("/etc/os-release", "NAME=Debian\n")
    first, again, second = (tree.snapshot() for tree in (trees[0], *trees))
    assert first["node"]["id"] == again["node"]["id"] != second["node"]["id"]
    assert first["unread"].keys() >= {"kernel", "counters", "cgroups", "packages"}


def test_cgroup_stat_is_enough_for_v2(node):
    node.remove("/sys/fs/cgroup")
    node.write("/sys/fs/cgroup/cgroup.stat", "nr_descendants 9\nnr_dying_descendants 900\n")
    assert node.section("cgroups") == {"version": "v2", "memory_live": 10, "memory_dying": 900}
    node.write("/sys/fs/cgroup/cgroup.stat", "")
    assert node.snapshot()["unread"]["cgroups"] == "/sys/fs/cgroup/cgroup.stat does not count dying cgroups"


def test_a_refused_v1_count_names_the_missing_file(node):
    node.remove("/sys/fs/cgroup/memory/release_agent")
    assert "has no release_agent" in node.snapshot()["unread"]["cgroups"]


def test_one_missing_file_does_not_cost_the_rest_of_its_section(node):
    before = node.snapshot()["sections"]
    node.remove("/proc/vmstat", "/proc/cmdline")
    taken = node.snapshot()
    assert taken["sections"]["counters"].keys() == before["counters"].keys() - {"oom_kills"}
    assert taken["sections"]["kernel"]["release"] == before["kernel"]["release"]
    assert taken["unread"].keys() == {"kernel"}


@pytest.mark.parametrize("section", ["files", "binaries"])
def test_a_glob_goes_on_past_a_file_that_cannot_be_read(node, section):
    node.link("/srv/a", "/srv/a")
    node.write("/srv/b", "x = 1\n")
    taken = node.snapshot(**{section: ("/srv/*",)})
    assert "/srv/a" in taken["unread"][section]
    assert "/srv/b" in taken["sections"][section]


def test_a_huge_file_is_measured_and_not_read(node):
    node.write("/etc/hosts", "")
    os.truncate(node.path("/etc/hosts"), files.MAX_HASHED_BYTES + 1)
    assert node.section("files")["/etc/hosts"] == {"bytes": str(files.MAX_HASHED_BYTES + 1), "mode": "0644"}


def test_a_mail_relays_passwords_are_known_by_their_path(node):
    node.write("/etc/postfix/sasl_passwd", "smtp.example.com relay:hunter22\n")
    assert "text" not in node.section("files", files=("/etc/postfix/*",))["/etc/postfix/sasl_passwd"]


def test_dpkgs_list_reads_the_same_with_crlf(node):
    before = node.section("packages")
    node.write("/var/lib/dpkg/status", node.path("/var/lib/dpkg/status").read_bytes().replace(b"\n", b"\r\n"))
    assert len(before) > 1
    assert node.section("packages") == before


def test_a_damaged_package_list_is_not_an_empty_one(node):
    node.write("/var/lib/dpkg/status", bytes(4096))
    taken = node.snapshot()
    assert "damaged" in taken["unread"]["packages"]
    assert "packages" not in taken["sections"]
