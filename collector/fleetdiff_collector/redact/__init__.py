"""Replaces secrets with keyed hashes, before anything leaves the node."""

from fleetdiff_collector.redact.redactor import RULES_VERSION, Redactor, key_id

__all__ = ["RULES_VERSION", "Redactor", "key_id"]
