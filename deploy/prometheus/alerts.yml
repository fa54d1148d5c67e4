# Example rules. Every replica serves the same fleet metrics, so each rule takes `max` across them.
groups:
  - name: fleetdiff-fleet
    rules:
      - alert: FleetdiffCriticalFinding
        expr: max by (environment, kind) (fleetdiff_open_findings{severity="critical"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.environment }} has a critical {{ $labels.kind }} finding"
          description: "Run: fleetdiff history findings --environment {{ $labels.environment }} --state open"

      # A node that fails at launch and is replaced leaves a warning open for up to two and a half hours.
      - alert: FleetdiffDrift
        expr: max by (environment, kind) (fleetdiff_open_findings{severity="warning", kind!="coverage"}) > 0
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.environment }} has had a {{ $labels.kind }} finding for 3 hours"

      - alert: FleetdiffDyingCgroups
        expr: max by (environment, group) (fleetdiff_dying_cgroups{statistic="max"}) > 10000
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A node of {{ $labels.group }} holds {{ $value | humanize }} dying memory cgroups"

      # Spot and autoscaled nodes go stale all day, so this waits for a whole group.
      - alert: FleetdiffGroupSilent
        expr: >-
          max by (environment, group) (fleetdiff_nodes{state="fresh"}) == 0
          and max by (environment, group) (fleetdiff_nodes{state="stale"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "No node of {{ $labels.group }} reports"

  - name: fleetdiff-service
    rules:
      - alert: FleetdiffDown
        expr: absent(fleetdiff_build_info)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No replica of fleetdiff can be scraped

      - alert: FleetdiffNotEvaluating
        expr: time() - max(fleetdiff_last_evaluation_timestamp_seconds) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The fleet has not been evaluated for 15 minutes, so its findings are out of date

      - alert: FleetdiffScheduleOverdue
        expr: time() - max by (schedule) (fleetdiff_schedule_next_run_timestamp_seconds) > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The schedule {{ $labels.schedule }} is overdue"

      - alert: FleetdiffDeliveriesFailing
        expr: max(fleetdiff_deliveries{state=~"retrying|failed"}) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Reports are not reaching a destination
          description: "Run: fleetdiff report deliveries"
