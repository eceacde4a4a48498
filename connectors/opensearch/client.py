"""The config keys of a search cluster, the connection to it, and its errors in our own words."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

from pydantic import Field, field_validator

from afterdelete.connectors.batches import Reason, Unreadable
from afterdelete.connectors.interface import ConfigPath, Options, as_http

GRANT = "Give the audit's user the role in docs/opensearch.md."
_CONNECTIONS = 2


class SearchOptions(Options):
    url: str = Field(repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    ca_certs: ConfigPath | None = None
    aws_region: str | None = None
    unrestricted: bool = False

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: str) -> str:
        if not re.match(r"(?:https?|(?:opensearch|elasticsearch)(?:\+https?)?)://[^/]", url):
            raise ValueError("start it with https:// or http://")
        return as_http(url)

    def connections(self) -> int:
        return self.max_connections or _CONNECTIONS


class Refusal(Unreadable):
    """An answer with an error's status. Its `text` may quote stored values, and is never shown."""

    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text
        if status == 401:
            super().__init__(Reason.DENIED, "The server refused the login.", "Check `url` and `headers`.")
        elif status == 403:
            super().__init__(Reason.DENIED, "The audit's user may not read it, or it is blocked.", GRANT)
        elif "search_context_missing" in text:
            super().__init__(Reason.CHANGED, "The server ended the scroll early.", retry=True)
        elif status == 404:
            super().__init__(Reason.MISSING, "The server does not have it.")
        elif status == 429 or status >= 500:
            super().__init__(Reason.UNREACHABLE, f"The server answered HTTP {status}.", retry=True)
        else:
            super().__init__(Reason.ERROR, f"The server answered HTTP {status}.")


class Cluster:
    def __init__(self, client: Any) -> None:
        self._transport = client.transport

    def ask(self, *path: str, body: Any = None, method: str = "", **parameters: str) -> Any:
        from opensearchpy import exceptions

        address = "".join(f"/{quote(part, safe='*,')}" for part in path)
        try:
            answer = self._transport.perform_request(
                method or ("POST" if body else "GET"), address, parameters, body
            )
        except exceptions.ConnectionTimeout as error:
            raise Unreadable(Reason.TIMEOUT, "The server did not answer in time.", retry=True) from error
        except exceptions.SSLError as error:
            fix = "Name its authority in `ca_certs`, or write http:// if it has no TLS."
            raise Unreadable(Reason.UNREACHABLE, "No trusted TLS connection came about.", fix) from error
        except exceptions.ConnectionError as error:
            raise Unreadable(
                Reason.UNREACHABLE, "The server did not answer, or broke off.", retry=True
            ) from error
        except exceptions.TransportError as error:
            raise Refusal(int(error.status_code), str(error.args[1:])) from error
        except exceptions.SerializationError:
            answer = None
        if not isinstance(answer, dict):
            fix = "Check that `url` leads to the cluster, and not to its dashboards."
            raise Unreadable(Reason.ERROR, "The answer is not that of a search cluster.", fix)
        return answer


@contextmanager
def connected(options: SearchOptions) -> Iterator[Cluster]:
    import opensearchpy

    login = {}
    if options.aws_region:
        import boto3

        credentials = boto3.Session().get_credentials()
        if not credentials:
            raise Unreadable(
                Reason.DENIED, "No AWS credentials were found.", "Provide them as for an `s3` store."
            )
        login["http_auth"] = opensearchpy.Urllib3AWSV4SignerAuth(credentials, options.aws_region)
    client = opensearchpy.OpenSearch(
        options.url,
        headers=options.headers,
        ca_certs=options.ca_certs and str(options.ca_certs),
        timeout=options.timeout,
        # A scroll that is asked again gives the next page, and not the lost one.
        max_retries=0,
        **login,
    )
    with closing(client):
        yield Cluster(client)
