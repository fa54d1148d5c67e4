"""A process that does nothing but fork workers, one after another.

A service with threads and connections cannot fork safely, so it forks its keepers first. A worker then starts at once,
and shares the memory of the imported code.
"""

import gc
import os
import signal
import socket
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn


class Keeper:
    """Make it before any connection to a database. It ends with this process, and its worker ends with it."""

    def __init__(self, work: Callable[[socket.socket], None]) -> None:
        self._orders, theirs = socket.socketpair()
        gc.freeze()  # Looking for cycles would copy every shared page.
        with theirs:
            if os.fork() == 0:
                _to_the_end(lambda: _keep(theirs, work))

    def start(self) -> socket.socket:
        """A line to a new worker. The last one must have been ended."""
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._orders, [b"+"], [theirs.fileno()])
        return ours

    def end(self) -> int:
        """Gives the signal that ended the worker, which may have died already; or 0."""
        self._orders.sendall(b"-")
        if not (answer := self._orders.recv(1)):
            raise ConnectionError("the keeper has died")
        return answer[0]

    def close(self) -> None:
        with suppress(OSError):
            self._orders.shutdown(socket.SHUT_RDWR)


def _keep(orders: socket.socket, work: Callable[[socket.socket], None]) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # They may go to the whole group, while the service still drains.
        signal.signal(stop, signal.SIG_IGN)
    signal.set_wakeup_fd(-1)
    os.closerange(3, orders.fileno())
    os.closerange(orders.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    with suppress(ConnectionError):
        while lines := socket.recv_fds(orders, 1, 1)[1]:
            with socket.socket(fileno=lines[0]) as line:
                if (worker := os.fork()) == 0:
                    orders.close()
                    _to_the_end(lambda: work(line))
            with suppress(ConnectionError):
                orders.recv(1)
            os.kill(worker, signal.SIGKILL)
            _, status = os.waitpid(worker, 0)
            orders.sendall(bytes([os.WTERMSIG(status)]))


def _to_the_end(life: Callable[[], None]) -> NoReturn:
    """A forked process must never return into its parent's code."""
    try:
        life()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)
