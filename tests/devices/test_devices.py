import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

CUDA = pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))


@pytest.mark.parametrize("device", ["fake", CUDA])
def test_both_packages_give_the_results_of_the_cpu(device):
    """Registering a device changes torch permanently, so the suite runs in a subprocess."""
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("device_suite.py")]
    result = subprocess.run(command, env=os.environ | {"TEST_DEVICE": device}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
