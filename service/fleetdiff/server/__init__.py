"""The running service: the application, its limits, its logs and its background jobs."""
