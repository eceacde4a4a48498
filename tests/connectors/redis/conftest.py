import pytest

from support.redis_servers import RELEASES, redis_server


@pytest.fixture(scope="session")
def redis_servers():
    with redis_server("installed") as old, redis_server("newest") as new, redis_server("valkey") as valkey:
        yield dict(zip(RELEASES, (old, new, valkey), strict=True))


@pytest.fixture
def server(redis_servers):
    return redis_servers["installed"].emptied()


@pytest.fixture
def newest(redis_servers):
    return redis_servers["newest"].emptied()


@pytest.fixture(params=RELEASES)
def each_server(redis_servers, request):
    return redis_servers[request.param].emptied()
