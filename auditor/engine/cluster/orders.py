"""What a cluster's worker is told of an audit: whom to look for and where, and no credential."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from afterdelete.auditor.base.code_version import code_version
from afterdelete.auditor.base.errors import InputError
from afterdelete.auditor.config.file import Store, parse_config
from afterdelete.auditor.config.policy import ExemptionKeys
from afterdelete.auditor.config.secrets import without_credentials, written_secrets
from afterdelete.auditor.engine.scanner import Brief
from afterdelete.auditor.engine.tasks import Job


@dataclass(frozen=True, repr=False)
class Orders:
    """Hyperscan compiles for one kind of processor, so each worker builds its own matcher."""

    #: As the config has them, with their variables.
    tables: Mapping[str, Mapping[str, Any]]
    targets: Mapping[str, str]
    exemptions: Mapping[str, Sequence[ExemptionKeys]]
    brief: Brief
    code: str = field(default_factory=code_version)

    @classmethod
    def of(cls, job: Job) -> Self:
        stores = [store for store in job.stores.values() if not store.options.local_path()]
        for store in (store for store in stores if written_secrets(store.written)):
            raise InputError(
                f"stores.{store.name} has a credential in its text, which --scheduler would send to the "
                "cluster. Write it as ${NAME} in a config, and give the workers their own."
            )
        return cls(
            {store.name: store.written for store in stores},
            {store.name: _target(store) for store in stores},
            {store.name: store.exemptions for store in stores},
            job.brief,
        )

    def job(self, scratch: Path) -> Job:
        """On the worker, with its own variables."""
        if self.code != code_version():
            raise InputError("It has another version of afterdelete.")
        config = parse_config({"stores": self.tables}, "the config", Path.cwd(), repr(self.tables), ())
        for store in (store for store in config.stores if _target(store) != self.targets[store.name]):
            raise InputError(f"With its variables, stores.{store.name} is another place.")
        stores = {
            store.name: replace(store, exemptions=self.exemptions[store.name]) for store in config.stores
        }
        return Job(stores, self.brief, self.brief.masker(config.secrets), scratch)


def _target(store: Store) -> str:
    urls = (str(getattr(store.options, key, "")) for key in ("url", "endpoint_url"))
    return hashlib.sha256(json.dumps(list(map(without_credentials, urls))).encode()).hexdigest()
