"""From a snapshot to its facts and measures. Pure: no database, network or clock."""
