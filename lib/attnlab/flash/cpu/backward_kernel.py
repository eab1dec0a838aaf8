"""The backward pass, which recomputes each tile's weights P from the statistics (Dao et al. 2022, appendix B).

    dV = Pᵀ dO      dP = dO Vᵀ      dS = P ∘ (dP - delta)      dQ = scale · dS K      dK = scale · dSᵀ Q

where delta is each query's dO · O. A name ending in _t is a transpose.
"""

from .compiling import inlined
from .forward_kernel import TOP, TOTAL
from .host import KEY_TILE, LANES, QUERY_TILE
from .jobs import Job, head_of, next_task, scratch
from .matrices import Matrix, copy, fill, whole_vectors
from .product import RUN, multiply
from .tiles import copy_padded, drop, key_tile, kv_head_of, query_tile, score, visible_keys
from .vectors import exp, fma, load, splat, store

SLOTS = 9  # Of scratch memory, for each tile of a panel.


def differentiate(worker: int, _: int, job: Job) -> None:
    """A task is one key head with all its query heads, so that no two workers add to the same gradient.

    With too few heads for the workers, the panels of queries and the key tiles are each dealt into `parts`, and
    the kernel runs that many turns. In a turn, query part i meets only key part i + turn.
    """
    group, height = job.q.heads // job.k.heads, job.panel * QUERY_TILE
    task = next_task(job)
    while task < job.k.batch * job.k.heads * job.parts:
        batch, kv_head = divmod(task // job.parts, job.k.heads)
        query_part, key_part = task % job.parts, (task + job.turn) % job.parts
        if job.turn == 0:
            for first in range(key_part * KEY_TILE, job.k.rows, job.parts * KEY_TILE):
                fill(head_of(job.grad_k, batch, kv_head)[first : first + KEY_TILE], 0.0)
                fill(head_of(job.grad_v, batch, kv_head)[first : first + KEY_TILE], 0.0)
        for head in range(kv_head * group, (kv_head + 1) * group):
            for start in range(query_part * height, job.q.rows, job.parts * height):
                _differentiate_panel(
                    job, worker, batch, head, start, min(start + height, job.q.rows), key_part
                )
        task = next_task(job)


@inlined
def _differentiate_panel(
    job: Job, worker: int, batch: int, head: int, start: int, stop: int, key_part: int
) -> None:
    for first in range(start, stop, QUERY_TILE):
        _begin(job, worker, batch, head, query_tile(job, first))
    for first_key in range(key_part * KEY_TILE, visible_keys(job, slice(start, stop)), job.parts * KEY_TILE):
        for first in range(start, stop, QUERY_TILE):
            queries = query_tile(job, first)
            if first_key < visible_keys(job, queries):
                _add_keys(job, worker, batch, head, queries, key_tile(job, queries, first_key))
    for first in range(start, stop, QUERY_TILE):
        queries = query_tile(job, first)
        grad_q, grad_q_t = head_of(job.grad_q, batch, head)[queries], _state(job, worker, queries)[4]
        copy(grad_q, grad_q_t[:, : len(grad_q)].T)


@inlined
def _state(job: Job, worker: int, queries: slice) -> tuple[Matrix, ...]:
    """Where a tile of queries keeps q, q_t, grad_out, grad_out_t, grad_q_t, its statistics and its delta."""
    slot, count = queries.start // QUERY_TILE % job.panel * SLOTS, queries.stop - queries.start
    d, d_v, columns = job.q.columns, job.v.columns, whole_vectors(count)
    return (
        scratch(job, worker, slot + 2, count, d),
        scratch(job, worker, slot + 3, d, columns),
        scratch(job, worker, slot + 4, count, d_v),
        scratch(job, worker, slot + 5, d_v, columns),
        scratch(job, worker, slot + 6, d, columns),
        scratch(job, worker, slot + 7, 2, columns),
        scratch(job, worker, slot + 8, 1, columns),
    )


@inlined
def _begin(job: Job, worker: int, batch: int, head: int, queries: slice) -> None:
    q, q_t, grad_out, grad_out_t, grad_q_t, statistics, delta = _state(job, worker, queries)
    copy(q, head_of(job.q, batch, head)[queries])
    copy(grad_out, head_of(job.grad_out, batch, head)[queries])
    copy_padded(q_t, q.T)
    copy_padded(grad_out_t, grad_out.T)
    copy_padded(statistics, head_of(job.statistics, batch, head)[:, queries])
    if job.turn == 0:
        fill(grad_q_t, 0.0)
    else:
        copy_padded(grad_q_t, head_of(job.grad_q, batch, head)[queries].T)
    if visible_keys(job, queries) > KEY_TILE:
        out_t = scratch(job, worker, 0, len(grad_out_t), q_t.shape[1])
        copy_padded(out_t, head_of(job.out, batch, head)[queries].T)
        _dot_columns(delta, out_t, grad_out_t)


@inlined
def _add_keys(job: Job, worker: int, batch: int, head: int, queries: slice, keys: slice) -> None:
    q, q_t, grad_out, grad_out_t, grad_q_t, statistics, delta = _state(job, worker, queries)
    kv_head = kv_head_of(job, head)
    k, grad_k = head_of(job.k, batch, kv_head), head_of(job.grad_k, batch, kv_head)
    v, grad_v = head_of(job.v, batch, kv_head), head_of(job.grad_v, batch, kv_head)
    tile = scratch(job, worker, 0, keys.stop - keys.start, q_t.shape[1])  # S, and then P.
    grad_tile = scratch(job, worker, 1, keys.stop - keys.start, q_t.shape[1])  # dP, and then dS.
    score(tile, k, q_t, job, batch, head, queries, keys)
    _weigh(tile, statistics)
    multiply(grad_tile, v[keys], grad_out_t, 1.0, False)
    if job.dropout:
        drop(grad_tile, job, batch, head, keys.start, queries.start)
    if visible_keys(job, queries) <= KEY_TILE:
        _dot_columns(delta, tile, grad_tile)  # P · dP is delta too, and its rounding cancels dP's in dS.
    _softmax_gradient(grad_tile, tile, delta)
    if job.dropout:
        drop(tile, job, batch, head, keys.start, queries.start)
    multiply(grad_v[keys], tile[:, : len(q)], grad_out, 1.0, True)
    multiply(grad_k[keys], grad_tile[:, : len(q)], q, job.scale, True)
    multiply(grad_q_t, k[keys].T, grad_tile, job.scale, True)


@inlined
def _weigh(tile: Matrix, statistics: Matrix) -> None:
    """Turn S into P."""
    for column in range(0, tile.shape[1], LANES):
        top, share = load(statistics, TOP, column), splat(1.0) / load(statistics, TOTAL, column)
        for row in range(len(tile)):
            store(tile, row, column, exp(load(tile, row, column) - top) * share)


@inlined
def _softmax_gradient(grad_tile: Matrix, tile: Matrix, delta: Matrix) -> None:
    """Turn dP into dS."""
    for row in range(len(tile)):
        for column in range(0, tile.shape[1], LANES):
            excess = load(grad_tile, row, column) - load(delta, 0, column)
            store(grad_tile, row, column, load(tile, row, column) * excess)


@inlined
def _dot_columns(out: Matrix, a: Matrix, b: Matrix) -> None:
    """Sum a ∘ b down each column, in `multiply`'s order. Then dP - delta is exactly 0 for a query's only key."""
    for column in range(0, a.shape[1], LANES):
        total = splat(0.0)
        for start in range(0, len(a), RUN):
            run = splat(0.0)
            for row in range(start, min(start + RUN, len(a))):
                run = fma(load(a, row, column), load(b, row, column), run)
            total += run
        store(out, 0, column, total)
