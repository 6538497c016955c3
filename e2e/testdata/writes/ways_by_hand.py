"""Ways to send a change with no browser."""

import gzip
import subprocess
from collections.abc import Callable

from change import Change, with_query
from wire import Wire

KEEP_ALIVE = {"Connection": "keep-alive"}
CHUNKED = {"Content-Length": None, "Transfer-Encoding": "chunked"}
WEBSOCKET = {
    "Connection": "Upgrade, close",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
# What a browser says when its user has typed an address.
TYPED_BY_USER = {"Sec-Fetch-Site": "none", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-User": "?1"}


def curl(wire: Wire, change: Change, *flags: str) -> str:
    command = ["curl", "--silent", "--globoff", "--output", "/dev/null", *flags]
    command += ["--write-out", "%{http_code} over HTTP/%{http_version}", "--cookie", wire.cookies]
    for name, value in change.all_headers.items():
        command += ["--header", f"{name}: {value}"]
    command += ["--data-binary", change.body, wire.url + change.target]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def in_chunks(text: str) -> str:
    return "".join(f"1;x=y\r\n{character}\r\n" for character in text) + "0\r\n\r\n"


def as_multipart(change: Change) -> dict[str, object]:
    part = '--edge\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    parts = "".join(part.format(name, value) for name, value in change.fields.items())
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    return {"body": parts + "--edge--\r\n", "headers": headers}


def ways(wire: Wire) -> dict[str, Callable[[Change], str]]:
    def send(change: Change, **parts: object) -> str:
        return wire.send(wire.request(change, **parts))

    def get(change: Change, query: str = "", method: str = "GET", **parts: object) -> str:
        target = change.target_with_fields + query
        return send(change, method=method, target=target, body="", **parts)

    def after_a_read(change: Change, headers: dict[str, str | None], body: str = "") -> str:
        read = wire.request(change, method="GET", target="/robots.txt", headers=headers, body=body)
        return wire.send(read + wire.request(change))

    def inside_a_read(change: Change) -> str:
        # A server that goes by the chunks finds a second request where the length says body.
        body = b"0\r\n\r\n" + wire.request(change)
        headers = KEEP_ALIVE | {"Transfer-Encoding": "chunked"}
        return send(change, method="GET", target="/robots.txt", headers=headers, body=body)

    def with_type(change: Change, content_type: str | None) -> str:
        return send(change, headers={"Content-Type": content_type})

    return {
        "curl": lambda c: curl(wire, c, "--http1.1"),
        "curl over HTTP/2": lambda c: curl(wire, c, "--http2"),
        "a GET with a body over HTTP/2": lambda c: curl(wire, c, "--http2", "--request", "GET"),
        "a raw socket": send,
        "a byte at a time": lambda c: wire.send(*(bytes([byte]) for byte in wire.request(c))),
        "HTTP/1.0": lambda c: send(c, version="HTTP/1.0"),
        "bare line feeds": lambda c: wire.send(wire.request(c).replace(b"\r\n", b"\n")),
        "a blank line first": lambda c: wire.send(b"\r\n" + wire.request(c)),
        "TLS with no name": lambda c: wire.send(wire.request(c), names_host=False),
        "TLS for another protocol": lambda c: wire.send(wire.request(c), protocol="imap"),
        "chunks": lambda c: send(c, headers=CHUNKED, body=in_chunks(c.body)),
        "Expect: 100-continue": lambda c: send(c, headers={"Expect": "100-continue"}),
        "multipart": lambda c: send(c, **as_multipart(c)),
        "gzip": lambda c: send(
            c, headers={"Content-Encoding": "gzip"}, body=gzip.compress(c.body.encode())
        ),
        "no content type": lambda c: with_type(c, None),
        "text/plain": lambda c: with_type(c, "text/plain"),
        "a content type in capitals": lambda c: with_type(c, c.content_type.upper()),
        "an odd character set": lambda c: with_type(c, c.content_type + "; charset=utf-7"),
        "two content types": lambda c: send(c, headers={"content-type": "application/graphql"}),
        "a GraphQL query beside it": lambda c: send(
            c, target=with_query(c.target, "query=%7Bme%7D")
        ),
        "a method in lower case": lambda c: send(c, method="post"),
        "PUT": lambda c: send(c, method="PUT"),
        "a GET with a body": lambda c: send(c, method="GET"),
        "a GET with chunks": lambda c: send(
            c, method="GET", headers=CHUNKED, body=in_chunks(c.body)
        ),
        "an OPTIONS with a body": lambda c: send(c, method="OPTIONS"),
        "the fields in a GET's query": get,
        "the fields in a HEAD's query": lambda c: get(c, method="HEAD"),
        "the fields in a POST's query": lambda c: get(c, method="POST"),
        "a GET with _method": lambda c: get(c, "&_method=POST"),
        "a GET with an escaped _method": lambda c: get(c, "&%5Fm%65thod=post"),
        # PHP turns the dot into an underscore.
        "a GET with .method": lambda c: get(c, "&.method=POST"),
        "a GET with two _method": lambda c: get(c, "&_method=GET&_method=POST"),
        "a GET with an override header": lambda c: get(
            c, headers={"X-HTTP-Method-Override": "POST"}
        ),
        "a GET with that header in underscores": lambda c: get(
            c, headers={"X_HTTP_Method_Override": "POST"}
        ),
        "a POST that claims to be a GET": lambda c: send(c, headers={"X-Method-Override": "GET"}),
        "Sec-Fetch headers": lambda c: send(c, headers=TYPED_BY_USER),
        "a POST that asks for a WebSocket": lambda c: send(c, headers=WEBSOCKET),
        "a POST that asks for h2c": lambda c: send(c, headers=WEBSOCKET | {"Upgrade": "h2c"}),
        "pipelined after a read": lambda c: after_a_read(c, KEEP_ALIVE),
        "inside a read with a length and chunks": inside_a_read,
        "an absolute URL": lambda c: send(c, target=wire.url + c.target),
        "a Host in capitals": lambda c: send(c, headers={"Host": wire.authority.upper()}),
        "a Host with a final dot": lambda c: send(c, headers={"Host": f"{wire.host}.:{wire.port}"}),
        "another Host": lambda c: send(
            c, target=wire.url + c.target, headers={"Host": "shop.example"}
        ),
    }
