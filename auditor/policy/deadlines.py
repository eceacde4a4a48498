"""The last day for the response to a request."""

from datetime import date, timedelta

from dateutil.relativedelta import relativedelta


def deadline(received: date, regime: str, extension: bool) -> date:
    """A deadline on a weekend or holiday is not moved, since that depends on the country."""
    if regime == "ccpa":
        return received + timedelta(90 if extension else 45)
    return received + relativedelta(months=3 if extension else 1)
