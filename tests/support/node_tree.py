"""A node as a directory: a copy of tests/collector/tree that a test may change, and the collector pointed at it."""

import os
import shutil
from pathlib import Path

from fleetdiff_collector.collector import Collector
from fleetdiff_collector.redact import Redactor
from fleetdiff_collector.settings import Settings

TREE = Path(__file__).parents[1] / "collector" / "tree"
KEY = bytes(range(32))
BOOTED = 1770700050  # btime in the tree's /proc/stat
SEMAPHORE = "/var/lib/cloud/instance/sem/config_scripts_user"


class NodeTree:
    def __init__(self, directory):
        self.root = directory / "root"
        self.state_dir = directory / "state"
        self.state_dir.mkdir(parents=True)
        shutil.copytree(TREE, self.root)
        # What git does not keep, or keeps badly: modes, times, NULs and links.
        for path in self.root.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        os.utime(self.path(SEMAPHORE), (BOOTED + 40, BOOTED + 40))
        self.write("/proc/1204/cmdline", "kubelet\0--config\0/opt/node/kubelet.yaml\0--node-labels=pool=gpu\0")
        self.link("/sys/class/net/ens5/device/driver", "../../../../bus/pci/drivers/ena")

    def path(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, content, mode=0o644):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_bytes(content.encode() if isinstance(content, str) else content)
        self.path(path).chmod(mode)

    def append(self, path, text):
        self.write(path, self.path(path).read_text() + text)

    def link(self, path, target):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).symlink_to(target)

    def remove(self, *paths):
        for path in map(self.path, paths):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def reboot(self):
        self.write("/proc/sys/kernel/random/boot_id", "9d1a5c77-20be-4c55-8f0e-6a7b1c2d3e4f\n")
        self.write("/proc/stat", f"btime {BOOTED + 86400}\n")

    def collector(self, **settings):
        return Collector(Settings(root=str(self.root), state_dir=self.state_dir, keeps_state=True, **settings))

    def snapshot(self, key=KEY, **settings):
        return self.collector(**settings).snapshot(Redactor(key))

    def section(self, name, **settings):
        snapshot = self.snapshot(**settings)
        assert name not in snapshot["unread"], snapshot["unread"]
        return snapshot["sections"][name]
