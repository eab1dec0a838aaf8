import pytest
import torch

from attngrade.grading.launchers import launcher

# Two test processes share two cores.
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def launch():
    with launcher() as start_worker:
        yield start_worker
