"""Makes boto3's client."""

import re
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from afterdelete.connectors.interface import Options

_HTTP_DATE = re.compile(r"\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT")


def client_for(options: Options, endpoint_url: str | None, region: str | None, profile: str | None) -> Any:
    import boto3
    from botocore.config import Config
    from botocore.session import Session

    config = Config(
        connect_timeout=min(options.timeout, 10),
        read_timeout=options.timeout,
        retries={"mode": "standard", "total_max_attempts": options.retries + 1},
    )
    core = Session()
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=moment)
    session = boto3.Session(profile_name=profile, region_name=region, botocore_session=core)
    return session.client("s3", endpoint_url=endpoint_url, config=config)


def moment(text: str) -> Any:
    """The client's own parser takes any spelling, and with that half the time of a listing."""
    from botocore.utils import parse_timestamp

    with suppress(ValueError):
        if text.endswith("Z"):
            return datetime.fromisoformat(text)
        if _HTTP_DATE.fullmatch(text):
            return parsedate_to_datetime(text)
    return parse_timestamp(text)
