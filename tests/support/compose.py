"""docker-compose.yml for machines with no Docker engine: Compose's own validator, and its services as processes."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.postgres import free_port
from tests.support.service import clean_environment

ROOT = Path(__file__).parents[2]
PREFIX = ROOT / ".tools" / "compose"
NODES = runpy.run_path(str(ROOT / "deploy/compose/zone.py"))["NODES"]  # in each zone


def _installed():
    for command in ([PREFIX / "bin" / "docker-compose"], ["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            return command
    return None


def _installers():
    for conda in filter(shutil.which, ("micromamba", "mamba", "conda")):
        yield [[conda, "create", "-y", "-p", PREFIX, "--override-channels", "-c", "conda-forge", "docker-compose"]]
    if shutil.which("apt-get"):
        apt = [*(["sudo", "-n"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y"]
        yield [[*apt, "update"], [*apt, "install", "--no-install-recommends", "docker-compose"]]


def compose_command():
    """Compose, installed first if the machine lacks it."""
    failures = []
    for commands in _installers():
        if found := _installed():
            return found
        try:
            for command in commands:
                subprocess.run(command, check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            failures.append(f"{error}\n{getattr(error, 'stderr', '')}")
    if found := _installed():
        return found
    raise RuntimeError("\n".join(["This test needs Docker Compose (no engine): install it, or micromamba.", *failures]))


def services():
    text = (ROOT / "docker-compose.yml").read_text()
    return yaml.safe_load(re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", text))["services"]


class LocalStack:
    """Runs a service's own command and environment. Only host names, ports and mount points are exchanged."""

    def __init__(self, folder, postgres_port, mail_port):
        self.services = services()
        self.folder = folder
        self.port = free_port()
        self.processes = []
        self._network = {
            "@postgres:5432": f"@127.0.0.1:{postgres_port}",
            "5432": str(postgres_port),
            "//service:8000": f"//127.0.0.1:{self.port}",
            "8000": str(self.port),
            "0.0.0.0": "127.0.0.1",
            'host = "mail"': 'host = "127.0.0.1"',
            "port = 1025": f"port = {mail_port}",
        }

    def _local(self, text, mounts=None):
        places = {**self._network, **(mounts or {})}
        return re.sub("|".join(map(re.escape, places)), lambda found: places[found[0]], text)

    def _mounts(self, service):
        mounts = {}
        for volume in service.get("volumes", []):
            source, target = volume.split(":")[:2]
            local = self.folder / Path(source).name
            if not local.exists():
                local.mkdir()
                if source.startswith("."):
                    shutil.copytree(ROOT / source, local, dirs_exist_ok=True)
                for settings in local.glob("*.toml"):
                    settings.write_text(self._local(settings.read_text()))
            mounts[target] = str(local)
        return mounts

    def start(self, name, command=None, *, cwd=None, path=()):
        service = self.services[name]
        mounts = self._mounts(service)
        environment = {key: self._local(value, mounts) for key, value in service.get("environment", {}).items()}
        search_path = os.pathsep.join(map(str, [*path, Path(sys.executable).parent, os.environ["PATH"]]))
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                [self._local(word, mounts) for word in command or service["command"]],
                env=clean_environment(PATH=search_path, **environment),
                cwd=cwd or self.folder,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def is_healthy(self, name, **options):
        kind, *command = self.services[name]["healthcheck"]["test"]
        shell = {"CMD": [], "CMD-SHELL": ["sh", "-c"]}[kind]
        return self.start(name, [*shell, *command], **options).wait() == 0

    def logs(self):
        return "\n".join(f"{log.name}:\n{log.read_text()[-3000:]}" for log in self.folder.glob("*.log"))

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
