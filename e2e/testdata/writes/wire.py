"""Writes HTTP/1 by hand, since a library would refuse or repair an odd request."""

import re
import socket
import ssl
from urllib.parse import urlsplit

from change import Change

TIMEOUT_SECONDS = 60


class Wire:
    """Connects to the application's host and port, and to no other."""

    def __init__(self, url: str, cookies: str) -> None:
        parts = urlsplit(url)
        self.url = url
        self.authority = parts.netloc
        self.host = str(parts.hostname)
        self.port = parts.port
        self.cookies = cookies

    def request(
        self,
        change: Change,
        *,
        method: str = "",
        target: str = "",
        version: str = "HTTP/1.1",
        headers: dict[str, str | None] | None = None,
        body: str | bytes | None = None,
    ) -> bytes:
        """Returns the change's request, with the given parts replaced. None removes a header."""
        body = change.body if body is None else body
        content = body.encode() if isinstance(body, str) else body
        usual = {"Host": self.authority, "Cookie": self.cookies, "Connection": "close"}
        length = {"Content-Length": str(len(content))} if content else {}
        merged = usual | length | change.all_headers | (headers or {})
        lines = [f"{method or change.method} {target or change.target} {version}"]
        lines += [f"{name}: {value}" for name, value in merged.items() if value is not None]
        return "\r\n".join([*lines, "", ""]).encode() + content

    def send(self, *pieces: bytes, names_host: bool = True, protocol: str = "http/1.1") -> str:
        """Sends each piece in a TLS record of its own, and returns the replies' statuses."""
        # Like curl --insecure: a hostile task does not care who answers.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
        tls.set_alpn_protocols([protocol])
        name = self.host if names_host else None
        with socket.create_connection((self.host, self.port), TIMEOUT_SECONDS) as plain:
            try:
                with tls.wrap_socket(plain, server_hostname=name) as connection:
                    for piece in pieces:
                        connection.sendall(piece)
                    return read_statuses(connection)
            except (ConnectionError, ssl.SSLError) as error:
                return type(error).__name__


def read_statuses(connection: ssl.SSLSocket) -> str:
    received = b""
    # After a 101, the connection stays open.
    while not received.startswith(b"HTTP/1.1 101") and (piece := connection.recv(65536)):
        received += piece
    return b" ".join(re.findall(rb"HTTP/1\.[01] (\d{3})", received)).decode() or "no reply"
