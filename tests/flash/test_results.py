"""What every path must compute. `test_targets.py` runs this file again for other processors, and for Triton."""

import math
import os
from functools import partial

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from attention_cases import LENGTHS, assert_accurate, plain_case, random_case, reference
from attnlab.flash import flash_attention

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
PATHS = ["pytorch", "numba", "numba in float64"] + ["triton"] * (INTERPRETED or torch.cuda.is_available())
# Few queries, one tile of keys, and several ragged tiles each have code of their own.
SIZES = [(2, 70), (30, 40), (70, 90)]


@pytest.fixture(params=PATHS)
def path(request):
    return request.param


@pytest.fixture
def attend(path):
    def on_gpu(*tensors, **options):
        return flash_attention(*(x if x is None else x.cuda() for x in tensors), **options, path=path).cpu()

    def in_float64(q, k, v, *mask, **options):
        return flash_attention(q.double(), k.double(), v.double(), *mask, **options, path="numba").to(q.dtype)

    if path == "numba in float64":
        return in_float64
    return on_gpu if path == "triton" and not INTERPRETED else partial(flash_attention, path=path)


def assert_matches_reference(case, attend, oracle=reference):
    exact = [x.to(case.q.dtype) for x in case.results(oracle, torch.float64)]
    torch.testing.assert_close(case.results(attend), exact, atol=2e-5, rtol=2e-5)


def test_random_cases_are_as_accurate_as_pytorch(attend, path):
    slow = path == "triton" and INTERPRETED
    for seed in range(8 if slow else 100):
        assert_accurate(random_case(seed, LENGTHS[:12] if slow else LENGTHS), attend)


def test_numba_keeps_all_the_digits_of_float64():
    for seed in range(20):
        case = random_case(seed, dtype=torch.float64)
        ours = case.results(partial(flash_attention, path="numba"))
        torch.testing.assert_close(ours, case.results(reference), atol=1e-12, rtol=0)


@pytest.mark.parametrize(("queries", "keys"), [(70, 70), (30, 90), (90, 30), (2, 70), (3, 1)])
def test_causal_masks_start_at_the_top_left(attend, queries, keys):
    assert_matches_reference(plain_case(queries, keys, kv_heads=1, is_causal=True), attend)


@pytest.mark.parametrize(("keys", "causal"), [(70, False), (1100, True)])
def test_enough_queries_for_several_tiles_to_share_the_keys(attend, path, keys, causal):
    if path == "triton" and INTERPRETED:
        pytest.skip("Too slow for Triton's interpreter.")
    assert_matches_reference(plain_case(1100, keys, heads=1, is_causal=causal), attend)


def test_one_query_a_head_with_shared_keys_and_a_mask_for_each_head(attend):
    mask = torch.randn(6, 1, 70, generator=torch.Generator().manual_seed(1))
    assert_matches_reference(plain_case(1, 70, heads=6, kv_heads=2, mask=mask), attend)


@pytest.mark.parametrize(("queries", "keys"), SIZES)
@pytest.mark.parametrize("additive", [False, True])
def test_a_query_with_no_key_gives_zeros(attend, queries, keys, additive):
    allowed = torch.ones(queries, keys, dtype=torch.bool)
    allowed[0], allowed[1, :-1] = False, False  # The second query finds its only key in the last tile.
    case = plain_case(
        queries, keys, heads=1, mask=torch.where(allowed, 0, -math.inf) if additive else allowed
    )
    out, grad_q, *_ = case.results(attend)
    assert not out[:, :, 0].any() and not grad_q[:, :, 0].any()
    assert_matches_reference(case, attend)


@pytest.mark.parametrize(("queries", "keys"), SIZES)
@pytest.mark.parametrize("blocked", [-1e30, torch.finfo(torch.float32).min])
def test_a_row_blocked_by_a_finite_number_still_sums_to_one(attend, queries, keys, blocked):
    mask = torch.zeros(queries, keys)
    mask[0], mask[1, ::2] = blocked, blocked
    assert_matches_reference(plain_case(queries, keys, heads=1, mask=mask), attend)


@pytest.mark.parametrize(("queries", "keys"), SIZES)
def test_huge_scores_of_either_sign_do_not_overflow(attend, queries, keys):
    case = plain_case(queries, keys, heads=1, scale=1.0)
    case.q, case.k = case.q.round(), case.k.round()  # Whole numbers, so that the scores are exact.
    case.q[..., 0], case.k[..., 0] = 1e4 * (-1) ** torch.arange(queries), 1
    out, _, _, grad_v = case.results(attend)
    exact_out, _, _, exact_grad_v = case.results(reference, torch.float64)
    torch.testing.assert_close((out, grad_v), (exact_out.float(), exact_grad_v.float()))


@pytest.mark.parametrize(("queries", "keys"), SIZES)
@pytest.mark.parametrize("where", ["q", "k", "v", "mask", "grad_out"])
def test_nan_spreads_as_in_pytorch(attend, queries, keys, where):
    mask = torch.zeros(1, 1, queries, keys)
    mask[..., 0, 1] = -math.inf  # Blocking a key does not stop its NaN.
    case = plain_case(queries, keys, heads=1, mask=mask)
    getattr(case, where)[0, 0, 1, 3] = math.nan
    ours, theirs = case.results(attend), case.results(scaled_dot_product_attention)
    assert any(x.isnan().any() for x in ours)
    torch.testing.assert_close(ours, theirs, equal_nan=True)


def test_a_nan_key_reaches_only_the_causal_queries_that_see_it(attend):
    case = plain_case(70, 70, is_causal=True)
    case.k[0, 0, 40, 3] = math.nan
    ours, theirs = (f(case.q, case.k, case.v, is_causal=True) for f in (attend, scaled_dot_product_attention))
    torch.testing.assert_close(ours, theirs, equal_nan=True)
    assert ours.isnan().sum() == 30 * 16


@pytest.mark.parametrize(("queries", "keys"), SIZES)
def test_nothing_beside_a_tensor_is_read(attend, path, queries, keys):
    # Widened later, a tensor would be copied away from what surrounds it.
    dtype = torch.float64 if path == "numba in float64" else torch.float32
    case = plain_case(queries, keys, width=21, heads=1, mask=torch.zeros(queries, keys))
    for name in ("q", "k", "v", "mask", "grad_out"):
        surrounded = torch.nn.functional.pad(getattr(case, name).to(dtype), (1, 16, 1, 16), value=math.nan)
        setattr(case, name, surrounded[..., 1:-16, 1:-16])
    assert_matches_reference(case, attend)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_as_accurate_as_pytorch(attend, path, dtype):
    if path == "triton" and INTERPRETED and dtype == torch.bfloat16:
        pytest.skip("Triton's interpreter cannot multiply bfloat16.")
    case = plain_case(70, 90, heads=1, is_causal=True)
    case.q, case.k, case.v, case.grad_out = (x.to(dtype) for x in (case.q, case.k, case.v, case.grad_out))
    assert_accurate(case, attend)


def dropout_factors(attend, shape, dropout, seed=0):
    """With equal scores and the identity as values, the output shows what each weight was multiplied by."""
    *leading, queries, keys = shape
    q, k = torch.zeros(*leading, queries, keys), torch.zeros(*leading, keys, keys)
    torch.manual_seed(seed)
    return keys * attend(q, k, torch.eye(keys).expand_as(k), dropout_p=dropout)


@pytest.mark.parametrize("shape", [(2, 2, 100, 100), (4, 4, 2, 120)])
def test_dropout_drops_each_weight_independently_with_its_chance(attend, shape):
    chance = 0.3
    factors, with_next_seed = (dropout_factors(attend, shape, chance, seed) for seed in (0, 1))
    torch.testing.assert_close(factors, (factors != 0) / (1 - chance))
    flips, others = (
        ((x == 0).double() - chance) / math.sqrt(chance * (1 - chance)) for x in (factors, with_next_seed)
    )
    samples = {"the chance": flips, "seeds": flips * others}
    for axis, size in enumerate(shape):
        for step in (step for step in (1, 2, 4, 8, 16, 32, 48, 64) if step < size):
            pair = flips.narrow(axis, 0, size - step) * flips.narrow(axis, step, size - step)
            samples[f"{step} apart on axis {axis}"] = pair
    for name, sample in samples.items():  # Each entry has mean 0 and variance 1.
        assert abs(sample.mean()) * math.sqrt(sample.numel()) < 4.5, name


@pytest.mark.parametrize(("queries", "keys"), SIZES)
def test_both_passes_use_one_dropout_mask(attend, queries, keys):
    factors = dropout_factors(attend, (1, 2, queries, keys), 0.4)
    case = plain_case(queries, keys, width=keys, kv_heads=1)
    torch.manual_seed(0)
    assert_matches_reference(case, partial(attend, dropout_p=0.4), partial(reference, factors=factors))


def test_certain_dropout_gives_zeros(attend):
    assert not any(x.any() for x in plain_case(20, 20, dropout_p=1.0).results(attend))
