"""The user data that nodes run today, as text to start a proposal from."""

from collections import Counter
from collections.abc import Sequence
from email.message import Message
from email.mime.multipart import MIMEMultipart

from fleetdiff.facts.lookup import has_read
from fleetdiff.model.marks import expand
from fleetdiff.model.node import Node, content_of


def parts_of(node: Node) -> list[dict[str, str]]:
    parts = content_of(node.templates["bootstrap"]).get("user_data") if has_read(node, "bootstrap") else None
    listed = [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    return [{name: expand(str(value), node) for name, value in part.items()} for part in listed]


def typical(nodes: Sequence[Node]) -> Node | None:
    """One of the nodes with the commonest bootstrap."""
    readers = [node for node in nodes if has_read(node, "bootstrap")]
    examples = {node.templates["bootstrap"]: node for node in reversed(readers)}
    ranked = Counter(node.templates["bootstrap"] for node in readers).most_common()
    return next((examples[template] for template, _ in ranked if parts_of(examples[template])), None)


def as_text(parts: Sequence[dict[str, str]]) -> str:
    """One part that says its own kind stands alone. Anything else needs the envelope that the collector took off."""
    if len(parts) == 1 and parts[0].get("text", "").startswith("#") and "merge_type" not in parts[0]:
        return parts[0]["text"]
    envelope = MIMEMultipart(boundary="==fleetdiff-part==")
    for part in parts:
        message = Message()
        message["Content-Type"] = " ".join(part.get("content_type", "text/plain").split())
        if merge_type := part.get("merge_type"):
            message["Merge-Type"] = " ".join(merge_type.split())
        message.set_payload(part.get("text", ""))
        envelope.attach(message)
    return envelope.as_string()
