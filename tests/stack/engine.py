"""A container engine for the tests: Docker where one answers, or else Podman on stand-ins for the public images."""

import fcntl
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.browser import find_chromium
from tests.support.compose import ROOT, compose_command
from tests.support.node import wait_for

CACHE = ROOT / ".tools" / "stack"
STANDINS = Path(__file__).with_name("standins")
IMAGES = {
    "python-3.11": "docker.io/library/python:3.11-slim-bookworm",
    "python-3.13": "docker.io/library/python:3.13-slim",
    "postgres-17": "docker.io/library/postgres:17-bookworm",
    "mailpit": "docker.io/axllent/mailpit:v1.27",
}
PROGRAMS = ("podman", "runc", "iptables", "ip", "unshare", "mmdebstrap", "micromamba")
CGROUP = "libpod_parent"
# Files in place of systemd and its journal. The default limits are above what some machines may grant.
CONTAINERS_CONF = """
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"

[network]
network_backend = "netavark"
network_config_dir = "/run/networks"

[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def docker_answers():
    return bool(shutil.which("docker")) and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def run_on_an_engine(command):
    """Runs a command that uses `engine()`, and returns its exit status."""
    if docker_answers():
        print("Engine: Docker, with the public images", flush=True)
        return subprocess.run(command, env=os.environ | {"FLEETDIFF_TEST_ENGINE": "docker"}).returncode
    if os.geteuid() or not all(map(shutil.which, PROGRAMS)):
        sys.exit(
            "No Docker engine answers. Without one, this needs root on Debian, micromamba, and:\n"
            "  apt-get install podman runc netavark aardvark-dns iptables iproute2 mmdebstrap"
        )
    print("Engine: Podman, with stand-ins for the public images", flush=True)
    subprocess.run([STANDINS / "fetch", CACHE / "fetched"], env=os.environ | {"PYTHON": sys.executable}, check=True)
    compose_command()  # Each installs what is missing, while there is a network.
    find_chromium()
    # No route leads out of these namespaces, and every process and mount in them ends with the command.
    alone = ["unshare", "--net", "--mount", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
    # As process 1, bash reaps the containers' monitors.
    reaper = ["bash", "-c", '"$@"; exit', "-"]
    earlier = set(_cgroups())
    try:
        return subprocess.run(
            [*alone, *reaper, *command], env=os.environ | {"FLEETDIFF_TEST_ENGINE": "podman"}
        ).returncode
    finally:
        for cgroup in _cgroups():
            if cgroup not in earlier:
                with suppress(OSError):  # The kernel keeps one that is in use.
                    os.rmdir(cgroup)


def _cgroups():
    """Podman's, children first. They belong to no namespace, so they would outlast the run."""
    root = Path("/sys/fs/cgroup")
    tops = (root / CGROUP, *root.glob(f"*/{CGROUP}"))
    return [folder for top in tops for folder, _, _ in os.walk(top, topdown=False)]


class Engine:
    def __init__(self, program, **environment):
        self.program = program
        self.environment = os.environ | environment

    def __call__(self, *arguments, check=True):
        done = subprocess.run([self.program, *arguments], env=self.environment, capture_output=True, text=True)
        assert not (check and done.returncode), f"{arguments}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done.stdout


@contextmanager
def engine():
    chosen = os.environ.get("FLEETDIFF_TEST_ENGINE")
    assert chosen, "run this with `make test-stack`"
    if chosen == "docker":
        yield Engine("docker")
        return
    with (CACHE / "storage.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Podman's own locks do not reach from one run's namespaces to another's.
        with _serving(_podman()) as podman:
            yield podman


@contextmanager
def _serving(podman):
    """Compose talks to Podman as it would to Docker."""
    stop = threading.Event()
    checks = threading.Thread(target=_check_health, args=(podman, stop))
    socket = podman.environment["DOCKER_HOST"]
    serve = ["podman", "system", "service", "--time=0", socket]
    with (CACHE / "podman.log").open("w") as log, subprocess.Popen(serve, env=podman.environment, stderr=log) as api:
        checks.start()
        try:
            wait_for(Path(socket.removeprefix("unix://")).exists)
            yield podman
        finally:
            stop.set()
            checks.join()
            api.terminate()
            podman("rm", "--all", "--force", "--volumes", "--time=0")
            podman("image", "prune", "--force", "--filter=until=24h")  # The newer layers are the next build's cache.


def _podman():
    links = subprocess.run(["ip", "-brief", "link", "show", "up"], capture_output=True, text=True, check=True).stdout
    assert (links, os.getppid()) == ("", 1), "Podman runs only in the namespaces that `make test-stack` makes"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Only the images outlast a run.
    state = [CACHE / "storage" / name for name in ("libpod", "volumes")]
    for folder in (Path("/run"), Path("/dev/shm"), Path("/var/lib/containers"), *state):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    Path("/run/networks").mkdir()
    Path("/run/containers.conf").write_text(CONTAINERS_CONF)
    storage = f'[storage]\ndriver = "overlay"\ngraphroot = "{CACHE}/storage"\nrunroot = "/run/storage"\n'
    Path("/run/storage.conf").write_text(storage)
    podman = Engine(
        "podman",
        CONTAINERS_CONF="/run/containers.conf",
        CONTAINERS_STORAGE_CONF="/run/storage.conf",
        DOCKER_HOST="unix:///run/podman.sock",
        DOCKER_BUILDKIT="0",
    )
    podman("rm", "--force", "--time=0", "--ignore", *podman("ps", "--all", "--external", "--quiet").split(), "none")
    _build_standins(podman)
    return podman


def _inputs():
    recipes = [path.read_text() for path in sorted(STANDINS.iterdir())]
    return repr([recipes, sorted((path.name, path.stat().st_mtime) for path in (CACHE / "fetched").iterdir())])


def _build_standins(podman):
    # Podman's own cache would read every tar again to learn that it has not changed.
    built_from = CACHE / "storage" / "built-from"
    if built_from.exists() and built_from.read_text() == _inputs():
        return
    shutil.copy(STANDINS / "postgres-entrypoint", CACHE / "fetched")
    for stage, name in IMAGES.items():
        build = ["build", "--format=docker", "--file", STANDINS / "Containerfile", "--target", stage, "--tag", name]
        podman(*build, CACHE / "fetched")
    built_from.write_text(_inputs())


def _check_health(podman, stop):
    """Podman leaves health checks to systemd's timers, and there is no systemd here."""
    while not stop.wait(3):
        for container in podman("ps", "--quiet", "--filter=health=starting", check=False).split():
            podman("healthcheck", "run", container, check=False)
