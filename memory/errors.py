"""What a memory raises, besides ValueError, KeyError and PermissionError. No message quotes content."""


class Refused(ValueError):
    """The policy does not allow this to be stored."""


class Forgotten(Exception):
    """What this builds on has been forgotten or has ended, so it was not stored."""


class StoreError(Exception):
    """The folder cannot be used."""


class EmbedderChanged(StoreError):
    """The stored vectors are another model's."""
