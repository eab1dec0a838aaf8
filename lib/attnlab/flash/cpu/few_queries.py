"""Both passes for a few queries, as when a model writes one token against its cache.

In a tile most lanes would have no query, so here a lane is a key. A few rows of scores take only linear
memory, so they are held whole, and the softmax and its gradient are the ordinary ones.
The entries of a row must be adjacent in q, k, v and dO.
"""

import math

from numba import types

from .compiling import compiled, inlined
from .host import KEY_TILE, LANES, REAL
from .jobs import JOB, Job, head_of, scratch, share_of_tasks
from .matrices import MATRIX, Matrix, fill, prefetch, row_dots, whole_vectors
from .product import multiply
from .tiles import LOWEST, copy_mask, drop, kv_head_of
from .vectors import exp, fma, lane_max, lane_sum, load, maximum, splat, store

FORWARD_SLOTS, BACKWARD_SLOTS = 1, 2


def attend(worker: int, stop: int, job: Job) -> None:
    """A task is one head."""
    for task in share_of_tasks(job, worker, stop, job.q.batch * job.q.heads):
        batch, head = divmod(task, job.q.heads)
        weights = scratch(job, worker, 0, job.q.rows, whole_vectors(job.k.rows))
        _weigh(weights, job, batch, head)
        if job.dropout:
            drop(weights, job, batch, head, 0, 0)
        v = head_of(job.v, batch, kv_head_of(job, head))
        _blend(head_of(job.out, batch, head), weights, v, 1.0)


def differentiate(worker: int, stop: int, job: Job) -> None:
    """A task is one key head with all its query heads."""
    group = job.q.heads // job.k.heads
    for task in share_of_tasks(job, worker, stop, job.k.batch * job.k.heads):
        batch, kv_head = divmod(task, job.k.heads)
        k, grad_k = head_of(job.k, batch, kv_head), head_of(job.grad_k, batch, kv_head)
        v, grad_v = head_of(job.v, batch, kv_head), head_of(job.grad_v, batch, kv_head)
        weights = scratch(job, worker, 0, job.q.rows, whole_vectors(len(k)))
        grads = scratch(job, worker, 1, job.q.rows, whole_vectors(len(k)))  # dP, and then dS.
        for member in range(group):
            head = kv_head * group + member
            q, grad_out = head_of(job.q, batch, head), head_of(job.grad_out, batch, head)
            _weigh(weights, job, batch, head)
            fill(grads, 0.0)
            _add_dots(grads, grad_out, v, 1.0)
            if job.dropout:
                drop(grads, job, batch, head, 0, 0)
            _softmax_gradient(grads, weights)
            if job.dropout:
                drop(weights, job, batch, head, 0, 0)
            for first in range(0, len(k), KEY_TILE):
                keys = slice(first, min(first + KEY_TILE, len(k)))
                multiply(grad_v[keys], weights[:, keys].T, grad_out, 1.0, member > 0)
                multiply(grad_k[keys], grads[:, keys].T, q, job.scale, member > 0)
            _blend(head_of(job.grad_q, batch, head), grads, k, job.scale)


@inlined
def _softmax(scores: Matrix) -> None:
    for row in range(len(scores)):
        top = splat(LOWEST)
        for column in range(0, scores.shape[1], LANES):
            top = maximum(load(scores, row, column), top)
        top, total = splat(lane_max(top)), splat(0.0)
        for column in range(0, scores.shape[1], LANES):
            powers = exp(load(scores, row, column) - top)
            store(scores, row, column, powers)
            total += powers
        total = maximum(splat(1.0), splat(lane_sum(total)))  # Only a query with no key has less than 1.
        for column in range(0, scores.shape[1], LANES):
            store(scores, row, column, load(scores, row, column) / total)


@inlined
def _softmax_gradient(grads: Matrix, weights: Matrix) -> None:
    """Turn dP into dS = P ∘ (dP - delta), where delta is each row's P · dP."""
    for row in range(len(grads)):
        delta = splat(0.0)
        for column in range(0, grads.shape[1], LANES):
            delta = fma(load(weights, row, column), load(grads, row, column), delta)
        delta = splat(lane_sum(delta))
        for column in range(0, grads.shape[1], LANES):
            store(grads, row, column, load(weights, row, column) * (load(grads, row, column) - delta))


@compiled(types.void(MATRIX, MATRIX, MATRIX, REAL))
def _add_dots(out: Matrix, a: Matrix, b: Matrix, factor: float) -> None:
    """out += factor · a bᵀ."""
    for column in range(0, len(b), LANES):
        prefetch(b, column + 2 * LANES, LANES)
        for row in range(len(a)):
            store(out, row, column, fma(splat(factor), row_dots(a, row, b, column), load(out, row, column)))


@inlined
def _blend(out: Matrix, weights: Matrix, b: Matrix, factor: float) -> None:
    """out = factor · weights @ b, a tile at a time, so that b comes from main memory only once."""
    for first in range(0, len(b), KEY_TILE):
        rows = b[first : first + KEY_TILE]
        prefetch(b, first + KEY_TILE, KEY_TILE)
        multiply(out, weights[:, first : first + len(rows)], rows, factor, first > 0)


@compiled(types.void(MATRIX, JOB, types.intp, types.intp))
def _weigh(weights: Matrix, job: Job, batch: int, head: int) -> None:
    """weights = softmax(scale · Q Kᵀ + mask), as queries × keys, with zeros in the lanes that are left over."""
    q, k = head_of(job.q, batch, head), head_of(job.k, batch, kv_head_of(job, head))
    fill(weights, 0.0)
    if job.mask.address:
        copy_mask(weights[:, : len(k)].T, job, batch, head, slice(0, len(q)), slice(0, len(k)))
    _add_dots(weights, q, k, job.scale)
    for query in range(len(q)):
        for key in range(min(query + 1, len(k)) if job.causal else len(k), weights.shape[1]):
            weights[query, key] = -math.inf
    _softmax(weights)
