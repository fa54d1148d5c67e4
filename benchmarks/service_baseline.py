"""The obvious design, to measure against: each whole snapshot as JSONB, and a GROUP BY over the newest ones.

It is given every fair advantage. Python never parses a snapshot, connections are pooled and statements prepared,
bodies are compressed with LZ4, the newest are found by index, and nothing is authenticated or judged.
"""

import asyncio
import gzip
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager, suppress

import httpx
import orjson
import psycopg
from fastapi import FastAPI, Request, Response

from tests.support.postgres import free_port

POOL = 16
SCHEMA = """
    CREATE TABLE snapshots (node_id text NOT NULL, collected_at timestamptz NOT NULL, body jsonb NOT NULL);
    CREATE INDEX ON snapshots (node_id, collected_at DESC)
"""
INSERT = """
    WITH given AS MATERIALIZED (SELECT %s::text::jsonb AS body)
    INSERT INTO snapshots SELECT body->'node'->>'id', (body->>'collected_at')::timestamptz, body FROM given
"""
# Equal entries are counted before they are opened, which is quicker than grouping every leaf of every node.
REPORT = """
    WITH newest AS MATERIALIZED (
        SELECT body->'labels'->>'cluster' AS cluster, body
        FROM (SELECT DISTINCT ON (node_id) body FROM snapshots ORDER BY node_id, collected_at DESC) AS each_node
    ), entries AS (
        SELECT cluster, section.key AS section, entry.key AS entry, entry.value, count(*)::int AS nodes
        FROM newest, jsonb_each(body->'sections') AS section, jsonb_each(section.value) AS entry
        GROUP BY 1, 2, 3, 4
    ), leaves AS (
        SELECT section, entry, leaf.key AS leaf, leaf.value, min(cluster) AS cluster, sum(nodes) AS nodes
        FROM entries, jsonb_each_text(
            CASE jsonb_typeof(value) WHEN 'object' THEN value ELSE jsonb_build_object('', value) END
        ) AS leaf
        GROUP BY 1, 2, 3, 4
    )
    SELECT section, entry, leaf, count(*), min(cluster), max(nodes) FROM leaves GROUP BY 1, 2, 3 HAVING count(*) > 1
"""
# The planner cannot see into jsonb_each. Left alone it would sort and memoize, where hashing is much quicker.
TUNING = """
    SET work_mem = '1GB'; SET jit = off;
    SET enable_sort = off; SET enable_incremental_sort = off; SET enable_memoize = off
"""


@asynccontextmanager
async def _lifespan(app):
    app.state.pool = asyncio.Queue()
    for _ in range(POOL):
        connection = await psycopg.AsyncConnection.connect(os.environ["BASELINE_URL"], autocommit=True)
        await connection.execute(TUNING)
        app.state.pool.put_nowait(connection)
    yield


app = FastAPI(lifespan=_lifespan)


async def _execute(statement, parameters=None):
    connection = await app.state.pool.get()
    try:
        cursor = await connection.execute(statement, parameters, prepare=True)
        return await cursor.fetchall() if cursor.description else None
    finally:
        app.state.pool.put_nowait(connection)


@app.post("/api/v1/snapshots")
async def store(request: Request):
    await _execute(INSERT, [gzip.decompress(await request.body()).decode()])
    return Response(b"{}", media_type="application/json")


@app.get("/api/v1/report")
async def report():
    return Response(orjson.dumps(await _execute(REPORT)), media_type="application/json")


def create_schema(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SCHEMA)
        with suppress(psycopg.errors.FeatureNotSupported, psycopg.errors.SyntaxError):  # a build without LZ4
            connection.execute("ALTER TABLE snapshots ALTER body SET COMPRESSION lz4")


def load(url, snapshots):
    with psycopg.connect(url) as connection, connection.cursor().copy("COPY snapshots FROM STDIN") as copy:
        for snapshot in snapshots:
            copy.write_row((snapshot["node"]["id"], snapshot["collected_at"], orjson.dumps(snapshot).decode()))


@contextmanager
def serving(database_url, workers=1):
    """Yields its address and its process."""
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"{__name__}:app", "--port", str(port), "--log-level", "warning"]
    command += ["--workers", str(workers)]
    process = subprocess.Popen(command, env={**os.environ, "BASELINE_URL": database_url})
    try:
        while not _answers(url := f"http://127.0.0.1:{port}"):
            if process.poll() is not None:
                raise RuntimeError("the baseline did not start")
            time.sleep(0.1)
        yield url, process
    finally:
        process.terminate()
        process.wait()


def _answers(url):
    try:
        return httpx.get(f"{url}/openapi.json").is_success
    except httpx.TransportError:
        return False
