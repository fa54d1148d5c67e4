FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/fleetdiff/bin:$PATH PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/fleetdiff fleetdiff \
    && install -d -o fleetdiff -g fleetdiff -m 0700 /tokens

FROM base AS build
WORKDIR /src
COPY requirements.txt ./
RUN python -m venv /opt/fleetdiff && /opt/fleetdiff/bin/pip install -r requirements.txt
COPY pyproject.toml README.md ./
COPY collector collector
COPY migrations migrations
COPY service service
COPY web web
RUN /opt/fleetdiff/bin/pip install --no-deps .

FROM build AS tests
COPY requirements-dev.txt ./
# Some tests stop and start a Postgres of their own.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql && rm -rf /var/lib/apt/lists/* \
    && /opt/fleetdiff/bin/pip install -r requirements-dev.txt
COPY . .
RUN chown fleetdiff /src
USER 10001

FROM base AS service
COPY --from=build /opt/fleetdiff /opt/fleetdiff
USER 10001
WORKDIR /var/lib/fleetdiff
EXPOSE 8000
CMD ["fleetdiff", "serve", "--host", "0.0.0.0"]
