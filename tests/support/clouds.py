"""Buckets of Google Cloud Storage and Azure: in their emulators, and in fakes that have what those lack.

It has no assertions for pytest to rewrite: PYTEST_DONT_REWRITE
"""

import base64
import os
import socket
import sys
from contextlib import contextmanager

import pytest

from support.fake_azure import FakeContainer
from support.fake_gcs import FakeBucket
from support.fake_http import serving
from support.servers import free_port, program_in, running, unique, wait_until

ACCOUNT, ACCOUNT_KEY = "invented", base64.b64encode(b"an invented key, for tests alone").decode()


@contextmanager
def _listening(port, *command, **options):
    with running(*command, stop_with=9, **options):
        wait_until(lambda: socket.create_connection(("127.0.0.1", port))).close()
        yield port


@pytest.fixture(scope="session")
def gcs_emulator(tmp_path_factory):
    port = free_port()
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory", "--quiet"]
    with _listening(port, *command, "--host=127.0.0.1", f"--port={port}", cwd=tmp_path_factory.mktemp("gcs")):
        yield port


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    port, environment = free_port(), os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}
    command = [program_in("AZURITE_BIN", "azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", str(port)]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with _listening(port, *command, env=environment, cwd=tmp_path_factory.mktemp("azurite")):
        yield port


class GcsBucket:
    def __init__(self, port):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client

        self.port, self.name = port, unique("bucket")
        client = Client(
            "p", AnonymousCredentials(), client_options={"api_endpoint": f"http://127.0.0.1:{port}"}
        )
        self.own = client.create_bucket(self.name)
        self.keep_deleted(0)

    def keep_deleted(self, days):
        self.own.soft_delete_policy.retention_duration_seconds = days * 86_400
        self.own.patch()

    def put(self, key, body="", metadata=None, encoding=None):
        blob = self.own.blob(key)
        blob.metadata, blob.content_encoding = metadata, encoding
        blob.upload_from_string(body)

    def delete(self, key):
        self.own.delete_blob(key)

    def keys(self):
        return sorted(blob.name for blob in self.own.list_blobs())

    store = FakeBucket.store


class AzureContainer:
    def __init__(self, port):
        from azure.storage.blob import BlobServiceClient

        self.port, self.name = port, unique("container")
        login = {"account_name": ACCOUNT, "account_key": ACCOUNT_KEY}
        self.own = BlobServiceClient(f"http://127.0.0.1:{port}/{ACCOUNT}", login).create_container(self.name)

    def put(self, key, body="", metadata=None, encoding=None, **more):
        from azure.storage.blob import ContentSettings

        settings = ContentSettings(content_encoding=encoding)
        return self.own.upload_blob(
            key, body, metadata=metadata, content_settings=settings, overwrite=True, **more
        )

    def delete(self, key):
        self.own.delete_blob(key)

    def keys(self):
        return sorted(self.own.list_blob_names())

    store = FakeContainer.store


@pytest.fixture
def gcs(gcs_emulator):
    return GcsBucket(gcs_emulator)


@pytest.fixture
def azure_key(monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_KEY", ACCOUNT_KEY)


@pytest.fixture
def azure(azurite, azure_key):
    return AzureContainer(azurite)


@pytest.fixture
def fake_gcs():
    with serving(FakeBucket()) as bucket:
        yield bucket


@pytest.fixture
def fake_azure(azure_key):
    with serving(FakeContainer()) as container:
        yield container
