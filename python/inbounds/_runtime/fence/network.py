"""Without a network namespace, Python may connect only to ports that the rehearsal itself has opened."""

from __future__ import annotations

import errno
import os
import socket
from typing import Any

from .replace import Function, replace

_LOCAL_NAMES = (None, "", "localhost", "127.0.0.1", "0.0.0.0", "::1", "::", socket.gethostname())
_REFUSAL = "Network is unreachable in a rehearsal"


def close(ports: str) -> None:
    """`ports` is a folder that all processes share, with a file for each port of ours."""
    os.makedirs(ports, exist_ok=True)

    def is_open(sock: socket.socket, address: Any) -> bool:
        if not _is_internet(sock):
            return True
        return address[0] in _LOCAL_NAMES and os.path.exists(os.path.join(ports, str(address[1])))

    def bind(original: Function, sock: socket.socket, address: Any) -> None:
        original(sock, address)
        if _is_internet(sock):
            open(os.path.join(ports, str(sock.getsockname()[1])), "w").close()

    def reach(original: Function, sock: socket.socket, *args: Any) -> Any:
        if not is_open(sock, args[-1]):
            raise OSError(errno.ENETUNREACH, _REFUSAL)
        return original(sock, *args)

    def connect_ex(original: Function, sock: socket.socket, address: Any) -> Any:
        return original(sock, address) if is_open(sock, address) else errno.ENETUNREACH

    replace(socket.socket, "bind", bind)
    replace(socket.socket, "connect", reach)
    replace(socket.socket, "sendto", reach)
    replace(socket.socket, "connect_ex", connect_ex)
    replace(socket, "getaddrinfo", _look_up)
    replace(socket, "gethostbyname", _look_up)


def _is_internet(sock: socket.socket) -> bool:
    return sock.family in (socket.AF_INET, socket.AF_INET6)


def _look_up(original: Function, host: Any, *args: Any, **kwargs: Any) -> Any:
    if host not in _LOCAL_NAMES:
        raise socket.gaierror(socket.EAI_AGAIN, _REFUSAL)
    return original(host, *args, **kwargs)
