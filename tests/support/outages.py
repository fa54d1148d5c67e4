"""What goes wrong around a database: frozen processes, a standby that is promoted, a pooler, an address that moves."""

import select
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from functools import partial

import psutil
import psycopg
import pytest

from tests.support.node import wait_for
from tests.support.postgres import OwnPostgres, apt_install, binaries, free_port

eventually = partial(wait_for, seconds=60)


@contextmanager
def frozen(process):
    """SIGSTOP for a process that the test started, and for its children. Their kernel goes on acknowledging."""
    parent = psutil.Process(process.pid)
    parent.suspend()
    family = [parent, *parent.children(recursive=True)]
    try:
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.suspend()
        yield
    finally:
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.resume()


def ask(url, query):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchone()[0] if cursor.description else None


@contextmanager
def holding(url, statement):
    """Somebody else's transaction, which has run `statement` and stays open."""
    with psycopg.connect(url) as connection:
        connection.execute(statement)
        yield
        connection.rollback()


def wait_for_a_blocked_statement(url):
    blocked = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    eventually(lambda: ask(url, blocked))


class Standby(OwnPostgres):
    """A streaming copy of `primary`, made with pg_basebackup."""

    def __init__(self, primary):
        super().__init__()
        self._primary = primary

    def __enter__(self):
        options = ["-D", "data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        source = self._primary.url_of("postgres")
        subprocess.run([binaries() / "pg_basebackup", *options, "-d", source], check=True, **self._run_as)
        self.start()
        return self

    def catch_up(self):
        position = ask(self._primary.url_of("postgres"), "SELECT pg_current_wal_lsn()")
        eventually(lambda: ask(self.url_of("postgres"), f"SELECT pg_last_wal_replay_lsn() >= '{position}'"))

    def promote(self):
        assert ask(self.url_of("postgres"), "SELECT pg_promote()")


def make_read_only(server):
    """As a planned switchover fences the old primary. Its connections stay open."""
    url = server.url_of("postgres")
    ask(url, "ALTER SYSTEM SET default_transaction_read_only = on")
    ask(url, "SELECT pg_reload_conf()")
    eventually(lambda: ask(url, "SHOW transaction_read_only") == "on")


class MovingAddress(socketserver.ThreadingTCPServer):
    """New connections go to the port `target`, as with a name in DNS. Those that are open stay where they are."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.port = target, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            other = {client: server, server: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _pgbouncer():
    def found():
        return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")

    if not found() and shutil.which("apt-get"):
        for command in apt_install("pgbouncer"):
            subprocess.run(command, capture_output=True)
    return found() or pytest.skip("pgbouncer is not installed, and apt could not install it")


@contextmanager
def pooler(server):
    """PgBouncer in session mode, before an `OwnPostgres`. Gives its port."""
    port, config = free_port(), server._folder / "pgbouncer.ini"
    config.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.url.port} user={server.url.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = session\n"
    )
    config.chmod(0o644)

    def listens():
        with socket.socket() as attempt:
            return attempt.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([_pgbouncer(), "--quiet", config], **server._run_as) as process:
        try:
            eventually(listens)
            yield port
        finally:
            process.kill()
