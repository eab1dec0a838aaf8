"""The forward pass: chapter 11's online softmax, for LANES queries at a time. A name ending in _t is a transpose."""

from .compiling import inlined
from .host import KEY_TILE, LANES, QUERY_TILE
from .jobs import Job, head_of, next_task, scratch
from .matrices import Matrix, copy, fill, whole_vectors
from .product import multiply
from .tiles import (
    LOWEST,
    copy_padded,
    drop,
    key_tile,
    kv_head_of,
    query_tile,
    score,
    visible_keys,
)
from .vectors import exp, fma, load, maximum, splat, store

SLOTS = 4  # Of scratch memory, for each tile of a panel.
SHORT_RUN = 8  # The total divides every weight, so it is summed in short runs, which round least.
TOP, TOTAL = 0, 1  # The rows of the statistics: each query's largest score, and its sum of exp(score - top).


def attend(worker: int, _: int, job: Job) -> None:
    """A task is a panel: a few tiles of one head's queries, which use each tile of keys while it is in the cache.

    The last panels go first, as causal ones take longest.
    """
    height = job.panel * QUERY_TILE
    panels = (job.q.rows + height - 1) // height
    task = next_task(job)
    while task < job.q.batch * job.q.heads * panels:
        batch, head = divmod(task // panels, job.q.heads)
        start = (panels - 1 - task % panels) * height
        stop = min(start + height, job.q.rows)
        for first in range(start, stop, QUERY_TILE):
            _begin(job, worker, batch, head, query_tile(job, first))
        for first_key in range(0, visible_keys(job, slice(start, stop)), KEY_TILE):
            for first in range(start, stop, QUERY_TILE):
                queries = query_tile(job, first)
                if first_key < visible_keys(job, queries):
                    _add_keys(job, worker, batch, head, queries, key_tile(job, queries, first_key))
        for first in range(start, stop, QUERY_TILE):
            _finish(job, worker, batch, head, query_tile(job, first))
        task = next_task(job)


@inlined
def _state(job: Job, worker: int, queries: slice) -> tuple[Matrix, Matrix, Matrix]:
    """Where a tile of queries keeps q_t, out_t and its statistics."""
    slot, columns = (
        queries.start // QUERY_TILE % job.panel * SLOTS,
        whole_vectors(queries.stop - queries.start),
    )
    return (
        scratch(job, worker, slot + 1, job.q.columns, columns),
        scratch(job, worker, slot + 2, job.v.columns, columns),
        scratch(job, worker, slot + 3, 2, columns),
    )


@inlined
def _begin(job: Job, worker: int, batch: int, head: int, queries: slice) -> None:
    q_t, out_t, statistics = _state(job, worker, queries)
    copy_padded(q_t, head_of(job.q, batch, head)[queries].T)
    fill(out_t, 0.0)
    fill(statistics[TOP:TOTAL], LOWEST)
    fill(statistics[TOTAL:], 0.0)


@inlined
def _add_keys(job: Job, worker: int, batch: int, head: int, queries: slice, keys: slice) -> None:
    q_t, out_t, statistics = _state(job, worker, queries)
    k, v = head_of(job.k, batch, kv_head_of(job, head)), head_of(job.v, batch, kv_head_of(job, head))
    tile = scratch(job, worker, 0, keys.stop - keys.start, q_t.shape[1])
    score(tile, k, q_t, job, batch, head, queries, keys)
    _online_softmax(tile, statistics, out_t)
    if job.dropout:
        drop(tile, job, batch, head, keys.start, queries.start)
    multiply(out_t, v[keys].T, tile, 1.0, True)


@inlined
def _finish(job: Job, worker: int, batch: int, head: int, queries: slice) -> None:
    _, out_t, statistics = _state(job, worker, queries)
    for column in range(0, out_t.shape[1], LANES):
        # The top score adds exactly 1 to the total. So this changes only a query with no key, to give 0 / 1.
        total = maximum(splat(1.0), load(statistics, TOTAL, column))
        store(statistics, TOTAL, column, total)
        for row in range(len(out_t)):
            store(out_t, row, column, load(out_t, row, column) / total)
    count = queries.stop - queries.start
    copy(head_of(job.out, batch, head)[queries], out_t[:, :count].T)
    copy(head_of(job.statistics, batch, head)[:, queries], statistics[:, :count])


@inlined
def _online_softmax(tile: Matrix, statistics: Matrix, out_t: Matrix) -> None:
    """Turn the scores into exp(score - top), and shrink what was summed under an earlier, lower top."""
    for column in range(0, tile.shape[1], LANES):
        top = old_top = load(statistics, TOP, column)
        for row in range(len(tile)):
            top = maximum(load(tile, row, column), top)
        total = splat(0.0)
        for start in range(0, len(tile), SHORT_RUN):
            run = splat(0.0)
            for row in range(start, min(start + SHORT_RUN, len(tile))):
                weights = exp(load(tile, row, column) - top)
                store(tile, row, column, weights)
                run += weights
            total += run
        shrink = exp(old_top - top)
        store(statistics, TOP, column, top)
        store(statistics, TOTAL, column, fma(shrink, load(statistics, TOTAL, column), total))
        for row in range(len(out_t)):
            store(out_t, row, column, shrink * load(out_t, row, column))
