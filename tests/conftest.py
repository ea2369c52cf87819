import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from support import Survey

import gossan  # noqa: F401  (turns telemetry off before anything else is imported)

os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="gossan-prefect-")
os.environ.pop("PREFECT_API_URL", None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)
