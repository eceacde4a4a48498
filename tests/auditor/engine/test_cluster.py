"""A real Dask cluster on loopback."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import distributed
import pytest

from afterdelete.auditor import InputError, scan
from afterdelete.auditor.engine.cluster import client as cluster_client

from support.people import EMAIL, NAME, SUBJECT, audit, command, gaps, leaked, write_config
from support.proxy import once_after, proxy_to
from support.servers import free_port, wait_until
from support.stores import files_store

DASK = [sys.executable, "-m", "dask"]


class Cluster:
    def __init__(self, folder, stack, security=None):
        self.folder, self.stack, port = folder, stack, free_port()
        self.address = f"{'tls' if security else 'tcp'}://127.0.0.1:{port}"
        self.start("scheduler", "--host", "127.0.0.1", "--port", port)
        self.client = stack.enter_context(
            distributed.Client(self.address, timeout=60, set_as_default=False, security=security)
        )

    def start(self, *arguments, **variables):
        log = self.stack.enter_context((self.folder / "log").open("a"))
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"TMPDIR": str(self.folder)} | variables
        process = subprocess.Popen(
            [*DASK, *map(str, arguments), *quiet], env=environment, stdout=log, stderr=log
        )
        self.stack.callback(lambda: (process.kill(), process.wait()))
        return process

    @contextmanager
    def worker(self, **variables):
        count = len(self.client.nthreads())
        process = self.start(
            "worker", self.address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", 1, **variables
        )
        wait_until(lambda: len(self.client.nthreads()) > count)
        yield process
        process.kill()
        wait_until(lambda: len(self.client.nthreads()) <= count)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


def test_the_report_is_a_local_runs_and_workers_use_their_own_credentials(
    cluster, bucket, postgres, tmp_path, monkeypatch
):
    for number in range(40):
        bucket.put(f"{number}/{EMAIL if number == 7 else 'part'}", NAME if number % 9 else os.urandom(9000))
    database = postgres.database(f"create table t as select '{EMAIL}'::text who")
    own, theirs = (postgres.reader(database)["url"] for _ in range(2))
    monkeypatch.setenv("CRM", own)
    config = {
        "stores": {
            "s3": bucket.store(),
            "crm": {"kind": "sql", "url": "${CRM}"},
            "logs": files_store(tmp_path, {"a": EMAIL}),
        }
    }
    local = scan(config, SUBJECT)
    with proxy_to(bucket.port) as proxy, cluster.worker(CRM=theirs, AWS_ACCESS_KEY_ID="the-workers-own"):
        config["stores"]["s3"] = bucket.store(port=proxy.port)
        remote = scan(config, SUBJECT, scheduler=cluster.address)
        assert not list(cluster.folder.glob("afterdelete-run-*"))
    assert (remote.findings, remote.gaps, remote.stores) == (local.findings, local.gaps, local.stores)
    assert proxy.requests.count(b"Credential=the-workers-own") >= 80
    assert not leaked((cluster.folder / "log").read_text())


def test_a_killed_worker_costs_a_retry(cluster, bucket):
    bucket.put("large", "x " * 500_000 + EMAIL)
    with cluster.worker() as doomed, ExitStack() as stack:
        hang = once_after(200_000, "hang")

        def replace_the_worker():
            doomed.kill()
            wait_until(lambda: not cluster.client.nthreads())
            stack.enter_context(cluster.worker())

        def fault(sent):
            if answer := hang(sent):
                killer.start()
            return answer

        killer = threading.Thread(target=replace_the_worker)
        proxy = stack.enter_context(proxy_to(bucket.port, fault=fault))
        report = audit(bucket.store(port=proxy.port), scheduler=cluster.address)
        killer.join()
    assert (doomed.wait(), report.gaps, report.findings[0].count, report.stores[0].read.files) == (
        -9,
        [],
        1,
        1,
    )


def test_a_worker_without_the_variable_or_with_another_place_gives_a_gap(cluster, bucket, s3, monkeypatch):
    bucket.put("a", "plain")
    monkeypatch.setenv("ONE", bucket.name)
    monkeypatch.setenv("TWO", bucket.name)
    with cluster.worker(ONE="", TWO="elsewhere"):
        for variable, cause in (("ONE", "is not set"), ("TWO", "another place")):
            report = audit(bucket.store() | {"url": f"s3://${{{variable}}}"}, scheduler=cluster.address)
            assert report.verdict == "incomplete"
            assert cause in report.gaps[0].detail


def test_a_cluster_without_workers_is_a_gap(cluster, bucket, monkeypatch):
    monkeypatch.setattr(cluster_client, "EMPTY_SECONDS", 0)
    bucket.put("a", "plain")
    assert gaps(audit(bucket.store(retries=0), scheduler=cluster.address)) == {("*", "error")}


def test_neither_a_written_password_nor_unmasked_results_travel(cluster, bucket, tmp_path):
    with pytest.raises(InputError, match="credential"):
        audit({"kind": "sql", "url": "postgresql://a:invented@127.0.0.1:1/b"}, scheduler=cluster.address)
    with pytest.raises(InputError, match="masked"):
        audit(bucket.store(), scheduler=cluster.address, reveal=tmp_path / "exact")


def test_tls_is_set_up_by_the_variables_in_the_manual(bucket, tmp_path, monkeypatch):
    security, names = distributed.Security.temporary(), "DASK_DISTRIBUTED__COMM__"
    (tmp_path / "own.pem").write_text(security.tls_ca_file)
    (tmp_path / "own.key").write_text(security.tls_client_key)
    variables = {f"{names}REQUIRE_ENCRYPTION": "True", f"{names}TLS__CA_FILE": str(tmp_path / "own.pem")}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        variables[f"{names}TLS__{role}__CERT"] = str(tmp_path / "own.pem")
        variables[f"{names}TLS__{role}__KEY"] = str(tmp_path / "own.key")
    bucket.put("a", EMAIL)
    config = write_config(tmp_path, s=bucket.store())
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        secure = Cluster(tmp_path, stack, security)
        stack.enter_context(secure.worker())
        done = command(
            "scan", "--config", config, "--email", EMAIL, "--scheduler", secure.address, cwd=tmp_path
        )
    assert (done.returncode, secure.address[:4]) == (1, "tls:")
