"""`flash_attention`: chooses a path, and ties its two passes into autograd."""

import functools
import importlib
from typing import Any, Literal, NoReturn, Protocol

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.autograd import forward_ad

from attnlab.flash import arguments
from attnlab.flash.arguments import Options, written_out

PathName = Literal["pytorch", "numba", "triton"]
# Imported on first use, since Numba and Triton are slow to load.
_MODULES = {"pytorch": "portable", "numba": "cpu.passes", "triton": "cuda"}
# Narrower heads are worked in float64. In float32, one call in 100 has over twice the error of PyTorch's.
_LEAST_FLOAT32_WIDTH = 16
_PLAIN = {Tensor, torch.nn.Parameter, type(None)}
_ADVICE = "For that, use attnlab.multi_head.attention, which holds all the scores."


class Path(Protocol):
    """A module that computes attention on arguments in the form that `arguments` describes."""

    DTYPES: tuple[torch.dtype, ...]  # Any other is widened to the first of these.

    def forward(
        self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, options: Options
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output, and the few numbers per query from which `backward` recomputes its weights."""

    def backward(self, *saved: Any) -> tuple[Tensor | None, ...]:
        """From (q, k, v, mask, out, statistics, grad_out, options), return the gradients of the first four."""


def flash_attention(
    query: Float[Tensor, "*batch queries d"],
    key: Float[Tensor, "*batch keys d"],
    value: Float[Tensor, "*batch keys d_v"],
    attn_mask: Bool[Tensor, "*batch queries keys"] | Float[Tensor, "*batch queries keys"] | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    path: PathName | None = None,
) -> Float[Tensor, "*batch queries d_v"]:
    """Compute softmax(scale · Q Kᵀ + mask) V without ever holding the scores (Dao et al. 2022).

    The arguments are those of `torch.nn.functional.scaled_dot_product_attention`. A boolean mask is True
    where a query may attend, and any other is added to the scores. With `is_causal`, query i sees keys 0
    to i. A query with no allowed key gives zeros.

    By default the Numba kernel serves what it can, and tiling in PyTorch the rest. `path` insists on one
    of them, or on the Triton kernel for CUDA, which is never the default.
    """
    if torch.compiler.is_dynamo_compiling():  # It cannot trace a kernel, so it must run this call as it is.
        untraced = torch.compiler.disable(flash_attention)
        return untraced(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa, path=path)
    if torch._C._are_functorch_transforms_active():
        raise NotImplementedError(
            f"flash_attention does not work under torch.func (vmap, grad, jvp). {_ADVICE}"
        )
    q, k, v, mask = query, key, value, attn_mask
    device = "cpu" if q.is_cpu else q.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        low = torch.get_autocast_dtype(device)
        q, k, v = (x.to(low) if x.is_floating_point() and x.dtype != torch.float64 else x for x in (q, k, v))
        with torch.autocast(device, enabled=False):
            return flash_attention(q, k, v, mask, dropout_p, is_causal, scale, enable_gqa, path=path)

    arguments.check_tensors(q, k, v, mask)
    q, k, v, leading = arguments.to_four_axes(q, k, v, enable_gqa)
    _, heads, queries, d = q.shape
    _, kv_heads, keys, d_v = v.shape
    if mask is not None:
        mask = written_out(arguments.mask_to_four_axes(mask, (*leading, queries, keys)))
    regrouped = queries == 1 and kv_heads < heads and not is_causal
    if regrouped:
        q, mask = arguments.group_as_queries(q, mask, kv_heads)
    options = arguments.make_options(d, dropout_p, is_causal, scale)
    chosen = _choose(path, q, k, v, mask)

    dtype = q.dtype
    if dtype not in chosen.DTYPES:
        q, k, v = (x.to(chosen.DTYPES[0]) for x in (q, k, v))
    if mask is not None and mask.dtype not in (torch.bool, q.dtype):
        mask = mask.to(torch.promote_types(q.dtype, torch.float32))
    q, k, v = written_out(q), written_out(k), written_out(v)
    if _is_recorded(q, k, v, mask):
        out = _Attention.apply(q, k, v, mask, options, chosen)
    else:  # Autograd's wrapper would be a quarter of a small call.
        out, _ = chosen.forward(q, k, v, mask, options)
    if regrouped or len(leading) != 2:
        out = out.reshape(*leading, queries, d_v)
    return out if out.dtype == dtype else out.to(dtype)


def _choose(name: PathName | None, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Path:
    if name is not None and name not in _MODULES:
        raise ValueError(f"path must be one of {', '.join(map(repr, _MODULES))}, not {name!r}.")
    if name == "pytorch" or not (q.numel() and v.numel()):  # The kernels may assume that no axis is empty.
        return _load(_MODULES["pytorch"])
    if name == "triton" and q.dtype == torch.float64:
        obstacle = "float64"
    elif mask is not None and mask.requires_grad and torch.is_grad_enabled():
        obstacle = "a mask that needs a gradient"
    elif not {type(q), type(k), type(v), type(mask)} <= _PLAIN:
        obstacle = "subclasses of Tensor"  # These may have no memory for a kernel to read.
    elif torch._C._len_torch_dispatch_stack():
        obstacle = "a tracer or other dispatch mode"  # It would not see the kernel's work.
    elif name != "triton" and not q.is_cpu:
        obstacle = f"tensors on {q.device}"
    elif name != "triton" and _needs_float64(q, v):
        return _load("cpu_float64.passes")
    else:
        return _load(_MODULES[name or "numba"])
    if name is not None:
        raise ValueError(f"The {name} path does not serve {obstacle}. Leave `path` out to get one that does.")
    return _load(_MODULES["pytorch"])


def _needs_float64(q: Tensor, v: Tensor) -> bool:
    narrow = min(q.shape[3], v.shape[3]) < _LEAST_FLOAT32_WIDTH
    return q.dtype == torch.float64 or (narrow and q.dtype == torch.float32)


def _is_recorded(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> bool:
    learning = (
        q.requires_grad or k.requires_grad or v.requires_grad or (mask is not None and mask.requires_grad)
    )
    return (learning and torch.is_grad_enabled()) or forward_ad._current_level >= 0 or torch._C._is_tracing()


@functools.cache
def _load(module: str) -> Any:
    return importlib.import_module(f"attnlab.flash.{module}")


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, options: Options, path: Path
    ) -> Tensor:
        out, statistics = path.forward(q, k, v, mask, options)
        ctx.save_for_backward(q, k, v, mask, out, statistics)
        ctx.options, ctx.path = options, path
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        saved = (*ctx.saved_tensors, written_out(grad_out), ctx.options)
        recording = torch.is_grad_enabled()  # Here that means `create_graph=True`.
        gradients = _Gradients.apply(ctx.path, *saved) if recording else ctx.path.backward(*saved)
        return *gradients, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> NoReturn:
        raise NotImplementedError(f"flash_attention has no forward-mode derivative. {_ADVICE}")


class _Gradients(torch.autograd.Function):
    """Gradients that refuse to be differentiated. Left as constants, they would silently give zero."""

    @staticmethod
    def forward(ctx: Any, path: Path, *saved: Any) -> tuple[Tensor | None, ...]:
        return path.backward(*saved)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> NoReturn:
        raise NotImplementedError(f"flash_attention has no second derivative (double backward). {_ADVICE}")
