import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The directory of benchmark sets, for tests on real data."""
    if not os.environ.get("DOMAINPATH_DATA"):
        pytest.skip("DOMAINPATH_DATA does not name a data directory")
    return Path(os.environ["DOMAINPATH_DATA"]).resolve()


# Several modules share these projects, which take seconds to run. Only those modules import Snakemake.
@pytest.fixture(scope="session")
def benchmark_project(tmp_path_factory):
    from report_projects import create_benchmark_project

    return create_benchmark_project(tmp_path_factory.mktemp("benchmark_project"))


@pytest.fixture(scope="session")
def reviewed_project(tmp_path_factory):
    from report_projects import create_reviewed_project

    return create_reviewed_project(tmp_path_factory.mktemp("reviewed_project"))
