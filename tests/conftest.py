from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not beside the checkout")
    return folder


@pytest.fixture(autouse=True)
def messages_name_flags(request, monkeypatch):
    """Most tests call Python to check a message as the command line words it."""
    if request.path.name != "test_first_use.py":
        monkeypatch.setattr("fastevals.api.keywords.in_keywords", lambda message: message)
