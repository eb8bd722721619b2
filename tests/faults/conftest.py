import pytest

pytest.register_assert_rewrite("tests.faults.load_generator")

from tests.faults.cluster import Cluster
from tests.faults.load_generator import FAULT_INJECTION_ENV, LoadGenerator
from tests.support.servers import run_servers


@pytest.fixture(scope="session")
def servers():
    with run_servers() as servers:
        yield servers


@pytest.fixture(scope="session")
def cluster(servers, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), servers, **FAULT_INJECTION_ENV) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def load_generator(cluster):
    return LoadGenerator(cluster, team_count=12)
