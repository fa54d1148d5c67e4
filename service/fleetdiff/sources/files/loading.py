"""Snapshots from files, as documents or as the engine's nodes."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from fleetdiff.budget.allowance import Allowance
from fleetdiff.budget.splitting import split_within
from fleetdiff.facts.split import Earlier, split
from fleetdiff.model.errors import InputError
from fleetdiff.model.node import Node, Template
from fleetdiff.model.snapshot import Snapshot
from fleetdiff.sources.files.reading import Piece, pieces, snapshot_paths

Progress = Callable[[int, int], None]  # bytes of the files read so far, and in all


_BATCH_BYTES = 8 * 1024 * 1024
_MOST_WORKERS = 4


def read_snapshots(paths: Iterable[Path | str]) -> Iterator[Snapshot]:
    for path in snapshot_paths(paths):
        for piece in pieces(path):
            yield from piece.snapshots()


def load_nodes(
    paths: Iterable[Path | str], progress: Progress | None = None, allowance: Allowance | None = None
) -> list[Node]:
    """Every snapshot in the files as a node, on several cores when there is much to read."""
    files = snapshot_paths(paths)
    total, done = sum(os.path.getsize(path) for path in files), 0
    nodes: list[Node] = []
    templates: dict[str, Template] = {}
    shared: dict[Any, Any] = {}
    collecting = gc.isenabled()
    gc.disable()  # millions of short-lived objects and no cycles: looking for cycles would double the time
    try:
        for size, batch in _split_batches(_batches(files), partial(_split_batch, allowance=allowance)):
            for node in batch:
                _share(node, templates, shared)
            nodes += batch
            done += size
            if progress:
                progress(min(done, total), total)
    finally:
        if collecting:
            gc.enable()
    if not nodes:
        raise InputError(f"no snapshots in {', '.join(map(str, files[:3]))}")
    return nodes


def stream_nodes(paths: Iterable[Path | str]) -> Iterator[Node]:
    """The same nodes in the files' order, with only a few batches in memory at a time."""
    for _, batch in _split_batches(_batches(snapshot_paths(paths)), partial(_split_batch, is_history=True)):
        yield from batch


def _batches(files: Sequence[Path]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for path in files:
        for piece in pieces(path):
            batch.append(piece)
            size += piece.work
            if size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    yield batch


def _split_batches(
    batches: Iterator[list[Piece]], split_batch: Callable[[Sequence[Piece]], tuple[int, list[Node]]]
) -> Iterator[tuple[int, list[Node]]]:
    """In the files' order, so that the error reported is the first one."""
    first = next(batches)
    second = next(batches, None)
    workers = min(_MOST_WORKERS, len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    yield split_batch(first)
    if second is None:
        return
    if workers == 1:
        yield split_batch(second)
        yield from map(split_batch, batches)
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(workers, context, initializer=gc.disable) as pool:
        running = [pool.submit(split_batch, second)]
        for batch in batches:
            running.append(pool.submit(split_batch, batch))
            if len(running) > 2 * workers:
                yield running.pop(0).result()
        for future in running:
            yield future.result()


def _split_batch(
    batch: Sequence[Piece], *, is_history: bool = False, allowance: Allowance | None = None
) -> tuple[int, list[Node]]:
    templates: dict[str, Template] = {}
    earlier: Earlier | None = {} if is_history else None
    nodes = []
    for piece in batch:
        for snapshot in piece.snapshots():
            nodes.append(split_within(allowance, split, snapshot) if allowance else split(snapshot, earlier))
            _share(nodes[-1], templates, {})
    return sum(piece.size for piece in batch), nodes


def _share(node: Node, templates: dict[str, Template], shared: dict[Any, Any]) -> None:
    """Keep one copy of each template and of each set of labels."""
    node.templates = {name: templates.setdefault(each.digest, each) for name, each in node.templates.items()}
    node.labels = shared.setdefault(tuple(node.labels.items()), node.labels)
