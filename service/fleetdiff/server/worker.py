"""The worker process. It answers calls, one at a time, until the service hangs up."""

import gc
import mmap
import pickle
import resource
import socket
import traceback
from contextlib import suppress
from functools import partial
from typing import Any

from fleetdiff.budget.evaluating import Warden
from fleetdiff.budget.last_resort import FatalAllowance
from fleetdiff.budget.limits import OverBudget
from fleetdiff.budget.screen import TryingScreen
from fleetdiff.config.model import Config
from fleetdiff.model.errors import ServiceError, TookTooMuch
from fleetdiff.service.context import Context
from fleetdiff.service.screening import AskingScreen
from fleetdiff.service.settings import Settings
from fleetdiff.service.worker import Call, Worker
from fleetdiff.store import failures
from fleetdiff.store.errors import DatabaseUnavailable

# For all that a call does besides parsing and comparing, which have their own budgets.
_CALL_SECONDS = 600


def give_workers(context: Context) -> None:
    """Before the context's database is first used."""
    life = partial(_work, context.settings, context.config)
    context.worker, context.intake_worker = Worker(life), Worker(life)
    context.screen = AskingScreen(context)


def _work(settings: Settings, config: Config, slate: mmap.mmap, connection: socket.socket) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(25_000)
    with suppress(EOFError, ConnectionError), connection.makefile("rwb") as line:
        allowance = FatalAllowance(config.budget, slate, fatal=pickle.load(line))
        context = Context(settings)
        context.config, context.screen = config, (screen := TryingScreen(allowance))
        context.warden = Warden(screen)
        while True:
            pickle.dump(_answer(context, allowance, pickle.load(line)), line, pickle.HIGHEST_PROTOCOL)
            line.flush()


def _answer(context: Context, allowance: FatalAllowance, call: Call) -> tuple[Any, Exception | None]:
    work = partial(call.function, context, *call.arguments, **call.options)
    try:
        return allowance.within_seconds("", _CALL_SECONDS, work), None
    except OverBudget as used:
        return None, TookTooMuch(f"this took more than {used}, and was stopped")
    except Exception as error:
        return None, _portable(error)


def _portable(error: Exception) -> Exception:
    """A copy loses its cause, and a library's error may not be copied at all."""
    if isinstance(error, ServiceError):
        return error
    if failures.is_outage(error):
        return DatabaseUnavailable(failures.summary(error))
    if failures.is_bad_value(error):
        return OverflowError(failures.summary(error))
    return RuntimeError(f"{failures.summary(error)}\nIn the worker process: {traceback.format_exc()}")
