"""No node's text may hold up the rest: work on it runs under a limit, and what exceeds that is set aside."""
