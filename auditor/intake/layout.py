"""The config's [requests] table: what a requests file does not say about itself."""

from afterdelete.auditor.config_table import ConfigTable


class Layout(ConfigTable):
    pass
