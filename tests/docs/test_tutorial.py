"""Types the tutorial's commands into a real shell, and compares what they print with what it shows."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.docs import DOCS, ROOT, blocks
from tests.support.node import wait_for
from tests.support.postgres import free_port
from tests.support.service import clean_environment
from tests.support.sshd import sshd

STAY_RUNNING = re.compile(r"fleetdiff (demo|serve)\b")
SOMAXCONN = {"node-a1": "4096", "node-a2": "4096", "node-b1": "128", "node-b2": "128"}
# Leaves out the recorded machine's incident, its cluster, and certificates that will expire.
HEALTHY = """[collector]
node_id = {host}
skip = certificates cgroups counters units
[labels]
cluster =
zone_id =
"""
# The last two arguments are the host and the command to run there.
SSH = """#!/bin/bash
exec {ssh} -F {config} "${{@:1:$#-1}}" "cd {folder}/${{@: -2:1}} && ${{!#}}"
"""


def steps(port):
    """Each command, with the output that is shown under it."""
    session = "".join(blocks(DOCS / "tutorial.md", "console")).replace("8080", str(port))
    return [step.partition("\n")[::2] for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]


def fits(shown, printed):
    """`…` stands for any text within a line or, by itself, for any lines."""
    lines = (r"(?:.*\n)*?" if line == "…" else re.escape(line).replace("…", ".*") + "\n" for line in shown.splitlines())
    return re.fullmatch("".join(lines), printed) is not None


def stand_in_for_the_hosts(folder, ssh_config):
    """A real ssh and sshd, behind which each host is a recorded machine. Gives the shell's start-up commands."""
    for host, somaxconn in SOMAXCONN.items():
        root = shutil.copytree(ROOT / "tests/collector/tree", folder / host, symlinks=True)
        for path, text in (("proc/sys/net/core/somaxconn", somaxconn), ("etc/fleetdiff/collector.conf", HEALTHY)):
            (root / path).parent.mkdir(exist_ok=True)
            (root / path).write_text(text.format(host=host))
    (folder / "ssh").write_text(SSH.format(ssh=shutil.which("ssh"), config=ssh_config, folder=folder))
    (folder / "ssh").chmod(0o755)
    collect = f'[ "$1" = collect ] && set -- "$@" --root . --sudo never --python {sys.executable}'
    return f'PATH={folder}:$PATH; fleetdiff() {{ {collect}; command fleetdiff "$@"; }}'


@contextmanager
def terminal(folder, name):
    """Yields the shell, and a function that reads all that it has printed."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = clean_environment(PATH=path, TMPDIR=folder, COLUMNS=80, no_proxy="*")
    screen, clone = folder / f"{name}.log", folder / "clone"
    clone.mkdir(exist_ok=True)
    with screen.open("w") as output:
        streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output, "text": True, "bufsize": 1}
        with subprocess.Popen(["bash"], cwd=clone, env=environment, start_new_session=True, **streams) as shell:
            try:
                yield shell, screen.read_text
            finally:
                os.killpg(shell.pid, signal.SIGKILL)


def run(terminal, command):
    shell, screen = terminal
    before = len(screen())
    # The prompt marks the end of the output, and leaves `$?` as the command set it.
    shell.stdin.write(f"{{ {command}; }} </dev/null; status=$?; echo PROMPT; (exit $status)\n")
    wait_for(lambda: screen()[before:].endswith("PROMPT\n"), seconds=300)
    return screen()[before:].removesuffix("PROMPT\n")


def start(terminal, command, last_line):
    """Returns when the command has printed the last line that the tutorial shows, or has ended."""
    shell, screen = terminal
    shell.stdin.write(f"{command}; echo ENDED\n")
    wait_for(lambda: "ENDED\n" in screen() or fits(f"…\n{last_line}\n…", screen()), seconds=300)
    return screen()


@pytest.mark.server
def test_the_commands_print_what_the_tutorial_shows(tmp_path):
    (tmp_path / "hosts").mkdir()
    with ExitStack() as stack:
        reader = stack.enter_context(terminal(tmp_path, "reader"))
        run(reader, stand_in_for_the_hosts(tmp_path / "hosts", stack.enter_context(sshd(tmp_path))))
        left_running = stack.enter_context(ExitStack())
        for command, shown in steps(free_port()):
            if program := STAY_RUNNING.search(command):
                left_running.close()
                printed = start(
                    left_running.enter_context(terminal(tmp_path, program[1])), command, shown.splitlines()[-1]
                )
                for pasted in re.findall(r"^  export .*", printed, re.MULTILINE):
                    run(reader, pasted)
                assert fits(f"…\n{shown}…", printed), f"$ {command}\n{printed}"
            else:
                printed = run(reader, command)
                assert fits(shown, printed), f"$ {command}\n{printed}"


def test_other_output_does_not_fit():
    assert fits("a … c\n…\nend", "a b c\none\ntwo\nend\n")
    assert not fits("a … c\n…\nend", "a b c\nend\nerror\n")
    assert not fits("a … c", "a b\nc\n")
    assert not fits("", "error\n")
