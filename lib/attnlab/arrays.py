"""NumPy conveniences that the lessons hand to the student."""

import numpy as np
import torch
from jaxtyping import Float


def row_softmax(scores: Float[np.ndarray, "*rows columns"]) -> Float[np.ndarray, "*rows columns"]:
    """Apply softmax to each row of a NumPy array, since NumPy has no softmax of its own."""
    return torch.from_numpy(np.array(scores, dtype=float)).softmax(dim=-1).numpy()
