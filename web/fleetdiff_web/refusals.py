"""Why a form was refused."""

from collections.abc import Collection
from dataclasses import dataclass

from fleetdiff.model.errors import Conflict, NotFound
from fleetdiff_web.rendering import url


@dataclass(frozen=True)
class Problem:
    text: str
    edit: str = ""  # the address at which the thing that is in the way can be edited


class NameInUse(Conflict):
    def __init__(self, what: str, name: str, page: str) -> None:
        super().__init__(f"there is a {what} named {name!r} already, so nothing was saved; choose another name")
        self.edit = f"{url(page, edit=name)}#form"


def require_own_name(what: str, name: str, editing: str, taken: Collection[str], page: str) -> None:
    """The API replaces what has the name. A form does so only for the one thing that it was opened to edit."""
    if name != editing and name in taken:
        raise NameInUse(what, name, page)
    if editing and editing not in taken:
        raise NotFound(f"the {what} {editing!r} has been deleted since this form was opened")
