"""State under an S3 prefix, kept consistent by conditional writes."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import boto3
from botocore.config import Config as ClientConfig
from botocore.exceptions import BotoCoreError, ClientError

from afterdelete.auditor.base.errors import InputError, StateError
from afterdelete.auditor.config.file import Config
from afterdelete.auditor.config.output_paths import inside_a_store
from afterdelete.auditor.state.interface import Change, State
from afterdelete.connectors.s3 import S3Options
from afterdelete.connectors.s3.errors import error_code, explain
from afterdelete.connectors.scope import Scope

_TRIES = 30
_LOST_THE_RACE = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}


class S3State(State):
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        if not self._bucket:
            raise InputError("--state: write it as s3://bucket/prefix.")
        self._prefix = prefix.rstrip("/") + "/" if prefix.strip("/") else ""
        with _explained("s3:GetObject"):
            config = ClientConfig(connect_timeout=10, retries={"mode": "standard"})
            self._client = boto3.Session().client("s3", config=config)

    def read(self, name: str) -> bytes | None:
        return self._get(name)[0]

    def update(self, name: str, change: Change) -> None:
        for attempt in range(_TRIES):
            old, etag = self._get(name)
            if (content := change(old)) is None:
                return
            if not self._honours_conditions:
                raise StateError(
                    "--state: this server ignores conditional writes, so two runs could overwrite each "
                    "other. Use a folder."
                )
            if self._put(name, content, **({"IfMatch": etag} if etag else {"IfNoneMatch": "*"})):
                return
            time.sleep(random.uniform(0, min(0.05 * 2**attempt, 2)))
        raise StateError("--state: other runs kept changing it. Try again.")

    def drop_old_versions(self, name: str) -> bool:
        key = self._prefix + name
        try:
            for page in self._client.get_paginator("list_object_versions").paginate(
                Bucket=self._bucket, Prefix=key
            ):
                for version in page.get("Versions", []):
                    if version["Key"] == key and not version["IsLatest"]:
                        self._client.delete_object(
                            Bucket=self._bucket, Key=key, VersionId=version["VersionId"]
                        )
        except (BotoCoreError, ClientError):
            return False
        return True

    def keep_out_of(self, config: Config) -> None:
        key = self._prefix + "register.json"
        for options in (store.options for store in config.stores):
            if isinstance(options, S3Options):
                bucket, _, prefix = options.url.removeprefix("s3://").partition("/")
                names = key, key.removeprefix(prefix).lstrip("/")
                if (
                    bucket == self._bucket
                    and key.startswith(prefix)
                    and Scope(options.include, options.exclude).admits(*names)
                ):
                    raise inside_a_store("--state", "s3")

    @cached_property
    def _honours_conditions(self) -> bool:
        return not self._put("write-test", b"", IfMatch=f'"{"0" * 32}"')

    def _get(self, name: str) -> tuple[bytes | None, str]:
        with _explained("s3:GetObject and s3:ListBucket"):
            try:
                response = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            except ClientError as error:
                if error_code(error) == "NoSuchKey":
                    return None, ""
                raise
            return response["Body"].read(), response["ETag"]

    def _put(self, name: str, content: bytes, **condition: str) -> bool:
        with _explained("s3:PutObject"):
            try:
                self._client.put_object(
                    Bucket=self._bucket, Key=self._prefix + name, Body=content, **condition
                )
            except ClientError as error:
                if error_code(error) in _LOST_THE_RACE:
                    return False
                raise
            return True


@contextmanager
def _explained(permission: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        problem = explain(error, permission)
        raise StateError(f"--state: {problem.detail} {problem.fix}".strip()) from None
