"""Gets snapshots to the service: enrolment, deltas, retries and the spool."""
