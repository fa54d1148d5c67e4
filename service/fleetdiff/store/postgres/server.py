"""The one writable server: connecting to it, and noticing that it has frozen or that another has taken its place.

A slow query and a frozen server look the same on their own connection. So whoever has waited for a second has the
server asked on another. If that gets no answer either, all who wait are failed, and so is each newcomer, at once,
until the server answers again.
"""

import logging
import threading
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

import psycopg
from sqlalchemy import event, exc
from sqlalchemy.engine import URL, create_engine

from fleetdiff.store.limits import Limits
from fleetdiff.store.postgres import address, sessions
from fleetdiff.store.postgres.link import Link

log = logging.getLogger("fleetdiff.database")
_SUSPICIOUS_SECONDS = 1
# An address may move away from a server that stays writable, and then nothing else would end its connections.
_RECONNECT_SECONDS = 300
_SILENT = "the server does not answer"
_READ_ONLY = "the server is read-only"


class Server:
    def __init__(self, url: URL, limits: Limits) -> None:
        self._limits = limits
        self.engine = create_engine(
            url, pool_size=10, max_overflow=20, pool_timeout=15, pool_recycle=_RECONNECT_SECONDS, hide_parameters=True
        )
        self._parameters = dict(self.engine.dialect.create_connect_args(url)[1])
        self._first_host = 0
        self._newest: datetime | None = None  # the server that the last new connection reached
        self._era = 0  # Each silence ends one, and with it every connection made before.
        self._is_silent = self._is_closed = False
        self._asking = threading.Lock()
        self._asked_at = 0.0
        self._spare: Link | None = None
        event.listen(self.engine, "do_connect", self._for_the_pool)
        event.listen(self.engine, "checkout", self._check)

    def look_into_a_wait(self) -> None:
        """Returns at once. At most one thread asks, and once a second."""
        if time.monotonic() - self._asked_at >= _SUSPICIOUS_SECONDS and self._asking.acquire(blocking=False):
            threading.Thread(target=self._ask_until_it_answers, name="database-watch", daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self.engine.dispose()
        if self._asking.acquire(blocking=False):
            self._drop_spare()
            self._asking.release()

    def _connect(self) -> Link:
        link = Link.connect(**address.starting_with(self._parameters, self._first_host))
        link.why_give_up, link.era = self._unless_prompt, self._era
        try:
            link.server, is_read_only = sessions.set_up(link, self._limits)
            if is_read_only:
                raise psycopg.OperationalError(_READ_ONLY)
        except BaseException:
            link.close()
            raise
        self._newest = link.server
        # Or each new connection would first wait for a host that is gone.
        self._first_host = address.place_of(self._parameters, link.info.host, link.info.port)
        return link

    def _for_the_pool(self, *_: object) -> Link:
        if self._is_silent:
            raise psycopg.OperationalError(_SILENT)
        self._is_closed = False
        try:
            link = self._connect()
        except psycopg.OperationalError:
            self.look_into_a_wait()
            raise
        link.why_give_up = self._unless_alive
        return link

    def _check(self, link: Any, *_: object) -> None:
        """Before each use. The pool replaces a connection that fails this."""
        link.is_unhurried = False
        try:
            reason = self._why_outdated(link) or (sessions.is_read_only(link) and _READ_ONLY)
        except psycopg.Error as error:
            reason = str(error)
        if reason:
            raise exc.DisconnectionError(reason)

    def _why_outdated(self, link: Link) -> str | None:
        if link.era != self._era:
            return _SILENT
        return None if link.server == self._newest else "another server has taken its place"

    def _unless_prompt(self, _: Link, waited: float) -> str | None:
        return _SILENT if waited > self._limits.answer else None

    def _unless_alive(self, link: Link, waited: float) -> str | None:
        if waited < _SUSPICIOUS_SECONDS:
            return None
        self.look_into_a_wait()
        # The server would have ended a statement by now. This is a commit that hangs, or one frozen backend.
        if waited > self._limits.statement + self._limits.answer and not link.is_unhurried:
            return f"no answer for {waited:.0f} s"
        return self._why_outdated(link)

    def _ask_until_it_answers(self) -> None:
        try:
            while not self._is_closed and not self._answers():
                if not self._is_silent:
                    log.warning("%s; requests are refused until it does", _SILENT)
                self._is_silent = True
                self._era += 1
                self._first_host += 1
            if self._is_silent and not self._is_closed:
                log.info("the server answers again")
            if self._is_closed:
                self._drop_spare()
        finally:
            self._is_silent, self._asked_at = False, time.monotonic()
            self._asking.release()

    def _answers(self) -> bool:
        """A prompt refusal is an answer: whoever else tries gets it as promptly."""
        if self._spare and self._why_outdated(self._spare):
            self._drop_spare()
        started = time.monotonic()
        try:
            self._spare = self._spare or self._connect()
            if ended := sessions.end_frozen(self._spare, self._limits):
                log.warning("ended %d of another process's transactions, which had stopped in mid-statement", ended)
        except psycopg.Error:
            self._drop_spare()
            return time.monotonic() - started < self._limits.answer
        return True

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            with suppress(psycopg.Error):
                spare.close()
