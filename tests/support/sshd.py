"""A real sshd on loopback, which accepts one key that was made for it."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.support.node import wait_for
from tests.support.postgres import free_port


def _program():
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"])
    if not (shutil.which("sshd", path=search) and shutil.which("ssh")):
        apt = [*([] if os.geteuid() == 0 else ["sudo", "-n"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y"]
        apt += ["-o", "DPkg::Lock::Timeout=300"]
        for arguments in (["update"], ["install", "--no-install-recommends", "openssh-server", "openssh-client"]):
            done = subprocess.run([*apt, *arguments], capture_output=True, text=True)
            assert done.returncode == 0, f"these tests need OpenSSH's server and client:\n{done.stderr}"
    return shutil.which("sshd", path=search)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def sshd(folder):
    """Yields a client config in which `node-*` reaches this server, and `closed` a port that refuses."""
    program, port = _program(), free_port()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        "SetEnv AWS_EC2_METADATA_DISABLED=true\n"
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (folder / "ssh_config").write_text(
            f"Host closed\n Port {closed.getsockname()[1]}\n"
            f"Host *\n HostName 127.0.0.1\n Port {port}\n User {getpass.getuser()}\n IdentityFile {folder}/user\n"
            f" IdentitiesOnly yes\n IdentityAgent none\n UserKnownHostsFile {folder}/known_hosts\n"
        )
        server = subprocess.Popen([program, "-D", "-E", folder / "sshd.log", "-f", folder / "sshd_config"])
        try:
            wait_for(lambda: server.poll() is not None or _listens(port))
            assert server.poll() is None, (folder / "sshd.log").read_text()
            yield folder / "ssh_config"
        finally:
            server.terminate()
            server.wait()
