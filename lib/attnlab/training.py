"""The one training loop. It is handed its step, so it holds no exercise's answer."""

import sys
from collections.abc import Callable
from time import monotonic

import torch
from torch import Tensor, nn
from tqdm import tqdm

Step = Callable[[], float]

# A pace measured over less than this is mostly one-off start-up cost.
_SECONDS_TO_SETTLE = 3.0


def best_device() -> torch.device:
    """Return the GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def adam_step(model: nn.Module, loss: Callable[[], Tensor], learning_rate: float) -> Step:
    """Return a step that lowers `loss()` by one Adam update of the model's weights."""
    optimiser = torch.optim.Adam(model.parameters(), lr=learning_rate, fused=True)

    def step() -> float:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        optimiser.step()
        return value.item()

    return step


def progress_bar(total: int, label: str) -> tqdm:
    """Return a bar that estimates the time left. It avoids stderr, which Jupyter shows in red."""
    layout = "{desc:<28}{percentage:3.0f}% |{bar:24}| {elapsed} gone, {remaining} to go{postfix}"
    return tqdm(total=total, desc=label, file=sys.stdout, bar_format=layout)


def train(step: Step, steps: int, label: str, max_seconds: float = 60.0) -> list[float]:
    """Call `step` up to `steps` times under a progress bar that estimates the time left, and return the losses.

    A run that would take longer than `max_seconds` says so early and stops at that time.
    """
    losses: list[float] = []
    warned = False
    start = monotonic()
    with progress_bar(steps, label) as bar:
        while len(losses) < steps:
            losses.append(step())
            bar.set_postfix_str(f"loss {losses[-1]:.3f}", refresh=False)
            bar.update()
            elapsed = monotonic() - start
            projected = elapsed / len(losses) * steps
            if not warned and elapsed > min(_SECONDS_TO_SETTLE, max_seconds) and projected > max_seconds:
                bar.write(_why_reduced(steps, projected, max_seconds), file=sys.stdout)
                warned = True
            if elapsed > max_seconds:
                break
    return losses


def _why_reduced(steps: int, projected: float, max_seconds: float) -> str:
    return (
        f"At this pace {steps:,} steps would take {projected / 60:.1f} minutes, so this run stops after "
        f"{max_seconds:.0f} seconds and may learn less than the text describes. The usual cause is a Python "
        "loop over tokens or sequences: it is right, but far slower than one product of whole tensors."
    )
