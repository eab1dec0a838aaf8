"""What both passes do to a tile. A tile is held as keys × queries, so each lane of a vector is one query."""

import math

import numpy as np
from numba import types

from .compiling import compiled, inlined
from .host import KEY_TILE, LANES, QUERY_TILE, REAL
from .jobs import JOB, Job, head_of
from .matrices import MATRIX, Matrix, copy, fill
from .product import multiply
from .vectors import coin_flips, load, replace_first, splat, store

# The running maximum starts here and not at -inf, so a query with no keys yet never computes -inf - -inf.
LOWEST = float(np.finfo(REAL.name).min)


@inlined
def copy_padded(out: Matrix, source: Matrix) -> None:
    """Copy into a matrix of whole vectors, with zeros in the lanes that are left over."""
    if source.shape[1] < out.shape[1]:
        fill(out, 0.0)
    copy(out[:, : source.shape[1]], source)


@inlined
def copy_mask(scores: Matrix, job: Job, batch: int, head: int, queries: slice, keys: slice) -> None:
    """Write what the mask adds to these scores, as keys × queries."""
    if job.boolean_mask:
        copy(scores, head_of(job.mask, batch, head, np.bool_)[queries, keys].T)
    else:
        copy(scores, head_of(job.mask, batch, head)[queries, keys].T)


@compiled(
    types.void(MATRIX, MATRIX, MATRIX, JOB, types.intp, types.intp, types.slice2_type, types.slice2_type)
)
def score(
    scores: Matrix, k: Matrix, q_t: Matrix, job: Job, batch: int, head: int, queries: slice, keys: slice
) -> None:
    """scores = scale · K Qᵀ + mask, with -inf for the keys that lie in a causal query's future."""
    masked, count = job.mask.address != 0, queries.stop - queries.start
    if masked:
        fill(scores[:, count - count % LANES :], 0.0)
        copy_mask(scores[:, :count], job, batch, head, queries, keys)
    multiply(scores, k[keys], q_t, job.scale, masked)
    if job.causal:
        for row in range(max(queries.start - keys.start + 1, 0), len(scores)):
            earlier = keys.start + row - queries.start  # So many of the queries come before this key.
            for column in range(0, earlier, LANES):
                store(
                    scores,
                    row,
                    column,
                    replace_first(load(scores, row, column), earlier - column, splat(-math.inf)),
                )


@inlined
def visible_keys(job: Job, queries: slice) -> int:
    """How many keys the last of these queries can see. Tiles beyond that are never computed."""
    return min(job.k.rows, queries.stop) if job.causal else job.k.rows


@inlined
def query_tile(job: Job, first: int) -> slice:
    return slice(first, min(first + QUERY_TILE, job.q.rows))


@inlined
def key_tile(job: Job, queries: slice, first: int) -> slice:
    return slice(first, min(first + KEY_TILE, visible_keys(job, queries)))


@inlined
def kv_head_of(job: Job, head: int) -> int:
    return head // (job.q.heads // job.k.heads)


@compiled(types.void(MATRIX, JOB, types.intp, types.intp, types.intp, types.intp))
def drop(tile: Matrix, job: Job, batch: int, head: int, first_row: int, first_column: int) -> None:
    """Apply dropout. What is dropped depends on the seed and the place alone, so both passes drop the same."""
    for row in range(len(tile)):
        place = (batch * job.q.heads + head) * max(job.q.rows, job.k.rows) + first_row + row
        # The constants are SplitMix64's, which makes unrelated seeds out of consecutive numbers.
        seed = np.uint64(job.seed) + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
        seed = (seed ^ seed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        seed = (seed ^ seed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        seed ^= seed >> np.uint64(31)
        for column in range(0, tile.shape[1], LANES):
            factors = coin_flips(seed, first_column + column, job.dropout) * splat(job.dropout_gain)
            store(tile, row, column, load(tile, row, column) * factors)
