"""A Postgres URL, which may name several hosts."""

import math
import re
from itertools import cycle
from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.engine import URL

from fleetdiff.store.limits import Limits

_SEVERAL_HOSTS = re.compile(r"postgres(?:ql)?(?:\+\w+)?(://(?:[^@/]*@)?[^@/?,]*,[^@/?]*(?:[/?].*)?)")
KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 4}
# Keep-alives notice a host that vanished from an idle connection. This notices it while data is on its way.
UNACKNOWLEDGED_MILLISECONDS = 30_000


def of_several_hosts(text: str) -> URL | None:
    """libpq's `//one:5432,two:5432/name`, which SQLAlchemy does not read. None for any other form."""
    if not (match := _SEVERAL_HOSTS.fullmatch(text)):
        return None
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(f"postgresql{match[1]}").items()}
    except ProgrammingError:
        raise ValueError("not a URL") from None
    user, password, name = (parts.pop(each, None) for each in ("user", "password", "dbname"))
    return URL.create("postgresql", user, password, database=name, query=parts)


def with_defaults(url: URL, limits: Limits) -> URL:
    defaults = {
        "application_name": "fleetdiff",
        "client_encoding": "utf8",
        "connect_timeout": math.ceil(limits.answer),
        "target_session_attrs": "read-write",
        "tcp_user_timeout": UNACKNOWLEDGED_MILLISECONDS,
        **KEEPALIVES,
    }
    query = {**{name: str(value) for name, value in defaults.items()}, **url.query}
    return url.set(drivername="postgresql+psycopg", query=query)


def place_of(parameters: dict[str, Any], host: str, port: int) -> int:
    """Where that server stands in the list of hosts."""
    hosts, ports = (str(parameters.get(name, "")).split(",") for name in ("host", "port"))
    listed = enumerate(zip(hosts, cycle(ports)))
    return next((place for place, each in listed if each in ((host, str(port)), (host, ""))), 0)


def starting_with(parameters: dict[str, Any], first: int) -> dict[str, Any]:
    """The same connection parameters, with the lists of hosts and ports turned."""
    turned = dict(parameters)
    for name in {"host", "hostaddr", "port"} & parameters.keys():
        if len(each := str(parameters[name]).split(",")) > 1:
            turned[name] = ",".join(each[first % len(each) :] + each[: first % len(each)])
    return turned
