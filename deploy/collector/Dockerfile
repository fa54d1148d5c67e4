# The DaemonSet's image. From the repository's root:
#   make collector && docker build -f deploy/collector/Dockerfile -t fleetdiff-collector dist
FROM python:3.13-slim
COPY fleetdiff-collector.pyz /usr/local/bin/fleetdiff-collector
ENTRYPOINT ["python3", "/usr/local/bin/fleetdiff-collector"]
