"""Alembic migrations of the fleetdiff database."""
