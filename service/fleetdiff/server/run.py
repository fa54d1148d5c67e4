"""Starting and stopping the service."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from fleetdiff import __version__
from fleetdiff.api.network import is_loopback
from fleetdiff.model.errors import InputError
from fleetdiff.server import logs, stored_secrets, worker
from fleetdiff.server.app import create_app
from fleetdiff.server.protocol import BoundedProtocol
from fleetdiff.server.startup import check_config
from fleetdiff.service.context import Context
from fleetdiff.service.settings import Settings, load_settings

# Longer than a load balancer's usual idle limit of 60 s, so that it is never handed a connection that we closed.
KEEP_ALIVE_SECONDS = 75

log = logging.getLogger("fleetdiff.server")


def serve(settings: Settings, host: str, port: int, workers: int = 1) -> None:
    """Migrates, then serves until SIGTERM or SIGINT. Further workers read their settings from the environment."""
    logs.configure(settings)
    # uvicorn raises the signal again once it has drained; a stop that was asked for is not a failure.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    with _listen(settings, host, port) as listener:
        context = Context(settings)
        check_config(context)
        if workers == 1:
            worker.give_workers(context)
        context.db.migrate()
        stored_secrets.encrypt(context, actor="service")
        if why := stored_secrets.why_locked(context):
            log.error("%s", why)  # It still starts: check-ins and reports need no key.
        url = context.own_url = _url(listener)
        log.info("fleetdiff %s listens on %s", __version__, url, extra={"url": url, "workers": workers})
        try:
            if workers == 1:
                uvicorn.Server(_config(_tuned_app(context), settings)).run([listener])
            else:
                config = _config(f"{__name__}:worker_app", settings, factory=True, workers=workers)
                Multiprocess(config, sockets=[listener]).run()
        finally:
            log.info("stopped")


def worker_app() -> FastAPI:
    settings = load_settings()
    logs.configure(settings)
    worker.give_workers(context := Context(settings))
    threading.Thread(target=_follow_parent, daemon=True).start()
    return _tuned_app(context)


def _tuned_app(context: Context) -> FastAPI:
    """By default, Python looks for cycles so often that a large report takes more than linear time."""
    app = create_app(context)
    gc.collect()
    gc.freeze()
    # The older generations keep their defaults, or outdated evaluations would pile up there.
    gc.set_threshold(25_000)
    return app


def _follow_parent() -> None:
    """Workers that outlived a killed parent would keep the port from its successor."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def background(context: Context, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serves a migrated context from a thread, and gives its address."""
    with _listen(context.settings, host, port) as listener:
        url = context.own_url = _url(listener)
        server = uvicorn.Server(_config(create_app(context), context.settings))
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise RuntimeError("the service did not start")
                time.sleep(0.01)
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _config(app: FastAPI | str, settings: Settings, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # The guard does this, and keeps the proxy's own address for single sign-on.
        http=BoundedProtocol,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        **options,
    )


def _listen(settings: Settings, host: str, port: int) -> socket.socket:
    if settings.demo and not is_loopback(host):
        raise InputError(f"the demo needs no sign-in, so it listens on loopback only, not on {host or 'every address'}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048, dualstack_ipv6=host == "::")
    except (OSError, ValueError, TypeError, OverflowError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; choose another with --host or --port") from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
