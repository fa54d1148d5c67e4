"""What keeps a process going when Postgres, or another replica, freezes or moves."""
