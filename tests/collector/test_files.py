import hashlib
import json
import os

import pytest

from fleetdiff_collector import outgoing
from fleetdiff_collector.host import Host
from fleetdiff_collector.probes import files

APP = ("/srv/**",)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def test_globs_descend_but_skip_fifos_and_broken_links(node):
    node.write("/srv/a/b/c.conf", "x = 1\n")
    os.mkfifo(node.path("/srv/pipe"))
    node.link("/srv/broken", "/nowhere")
    node.link("/srv/a/circle", "/srv")
    assert [path for path in node.section("files", files=APP) if path.startswith("/srv")] == ["/srv/a/b/c.conf"]


def test_links_are_followed_inside_the_root(node, tmp_path):
    (tmp_path / "outside").write_text("ours = 1\n")
    node.write("/outside", "the node's = 1\n")
    node.link("/srv/absolute", "/outside")
    node.link("/srv/climbing", "../../outside")
    found = node.section("files", files=APP)
    assert found["/srv/absolute"]["text"] == found["/srv/climbing"]["text"] == "the node's = 1\n"


def test_kubelets_drop_ins_are_followed(node):
    node.write("/proc/1204/cmdline", "kubelet\0--config-dir=/opt/node/more.d\0--provider-id\0a b\0")
    node.write("/opt/node/more.d/40-user.conf", "{}\n")
    found = node.section("files")
    assert "/opt/node/more.d/40-user.conf" in found
    assert found["/proc/kubelet/cmdline"] == {"text": "kubelet --config-dir=/opt/node/more.d --provider-id 'a b'"}


@pytest.mark.parametrize("content", [b"\0\1\2" * 9, b"a line\n" * 10_000, b"a line\n" * 200_000], ids=len)
def test_binary_and_large_files_are_only_hashed(node, content):
    node.write("/srv/blob", content)
    assert node.section("files", files=APP)["/srv/blob"] == {"sha256": sha256(content), "mode": "0644"}


@pytest.mark.parametrize(
    ("path", "content", "mode"),
    [
        ("/srv/app.conf", b"password = hunter22\n", 0o644),
        ("/srv/app.conf", "password = hunter22\n".encode("utf-16"), 0o644),
        ("/srv/large.conf", b"a = 1\n" * 12_000 + b"password = hunter22\n", 0o644),
        ("/srv/db_password", b"hunter22\n", 0o644),
        ("/srv/secrets/db", b"hunter22 and more words\n", 0o644),
        ("/srv/any-name", b"hunter22\n", 0o600),
        ("/srv/store.bin", b"\0\1hunter22", 0o600),
    ],
    ids=["setting", "utf-16", "large", "by name", "by folder", "private word", "private binary"],
)
def test_a_hash_does_not_confirm_a_guessed_secret(node, path, content, mode):
    node.write(path, content, mode)
    entry = node.section("files", files=APP)[path]
    assert "hunter22" not in json.dumps(entry)
    assert sha256(content) not in json.dumps(entry)
    assert node.section("files", files=APP)[path] == entry
    node.write(path, content.replace(b"2", b"3"), mode)
    assert node.section("files", files=APP)[path]["sha256"] != entry["sha256"]


def test_a_file_that_cannot_be_read_is_not_called_absent(node):
    node.link("/srv/loop", "/srv/loop")
    taken = node.snapshot(files=APP)
    assert "/srv/loop" in taken["unread"]["files"]
    assert "/etc/resolv.conf" in taken["sections"]["files"]


def test_a_glob_that_matches_too_much_is_named(node, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 20)
    assert node.snapshot(files=("/**",))["unread"]["files"].startswith("/**: more than 20 files")


def test_past_the_cap_the_largest_section_goes(node, monkeypatch):
    monkeypatch.setattr(outgoing, "MAX_SNAPSHOT_BYTES", 20_000)
    node.write("/srv/large.conf", "a = 1\n" * 5000)
    taken = node.snapshot(files=APP)
    assert taken["unread"].keys() == {"files"}
    assert len(json.dumps(taken)) < 20_000


def test_a_binary_is_hashed_once_until_it_changes(node, monkeypatch):
    hashed, real = [], Host.sha256
    monkeypatch.setattr(Host, "sha256", lambda host, path: hashed.append(path) or real(host, path))
    path = "/usr/local/bin/kubelet"
    assert node.section("binaries") == node.section("binaries")
    assert hashed == [path]

    before = node.path(path).stat()
    node.write(path, b"x" * before.st_size)
    os.utime(node.path(path), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert node.section("binaries")[path]["sha256"] == sha256(b"x" * before.st_size)


def test_damaged_state_costs_nothing(node):
    before = node.snapshot()
    for path in node.state_dir.iterdir():
        path.write_bytes(b'{"scope": \xff')
    after = node.snapshot()
    assert (after["sections"], after["unread"]) == (before["sections"], {})
