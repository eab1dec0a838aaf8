"""Chapter 02: how much of its input one output of a convolution, or of an RNN, can see."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from jaxtyping import Float
from matplotlib.patches import Rectangle
from PIL import Image
from torch import Tensor, nn

from attnlab import plots
from attnlab.data import DATA_DIR
from attnlab.experiments.seeds import SEEDS

# With the arguments of `attnlab.recurrent.rnn_unroll`.
Unroll = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]

_EYE_ROW, _EYE_COLUMN = 118, 152
_WIDTH = 64
_SENTENCES = 32


def draw_windows(sides: Sequence[int]) -> plots.Plot:
    """Show square windows of a photograph around one pixel, and then the whole of it."""
    photograph = np.asarray(Image.open(DATA_DIR / "photos" / "chelsea.png"))
    figure, (*close_ups, whole) = plots.panels(len(sides) + 1, 2.2, 2.3)
    for axes, side in zip(close_ups, sides, strict=True):
        left, top = _EYE_COLUMN - side / 2, _EYE_ROW - side / 2
        axes.imshow(photograph, interpolation="nearest")
        axes.set(xlim=(left, left + side), ylim=(top + side, top))
        axes.locator_params(nbins=3, integer=True)
        plots.label_axes(axes, f"{side} × {side} pixels", "column", "row")
        whole.add_patch(Rectangle((left, top), side, side, fill=False, edgecolor="white"))
    whole.imshow(photograph)
    plots.label_axes(whole, "the photograph", "column", "row")
    alt = "Ever wider windows on one pixel: a flat olive patch, a green blur, an eye, and then a cat's face."
    return plots.Plot(figure, alt)


def count_paths(layers: int, pixels: int) -> Float[Tensor, "layers pixels"]:
    """Return the gradient of each layer's middle output, in a stack of width-3 convolutions whose weights are 1."""
    with torch.enable_grad():
        row = signal = torch.zeros(1, pixels, requires_grad=True)
        gradients: list[Tensor] = []
        for _ in range(layers):
            signal = nn.functional.conv1d(signal, torch.ones(1, 1, 3), padding="same")
            gradients += torch.autograd.grad(signal[0, pixels // 2], row, retain_graph=True)
    return torch.cat(gradients)


def influence(
    unroll: Unroll, gain: float, tokens: int, seeds: Sequence[int] = SEEDS
) -> Float[Tensor, " tokens"]:
    """Return how strongly an untrained RNN's last state depends on each token, counting back from the last.

    This is the size of the gradient as a multiple of the last token's: a geometric mean over random sentences
    and seeds. On average, W_h multiplies the length of a state by `gain`.
    """
    logarithms = []
    for seed in seeds:
        generator = torch.Generator().manual_seed(seed)
        w_x, w_h = torch.randn(2, _WIDTH, _WIDTH, generator=generator) / _WIDTH**0.5
        x = torch.randn(_SENTENCES, tokens, _WIDTH, generator=generator).requires_grad_()
        with torch.enable_grad():
            states = unroll(x, torch.zeros(_SENTENCES, _WIDTH), w_x, gain * w_h, torch.zeros(_WIDTH))
            (gradient,) = torch.autograd.grad(states[:, -1].sum(), x)
        logarithms.append(gradient.double().norm(dim=-1).log().mean(dim=0).flip(0))
    mean = torch.stack(logarithms).mean(dim=0)
    return (mean - mean[0]).exp()
