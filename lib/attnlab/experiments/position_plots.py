"""Chapter 07's own figures. They draw what they are handed."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from matplotlib.patches import Circle
from torch import Tensor

from attnlab import plots
from attnlab.experiments.longer_text import TRAINING_LENGTH

_DIALS = 4
_POSITIONS_PER_POINT = 8
_MARKERS = "os^Dv"


def dials_and_similarity(table: Float[Tensor, "length dim"], position: int) -> plots.Plot:
    """Draw a few of one row's pairs as clock hands, above that row's dot product with every row."""
    codes = table.numpy(force=True)
    pairs = codes[position].reshape(-1, 2)
    figure, (placeholder,) = plots.panels(1, 6.4, 4.0)
    placeholder.remove()
    grid = figure.add_gridspec(2, _DIALS, height_ratios=(1, 1.5))
    # The slower half of the hands would barely move.
    for place, pair in enumerate(np.linspace(0, len(pairs) // 2, _DIALS, dtype=int)):
        dial = figure.add_subplot(grid[0, place], xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), aspect=1)
        dial.add_patch(Circle((0, 0), 1, fill=False, color="0.7"))
        dial.plot(*np.stack([(0, 0), pairs[pair]]).T, "o-", color=plots.COLOURS[1], markevery=[1])
        plots.label_axes(dial, f"pair {pair}", f"column {2 * pair}", f"column {2 * pair + 1}")
    below = figure.add_subplot(grid[1, :], ylim=(0, 1.1 * len(pairs)))
    below.plot(codes @ codes[position], color=plots.COLOURS[0])
    below.axvline(position, color=plots.COLOURS[1], linestyle=":")
    below.grid(alpha=0.25)
    plots.label_axes(below, "", "other position", f"dot product with position {position}")
    alt = (
        f"The code of position {position} as clock hands, each slower than the one before. Its dot product with "
        f"other positions peaks at {position}, and falls away on both sides with ripples."
    )
    return plots.Plot(figure, alt)


def loss_by_position(losses: Mapping[str, Float[Tensor, "seeds positions"]], alt: str) -> plots.Plot:
    """Draw each scheme's mean loss over runs of positions, in a band from its best seed to its worst."""
    figure, (axes,) = plots.panels(1, 6.8, 3.4)
    for index, (scheme, loss) in enumerate(losses.items()):
        seeds = loss.unflatten(1, (-1, _POSITIONS_PER_POINT)).mean(dim=-1).numpy(force=True)
        middles = (np.arange(seeds.shape[1]) + 0.5) * _POSITIONS_PER_POINT - 0.5
        colour = plots.COLOURS[index]
        axes.plot(middles, seeds.mean(0), color=colour, marker=_MARKERS[index], markersize=4, label=scheme)
        axes.fill_between(middles, seeds.min(0), seeds.max(0), color=colour, alpha=0.2, linewidth=0)
    axes.axvspan(0, TRAINING_LENGTH - 0.5, color="0.93", zorder=0)
    axes.text(
        TRAINING_LENGTH / 2,
        0.94,
        "trained here",
        ha="center",
        fontsize=9,
        transform=axes.get_xaxis_transform(),
    )
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    x_axis = f"position (means of {_POSITIONS_PER_POINT}; a band spans the seeds)"
    plots.label_axes(axes, "", x_axis, "loss on the next character")
    plots.add_legend(figure, losses)
    return plots.Plot(figure, alt)
