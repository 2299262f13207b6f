import gc
import logging

import pytest
import torch
from botorch.acquisition.multi_objective import logei
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True)
settings.load_profile("quick")
torch.set_num_threads(1)
logei._load_attempted = True  # Or BoTorch spends a minute compiling a C++ extension.
logging.disable(logging.INFO)

NO_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks through all that has been imported.


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_CUDA)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def path(tmp_path):
    """Where to store a study."""
    return tmp_path / "a study #1?.db"
