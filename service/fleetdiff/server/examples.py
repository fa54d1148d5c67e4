"""Examples of replies for the OpenAPI document, all about one made-up fleet.

Each is built from its schema, so it cannot fall out of step: a field is shown if it is required or has a value below.
"""

from typing import Any

_TIME = "2026-03-02T09:15:00Z"
_NODE = "i-0a1b2c3d4e5f60718"
_GROUP = "train-use1b/us-east-1b"
_FINDING = "5d41c0de9a7b"
_KEY = "bootstrap.url.kubelet"
_URL = "https://mirror.example.com/v1.29.3/kubelet"
_USUAL_URL = "https://artifacts.example.com/v1.29.3/kubelet"
_TOKEN_ID = "3f9c0a7d51b2e846"
_REPORT_ID = "8c1f6b20d4e7"

# By the field's name, wherever it stands. A value of another type than the field's is passed over.
_BY_FIELD: dict[str, Any] = {
    "addresses": ["10.24.0.11/20"],
    "actor": "oncall",
    "author": "ci",
    "collector": "0.1.0",
    "count": 8,
    "created_by": "oncall",
    "environment": "train",
    "finding_id": _FINDING,
    "format": 1,
    "group": _GROUP,
    "groups": [_GROUP],
    "hostname": "ip-10-24-0-11",
    "id": _FINDING,
    "key": _KEY,
    "key_id": "5571fa9ed46b0aaa",
    "labels": {"cluster": "train-use1b", "pool": "gpu", "zone": "us-east-1b"},
    "next_cursor": None,
    "node_count": 1,
    "node_id": _NODE,
    "nodes": [_NODE],
    "previous_key_id": "0b6e2d9c41f7a358",
    "redaction_key": "7c" * 32,
    "report_id": _REPORT_ID,
    "schedule": "mornings",
    "set_aside": {"node_identity": 412, "zone_name": 9},
    "severity": "warning",
    "subject": "train: 1 new finding",
    "title": "us-east-1b downloads kubelet from another URL",
    "token": f"fd_{_TOKEN_ID}_{'0' * 48}",
    "url": "https://fleetdiff.example.com/",
    "value": _URL,
    "verdict": "fail",
}
_TOKEN = {
    "id": _TOKEN_ID,
    "name": "ci",
    "scope": "deploy",
    "node_id": None,
    "expires_at": "2026-05-31T09:15:00Z",
    "revoked_at": None,
}
_NODE_SUMMARY = {"id": _NODE, "facts": {_KEY: _URL}}
_BUILT = object()  # Shows a field that is not required, with a value made from its schema.
_BY_MODEL: dict[str, dict[str, Any]] = {
    "AuditEntry": {"id": 41, "action": "token.create", "subject": _TOKEN_ID, "detail": {"name": "ci"}},
    "AwsSync": {"launch_templates": 3, "instances": 24, "retired": 0, "problems": []},
    "Baseline": {"nodes": 8},
    "CheckResult": {"fail_on": "warning"},
    "ComparedFact": {
        "section": "bootstrap",
        "reason": None,
        "explanation": "",
        "cells": {_GROUP: {"values": [{"value": _URL, "count": 8}], "more": 0, "unknown": 0}},
    },
    "Delivery": {"id": "d3b07384d113", "destination": "oncall-mail"},
    "Deploy": {"id": 7, "title": "Launch template 42"},
    "Destination": {"name": "oncall-mail", "target": "oncall@example.com", "schedules": ["mornings"]},
    "Digest": {"id": _REPORT_ID, "new": _BUILT},
    "Environment": {"name": "train"},
    "FactChange": {"before": [{"value": _USUAL_URL, "count": 8}]},
    "Finding": {"facts": _BUILT},
    "Group": {"name": _GROUP, "nodes": 8},
    "Health": {"version": "0.2.0"},
    "KeptReport": {"id": _REPORT_ID},
    "Moment": {"text": "Booted"},
    "NewToken": _TOKEN,
    "NodeDetail": {**_NODE_SUMMARY, "measures": {"cgroups.memory_dying": 212}},
    "NodeList": {"count": 1},
    "NodeSummary": _NODE_SUMMARY,
    "ImageName": {"id": "ami-0f1e2d3c4b5a69788", "name": "gpu-node-2026.02.26"},
    "Note": {
        "key": "sysctl.net.core.somaxconn",
        "before": "4096",
        "after": "128",
        "text": "sysctl net.core.somaxconn is lowered: 4096 → 128",
        "move": "lowered",
    },
    "ReleaseNotes": {
        "pools": ["gpu"],
        "title": "New image gpu-node-2026.02.26, in place of gpu-node-2026.01.08",
        "previous_image": {"id": "ami-0a9b8c7d6e5f40312", "name": "gpu-node-2026.01.08"},
        "first_node": _NODE,
        "first_group": _GROUP,
        "new_nodes": 2,
        "old_nodes": 8,
        "routine": "kernel 6.1.119 → 6.1.128 and 41 packages",
    },
    "Schedule": {"name": "mornings", "cron": "0 9 * * mon-fri", "description": "At 09:00 on Monday to Friday"},
    "Series": {"key": "cgroups.memory_dying", "title": "Dying memory cgroups", "unit": "", "points": [[_TIME, 212]]},
    "Token": _TOKEN,
    "Trial": {"ok": True, "detail": "delivered"},
}
_PLAIN: dict[str, Any] = {"string": "text", "integer": 0, "number": 0, "boolean": False, "null": None}
_TYPES: dict[type, str] = {str: "string", int: "integer", dict: "object", list: "array", type(None): "null"}


def complete_inherited(models: dict[str, Any]) -> None:
    """A reply's model that extends a request's has that one's example too, without the fields that it adds."""
    for name, model in models.items():
        if "examples" in model and "properties" in model:
            built = _object(model, _BY_MODEL.get(name, {}), models)
            required = {field: built[field] for field in model.get("required", ())}
            model["examples"] = [required | example for example in model["examples"]]


def example_of(schema: dict[str, Any], models: dict[str, Any]) -> Any:
    name = schema.get("$ref", "").rpartition("/")[2]
    schema = models.get(name, schema)
    if given := schema.get("examples") or schema.get("enum"):
        return given[0]
    if "const" in schema:
        return schema["const"]
    if "anyOf" in schema:
        return example_of(schema["anyOf"][0], models)
    if schema.get("type") == "array":
        return [example_of(schema.get("items", {}), models)]
    if schema.get("type") == "object":
        return _object(schema, _BY_MODEL.get(name, {}), models)
    return _TIME if schema.get("format") == "date-time" else _PLAIN.get(schema.get("type", "null"))


def _object(schema: dict[str, Any], own: dict[str, Any], models: dict[str, Any]) -> dict[str, Any]:
    example = {}
    for field, child in schema.get("properties", {}).items():
        if own.get(field, _BUILT) is not _BUILT:
            example[field] = own[field]
        elif field in _BY_FIELD and _fits(_BY_FIELD[field], child):
            example[field] = _BY_FIELD[field]
        elif field in own or field in schema.get("required", ()):
            example[field] = example_of(child, models)
    return example


def _fits(value: Any, schema: dict[str, Any]) -> bool:
    if "anyOf" in schema:
        return any(_fits(value, choice) for choice in schema["anyOf"])
    if schema.get("type") != _TYPES[type(value)] or value not in schema.get("enum", [value]):
        return False
    return not isinstance(value, list) or _fits(value[0], schema["items"])
