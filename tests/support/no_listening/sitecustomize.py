"""Python runs this in every process of a quick run, so that none of them can serve."""

import socket


def _refuse(self, *_):
    raise RuntimeError("A quick test may start no server. Mark it with `pytest.mark.server`.")


socket.socket.listen = _refuse
