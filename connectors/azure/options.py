"""The config of an Azure Blob store."""

import re
from typing import Self

from pydantic import SecretStr, field_validator, model_validator

from afterdelete.connectors.object_store import BucketOptions

_ACCOUNTS = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Storage/storageAccounts/"


class AzureOptions(BucketOptions):
    url_form = "azure://account/container"

    #: A SAS token, an account key or a connection string.
    credential: SecretStr | None = None
    tags: bool = True
    resource_id: str | None = None
    management_url: str = "https://management.azure.com"

    @field_validator("url", "endpoint_url")
    @classmethod
    def _holds_no_token(cls, url: str | None) -> str | None:
        if url and re.search("[?&]sig=", url):
            raise ValueError("give the SAS token as `credential`, or in AZURE_STORAGE_SAS_TOKEN")
        return url

    @model_validator(mode="after")
    def _is_of_this_account(self) -> Self:
        form = _ACCOUNTS + self.account
        pattern = re.sub("ID|GROUP", "[^/]+", re.escape(form))
        if self.resource_id and not re.fullmatch(pattern, self.resource_id, re.IGNORECASE):
            raise ValueError(f"write resource_id as {form}")
        return self

    @property
    def account(self) -> str:
        """The URL names it, or its whole host."""
        return self.url.split("/")[2].partition(".")[0]

    @property
    def endpoint(self) -> str:
        host = self.url.split("/")[2]
        return self.endpoint_url or f"https://{host}" + ".blob.core.windows.net" * ("." not in host)
