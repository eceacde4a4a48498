import ctypes
import logging
import os
import platform
import shutil
from datetime import datetime, timedelta
from pathlib import Path

for variable in [
    name
    for name in os.environ
    if name.startswith(("AWS_", "AZURE_", "LANGSMITH_", "LANGCHAIN_", "AFTERDELETE_"))
]:
    if variable != "AFTERDELETE_NO_EXTENSION":
        del os.environ[variable]
os.environ.update(
    AWS_ACCESS_KEY_ID="invented-access-key",
    AWS_SECRET_ACCESS_KEY="invented-secret-key",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    # Neither Google's nor Azure's client may look for a metadata server.
    NO_GCE_CHECK="true",
    GOOGLE_APPLICATION_CREDENTIALS=os.devnull,
    AZURE_TOKEN_CREDENTIALS="EnvironmentCredential",
    ANONYMIZED_TELEMETRY="False",
    ORT_DISABLE_TELEMETRY="1",
)

import boto3  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402
from hypothesis.internal.conjecture import providers  # noqa: E402
from moto.server import ThreadedMotoServer  # noqa: E402
from playwright.sync_api import sync_playwright  # noqa: E402

from afterdelete.auditor import cli  # noqa: E402
from afterdelete.auditor.base import clock  # noqa: E402

from support import quick, servers  # noqa: E402
from support.stores import Bucket  # noqa: E402

# Chroma writes uninitialised memory to its index files, and this process has the subject in mind.
# With M_PERTURB (-6) at 255, glibc hands out zeros.
if platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(-6, 255)

pytest.register_assert_rewrite("support.citizens")
pytest_plugins = ["support.clouds", "support.forked_workers", "support.quick"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=30)
settings.register_profile("long", deadline=None, database=None, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))
if settings.default.derandomize:
    # Hypothesis also draws the literals of the modules loaded so far, which depend on the tests' order.
    providers._get_local_constants = providers.Constants


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def s3():
    quick.skip_if_quick()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield boto3.client("s3", endpoint_url=f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    server.stop()


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture(scope="session")
def postgres():
    # A background ANALYZE would add statistics to read, and so move a fault placed by byte count.
    with servers.postgres_server(servers.postgres_programs(), "autovacuum=off") as server:
        yield server


@pytest.fixture(scope="session")
def newest_postgres():
    with servers.postgres_server(servers.programs_of("newest"), "autovacuum=off") as server:
        yield server


@pytest.fixture(params=["postgres", "newest_postgres"])
def each_postgres(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["mariadb", "mysql"])
def each_mysql(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def mysql():
    with servers.mysql_server() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with servers.mariadb_server() as server:
        yield server


@pytest.fixture(scope="session")
def chroma_port(tmp_path_factory):
    with servers.chroma_server(tmp_path_factory.mktemp("chroma")) as port:
        yield port


@pytest.fixture
def install_connector(tmp_path, monkeypatch):
    """Registers a connector by entry point, as installing its package would."""

    def install(kind, target, folder):
        info = tmp_path / "site" / f"{kind}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {kind}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[afterdelete.connectors]\n{kind} = {target}\n")
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.syspath_prepend(folder)

    return install


@pytest.fixture
def travel(monkeypatch):
    """Moves the auditor's clock by so many days from the real time. The stores' clocks stay."""

    def by(days):
        class Later(datetime):
            @classmethod
            def now(cls, tz):
                return datetime.now(tz) + timedelta(days)

        monkeypatch.setattr(clock, "datetime", Later)

    return by


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """The command line in this process, in `tmp_path`: its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["afterdelete", *map(str, arguments)])
        with pytest.raises(SystemExit) as raised:
            cli.main()
        return raised.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def browser(chromium):
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture(scope="module")
def chromium():
    program = (
        shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def pytest_make_parametrize_id(val, argname):
    """Packed bytes may hold the time, and all workers must collect tests of the same names."""
    return argname if isinstance(val, bytes) and b"\0" in val else None
