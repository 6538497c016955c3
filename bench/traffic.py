"""Time one kind of traffic, and print how much of it passed in a second."""

import contextlib
import socket
import ssl
import sys
import time

host, port, protocol, work, at_once = sys.argv[1:]
SECONDS = 2
MIB = 1 << 20
ADDRESS = (socket.gethostbyname(host), int(port))
BUFFER = bytearray(MIB)


def client_hello() -> bytes:
    """Return a real TLS hello. The rest is plain, or encryption would dominate the time."""
    sent = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="shop.example").do_handshake()
    return sent.read()


def opening() -> bytes:
    """Return the bytes that ask the site for this work."""
    if protocol == "tls":
        return client_hello() + work.encode() + b"\n"
    length = 1 << 40 if work == "upload" else 0
    return (
        f"POST /{work} HTTP/1.1\r\nHost: shop.example\r\nContent-Length: {length}\r\n\r\n".encode()
    )


OPENING = opening()


def connect(count: int) -> list[socket.socket]:
    """Open that many connections at once, and ask each for the work."""
    connections = [
        socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(count)
    ]
    for connection in connections:
        connection.connect_ex(ADDRESS)
    for connection in connections:
        connection.setblocking(True)
        connection.sendall(OPENING)
    return connections


def step(connection: socket.socket | None) -> float:
    """Do a little of the work, and return how much."""
    if connection is None:
        for another in connect(int(at_once)):
            with another:
                while not (answer := another.recv(1000)).endswith(b"ok"):
                    if not answer:
                        raise SystemExit("The site did not answer.")
        return int(at_once)
    if work == "upload":
        connection.sendall(BUFFER)
        return 1
    if not (size := connection.recv_into(BUFFER)):
        raise SystemExit("The site hung up.")
    return size / MIB


def rate(connection: socket.socket | None, seconds: float) -> float:
    """Work for that long, and return how much was done in a second."""
    began, done = time.monotonic(), 0.0
    while (elapsed := time.monotonic() - began) < seconds:
        done += step(connection)
    return done / elapsed


stream = None if work == "connect" else connect(1)[0]
rate(stream, 0.5)  # fills the buffers, and an emulator's cache of code
print(rate(stream, SECONDS))
