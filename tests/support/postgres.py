"""A real, throw-away Postgres on loopback, for tests and benchmarks."""

import fcntl
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from fleetdiff.store.database import Database

CONDA_PREFIX = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleetdiff" / "postgres"
QUICK = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "32MB"}


def _installed():
    on_path = shutil.which("initdb")
    folders = [Path(on_path).resolve().parent] if on_path else []
    for pattern in ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin"):
        folders += sorted(Path("/").glob(pattern), reverse=True)
    folders.append(_conda_prefix() / "bin")
    return next((each for each in folders if (each / "initdb").exists() and (each / "postgres").exists()), None)


def _conda_prefix():
    # Root runs the server as another user, who cannot enter root's home.
    return Path("/opt/fleetdiff-postgres") if os.geteuid() == 0 else CONDA_PREFIX


def apt_install(package):
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y", "-o", "DPkg::Lock::Timeout=300"]
    if os.geteuid() != 0:
        apt = ["sudo", "-n", *apt]
    return [[*apt, "update"], [*apt, "install", "--no-install-recommends", package]]


def _installers():
    if shutil.which("apt-get"):
        yield apt_install("postgresql")
    for conda in filter(shutil.which, ("micromamba", "mamba", "conda")):
        yield [[conda, "create", "-y", "-p", _conda_prefix(), "--override-channels", "-c", "conda-forge", "postgresql"]]


@cache
def binaries():
    """The folder of Postgres's programs, installed first if the machine lacks them."""
    if found := _installed():
        return found
    failures = []
    with open(Path(tempfile.gettempdir()) / f"fleetdiff-postgres-{os.geteuid()}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel test processes install it once.
        for commands in _installers():
            if _installed():
                break
            try:
                for command in commands:
                    subprocess.run(command, check=True, capture_output=True, text=True)
            except (OSError, subprocess.CalledProcessError) as error:
                failures.append(f"{error}\n{getattr(error, 'stderr', '')}")
    if found := _installed():
        return found
    advice = "The tests need Postgres: install it, or set FLEETDIFF_TEST_POSTGRES_URL to a server."
    raise RuntimeError("\n".join([advice, *failures]))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Postgres:
    """Makes and drops databases on a server that is already running."""

    def __init__(self, url):
        self.url = make_url(url).set(drivername="postgresql")
        self._template = None

    def url_of(self, name):
        return self.url.set(database=name).render_as_string(hide_password=False)

    def _execute(self, statement):
        with psycopg.connect(self.url_of(self.url.database), autocommit=True) as connection:
            connection.execute(statement)

    def empty_database(self, template="template0"):
        """The URL of a new database with no tables."""
        name = f"fleetdiff_test_{uuid.uuid4().hex[:12]}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url_of(name)

    def migrated_database(self):
        """The URL of a new database with the whole schema, copied from one that was migrated once."""
        if self._template is None:
            url = self.empty_database()
            db = Database(url)
            db.migrate()
            db.close()
            self._template = url
        return self.empty_database(template=make_url(self._template).database)

    def drop(self, url):
        self._execute(f"DROP DATABASE IF EXISTS {make_url(url).database} WITH (FORCE)")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._template:
            self.drop(self._template)


class OwnPostgres(Postgres):
    """A server of our own, which a test may stop and start. `settings` are postgresql.conf's."""

    def __init__(self, settings=QUICK):
        super().__init__(f"postgresql://fleetdiff@127.0.0.1:{free_port()}/postgres")
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self._folder = Path(tempfile.mkdtemp(prefix="fleetdiff-postgres-"))
        self._run_as = {"cwd": self._folder, "env": {**os.environ, "LC_ALL": "C"}}
        self.process = None
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._run_as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        options = ["-D", "data", "-U", "fleetdiff", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        made = subprocess.run([binaries() / "initdb", *options], capture_output=True, text=True, **self._run_as)
        if made.returncode:
            raise RuntimeError(f"initdb failed: {made.stderr}")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        command = [binaries() / "postgres", "-D", "data", "-p", str(self.url.port)]
        command += [f"--{name}={value}" for name, value in self._settings.items()]
        with open(self._folder / "log", "a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._run_as)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self._execute("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"Postgres did not start: {(self._folder / 'log').read_text()[-2000:]}")

    def stop(self):
        """Stops with no checkpoint and no goodbye to clients, so the next start recovers as from a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()


def shared_postgres():
    """The server that FLEETDIFF_TEST_POSTGRES_URL names, or else one of our own. Use it in a `with`."""
    url = os.environ.get("FLEETDIFF_TEST_POSTGRES_URL")
    return Postgres(url) if url else OwnPostgres()
