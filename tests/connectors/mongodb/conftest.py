import pytest

from support.document_servers import mongod
from support.servers import data_folder


@pytest.fixture(scope="package")
def standalone():
    with data_folder() as folder, mongod(folder, "--setParameter=enableTestCommands=1") as server:
        yield server


@pytest.fixture
def mongo(standalone):
    standalone.wipe()
    return standalone
