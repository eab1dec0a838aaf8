import os

import pytest
import torch

from attngrade.grading.launchers import launcher

# Two test processes, and the kernels that they start, share two cores.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def launch():
    with launcher() as start_worker:
        yield start_worker
