import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def root():
    """Shorter than tmp_path, as a socket's path may have only 107 bytes."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)
