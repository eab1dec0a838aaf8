"""Chapter 03's pictures: scenes, where each word looks, and how REINFORCE's estimates scatter."""

from collections.abc import Mapping

import numpy as np
import torch
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from torch import Tensor

from attnlab.experiments.captioners import Reading
from attnlab.experiments.fashion_scenes import ITEM_SIDE, spell
from attnlab.experiments.gradient_noise import Gradients
from attnlab.plots import COLOURS, Plot, label_axes, panels

_SEED_MARKERS = "os^"


def _draw_image(axes: Axes, image: Tensor, title: str) -> None:
    side = round(image.numel() ** 0.5)
    axes.imshow(image.reshape(side, side).numpy(force=True), cmap="gray_r", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=9)


def pictures(images: Mapping[str, Tensor], *, alt: str, size: float = 1.5) -> Plot:
    """Draw square images side by side under their titles. An image may be flattened."""
    figure, all_axes = panels(len(images), size, size + 0.55)
    for axes, (title, image) in zip(all_axes, images.items(), strict=True):
        _draw_image(axes, image, title)
    return Plot(figure, alt)


def looks(image: Tensor, readings: Mapping[str, Reading], *, alt: str) -> Plot:
    """Draw the image under each word that each captioner wrote, shading each region by its share of the glimpse."""
    figure = Figure(figsize=(9.0, 1.5 * len(readings)), layout="constrained")
    words = {name: spell(reading.words[0]) for name, reading in readings.items()}
    grid = figure.subplots(len(readings), max(map(len, words.values())), squeeze=False)
    for row, (name, reading) in zip(grid, readings.items(), strict=True):
        row[0].set_ylabel(name, fontsize=9)
        for axes, word, shares in zip(row, words[name], reading.shares[0].tolist(), strict=True):
            _draw_image(axes, image, word)
            for region, share in enumerate(shares):
                left, top = (ITEM_SIDE * index - 0.5 for index in (region % 2, region // 2))
                axes.add_patch(
                    Rectangle((left, top), ITEM_SIDE, ITEM_SIDE, fc=COLOURS[4], alpha=0.55 * share)
                )
                if share >= 0.1:
                    label = {"boxstyle": "square,pad=0.1", "facecolor": "white", "linewidth": 0}
                    axes.text(left + 1.5, top + 1.5, f"{share:.0%}", fontsize=7, va="top", bbox=label)
    return Plot(figure, alt)


def possible_estimates(
    estimates: Float[Tensor, " draws"], probabilities: Float[Tensor, " draws"], *, title: str, alt: str
) -> Plot:
    """Draw a stem for each value that an estimate can take, and a line at their mean."""
    mean = float(probabilities @ estimates)
    variance = float(probabilities @ (estimates - mean) ** 2)
    figure, (axes,) = panels(1, 6.4, 2.8)
    axes.axvline(mean, color=COLOURS[1], linestyle="--", label="mean")
    axes.stem(estimates.tolist(), probabilities.tolist(), linefmt=COLOURS[0], basefmt=" ")
    for region, place in enumerate(zip(estimates.tolist(), probabilities.tolist(), strict=True)):
        axes.annotate(
            f"c = {region}",
            place,
            (0, 6 + 10 * (region == 3)),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    axes.set(xlim=(-6.5, 6.5), ylim=(0, 0.6))
    axes.legend(frameon=False, fontsize=9, loc="upper left")
    summary = f"{title}: mean {mean:.2f}, variance {variance:.2f}"
    label_axes(axes, summary, "estimate of the gradient for region 2's score", "probability")
    return Plot(figure, alt)


def noise(gradients: Gradients, *, alt: str) -> Plot:
    """Draw single estimates, their mean against the exact gradient, and the error of a running mean."""
    figure, (single, mean, error) = panels(3, 3.3, 3.3)
    exact = gradients.exact
    entry = int(exact[0].abs().argmax())
    counts = 2 ** np.arange(int(np.log2(gradients.plain.shape[1])) + 1)
    kinds = {"no baseline": gradients.plain, "leave-one-out baseline": gradients.with_baseline}
    bins = np.histogram_bin_edges(gradients.plain[0, :, entry], 45).tolist()
    for (name, estimates), colour, style in zip(kinds.items(), COLOURS[1::-1], ("--", "-"), strict=True):
        single.hist(estimates[0, :, entry], bins, color=colour, alpha=0.75, label=name)
        for seed_exact, seed_estimates, marker in zip(exact, estimates, _SEED_MARKERS, strict=False):
            mean.plot(seed_exact, seed_estimates.mean(0), marker, color=colour, markersize=3.5, alpha=0.8)
            errors = [_typical_error(seed_estimates, seed_exact, int(count)) for count in counts]
            error.loglog(counts, errors, style, color=colour, linewidth=1.2)
    single.axvline(float(exact[0, entry]), color="black", linewidth=1, label="exact")
    mean.axline((0, 0), slope=1, color="black", linewidth=1, zorder=0)
    label_axes(single, "Single estimates (first seed)", "estimate of the largest entry", "count")
    label_axes(mean, "Their means (three seeds)", "exact entry", f"mean of {counts[-1]:,} estimates")
    label_axes(
        error, "Error of a mean (three seeds)", "estimates averaged", "distance from the exact gradient"
    )
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return Plot(figure, alt)


def _typical_error(estimates: Float[Tensor, "estimates entries"], exact: Tensor, count: int) -> float:
    """Return the root-mean-square distance from `exact` of the means of `count` estimates."""
    means = estimates.unflatten(0, (-1, count)).mean(1)
    return float(torch.linalg.vector_norm(means - exact, dim=-1).square().mean().sqrt())
