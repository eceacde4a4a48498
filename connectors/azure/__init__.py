"""An Azure Blob container or prefix: every blob, version and snapshot, with its name, tags and metadata."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, ClassVar

from afterdelete.connectors.azure.errors import TO_READ, TO_READ_TAGS, explain
from afterdelete.connectors.azure.lifecycle import Lifecycle
from afterdelete.connectors.azure.management import settings_of
from afterdelete.connectors.azure.options import AzureOptions
from afterdelete.connectors.batches import Depth, Gap, Location, Reason, Unreadable
from afterdelete.connectors.interface import Planned, Reach, Traits
from afterdelete.connectors.object_store import HINTS
from afterdelete.connectors.object_store.errors import unlisted
from afterdelete.connectors.object_store.listed import ListedStore, ListedVersion
from afterdelete.connectors.programs import call, without_login

#: What a listing can include besides the current blobs and their metadata.
_EXTRAS = {
    "deleted": "Soft-deleted blobs",
    "versions": "Old versions",
    "snapshots": "Snapshots",
    "uncommittedblobs": "Unfinished uploads",
    "tags": "Index tags",
    "copy": "The sources of copies",
    "legalhold": "Legal holds",
    "immutabilitypolicy": "Immutability policies",
}
_BEYOND_REACH = (
    "Not read: blocks that were uploaded to an existing blob and not committed, which Azure keeps for a "
    "week, the container's own metadata, the change feed, and vaulted backups."
)
_HIERARCHICAL = (
    "The account has a hierarchical namespace. Not read: owners, access lists, and a soft-deleted directory "
    "that holds the store's prefix or that its patterns leave out."
)
_TRACKS_ACCESS = (
    "The account tracks access, so each audit puts off the lifecycle rules that count from the last."
)
_IMMUTABLE = "The container has an immutability policy, whose dates Azure does not list with each blob."
_NO_CONTAINERS = "Soft-deleted containers were not listed: that needs access to the whole account."


class Azure(ListedStore[AzureOptions]):
    options_type = AzureOptions
    to_list = to_fetch = TO_READ
    explain = staticmethod(explain)
    remedies: ClassVar = {
        Depth.LIVE: "Delete this blob with its snapshots, and then each of its versions, in every replica "
        "too. If others are in it, upload a copy without the person first.",
        Depth.HISTORY: "Delete this old version or snapshot by its id, in every replica too.",
    }
    traits = Traits(
        title="Azure Blob Storage",
        below="Old versions and snapshots, and the names and metadata of soft-deleted blobs",
        page="buckets.md",
        schemes=("azure",),
        extra="azure",
        hints=(
            "Without a SAS token, an account key or a connection string, Azure's default credential is used.",
            'credential = "${AZURE_STORAGE_SAS_TOKEN}"',
            *HINTS,
        ),
    )
    cautions = (
        "Deleting a version needs the role Storage Blob Data Owner, or a SAS token with rldx. "
        "With soft delete, the account keeps what is deleted until that period ends. Repeat it in every "
        "replica.",
    )

    _tracks_access = False

    @cached_property
    def _service(self) -> Any:
        from afterdelete.connectors.azure.script_functions import service_at

        options = self.options
        credential = options.credential.get_secret_value() if options.credential else ""
        limits = {
            "retry_total": 0,
            "connection_timeout": min(options.timeout, 10),
            "read_timeout": options.timeout,
        }
        return self.asked(
            TO_READ, lambda: service_at(options.endpoint, options.account, credential, **limits)
        )

    @cached_property
    def _container(self) -> Any:
        return self._service.get_container_client(self.options.bucket)

    def prepare(self) -> None:
        self._container  # noqa: B018

    def opening(self) -> str:
        options, include = self.options, [own for own in ("snapshots", "versions") if own in self._extras[0]]
        return call("Bucket", without_login(options.endpoint), options.account, options.bucket, include)

    def plan(self) -> Iterator[Planned]:
        options, (included, refused) = self.options, self._extras
        yield from self.admitted_units(self.versions(options.prefix))
        account = self._optional(self._container.get_account_information) or {}
        is_hierarchical = bool(account.get("is_hns_enabled"))
        holding = {
            _BEYOND_REACH: True,
            _HIERARCHICAL: is_hierarchical,
            _TRACKS_ACCESS: self._tracks_access,
            "Index tags were not read: the config sets tags = false.": not options.tags,
        }
        limits = [limit for limit, holds in holding.items() if holds]
        for extra, error in refused.items():
            # Such an account refuses what it cannot have.
            is_absent = is_hierarchical and error.reason is Reason.UNSUPPORTED and extra != "deleted"
            if is_absent or extra in ("legalhold", "immutabilitypolicy"):
                limits.append(f"{_EXTRAS[extra]} were not listed: the account does not offer that.")
            else:
                yield unlisted(_EXTRAS[extra], error)
        has_history = not {"versions", "snapshots", "deleted"}.isdisjoint(included)
        depths = [Depth.LIVE, Depth.HISTORY] if has_history else [Depth.LIVE]
        yield Reach(depths, limits, f"azure://{options.account}/{options.bucket}/{options.prefix}")
        yield self._settings[1]
        yield from self._of_the_container()

    def _optional(self, request: Callable[[], Any]) -> Any:
        """None if it is refused, as to a token for one container."""
        try:
            return self.asked(TO_READ, request)
        except Unreadable as error:
            if error.reason is Reason.UNREACHABLE:
                raise
            return None

    @cached_property
    def _holds(self) -> Any:
        return self._optional(self._container.get_container_properties)

    def _of_the_container(self) -> Iterator[Planned]:
        if not self._holds:
            yield Reach(limits=["The container's own holds were not read: that was refused."])
        elif self._holds.has_immutability_policy:
            yield Reach(limits=[_IMMUTABLE])
        name = self.options.bucket
        namesakes = self._optional(lambda: list(self._service.list_containers(name, include_deleted=True)))
        if namesakes is None:
            yield Reach(limits=[_NO_CONTAINERS])
        elif any(other.deleted and other.name == name for other in namesakes):
            detail = "An earlier container of this name can still be restored."
            yield Gap(Location(), Reason.SOFT_DELETED, detail)

    @cached_property
    def _extras(self) -> tuple[list[str], dict[str, Unreadable]]:
        """Those that this account and role can list together, and why not the others."""

        def refusal(*include: str) -> Unreadable | None:
            try:
                page = partial(self._page, self.options.prefix, include, None, results_per_page=1)
                self.asked(TO_READ_TAGS if include[-1] == "tags" else TO_READ, page)
            except Unreadable as error:
                if error.reason not in (Reason.DENIED, Reason.UNSUPPORTED):
                    raise
                return error
            return None

        included, refused = ["metadata"], {}
        wanted = [extra for extra in _EXTRAS if extra != "tags" or self.options.tags]
        if not refusal(*included, *wanted):
            return [*included, *wanted], {}
        if error := refusal(*included):
            raise error
        for extra in wanted:
            if error := refusal(*included, extra):
                refused[extra] = error
            else:
                included.append(extra)
        return included, refused

    def _page(
        self, prefix: str, include: Sequence[str], token: str | None, **more: int
    ) -> tuple[list[Any], Any]:
        pages = self._container.list_blobs(prefix or None, list(include), **more).by_page(token)
        return list(next(pages)), pages.continuation_token

    @cached_property
    def _settings(self) -> tuple[Lifecycle, Reach]:
        return settings_of(self.options, self.asked)

    def versions(self, prefix: str) -> Iterator[ListedVersion]:
        from afterdelete.connectors.azure.blobs import version_of
        from afterdelete.connectors.azure.script_functions import is_current

        included, lifecycle = self._extras[0], self._settings[0]
        is_held = bool(self._holds and self._holds.has_legal_hold)
        listing = self.paged(TO_READ, partial(self._page, prefix, included))
        for _, entries in groupby(listing, lambda blob: blob.name):
            blobs = list(entries)
            removals = lifecycle.removals(blobs, next(filter(is_current, blobs), None))
            for blob, removal in zip(blobs, removals, strict=True):
                self._tracks_access |= bool(blob.last_accessed_on)
                yield version_of(blob, removal, "tags" in included, is_held)

    def fetch(self, version: ListedVersion, start: int, size: int) -> bytes:
        from azure.core import MatchConditions

        pins = dict(version.pins)
        blob = self._container.get_blob_client(version.key, pins.pop("snapshot", None))
        condition = MatchConditions.IfNotModified if "etag" in pins else None
        download = blob.download_blob(start, size, decompress=False, match_condition=condition, **pins)
        return bytes(download.readall())

    def new_checksum(self) -> Any:
        return hashlib.md5(usedforsecurity=False)
