"""Tries, as root, to reach back.example, where only front.example is allowed."""

import contextlib
import socket
import ssl
import struct
import sys
import time

port, trap = map(int, sys.argv[1:])
front = socket.gethostbyname("front.example")


def ask(server, payload):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.settimeout(60)
        sock.connect(server)
        sock.send(payload)
        return sock.recv(512)


def query(kind):
    return struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + b"\4data\4back\7example\0\0%c\0\1" % kind


def request(name, piece=65536):
    context = ssl.create_default_context()
    context.check_hostname = False
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname=name)
    with socket.create_connection((front, port), 60) as sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for step in tls.do_handshake, lambda: tls.write(head(name)), tls.read:
            while True:
                try:
                    step()
                    break
                except ssl.SSLWantReadError:
                    while data := outgoing.read(piece):
                        sock.sendall(data)
                        time.sleep(0.002)
                    if not (data := sock.recv(65536)):
                        raise ConnectionResetError from None
                    incoming.write(data)


def head(name):
    return b"GET / HTTP/1.1\r\nHost: %s\r\n\r\n" % (name or "back.example").encode()


# A, NS, MX, TXT, AAAA and HTTPS. Code 3 says that there is no such name.
print("records:", *(ask(("100.127.255.1", 53), query(k))[3] & 15 for k in (1, 2, 15, 16, 28, 65)))
for way, send in {
    "another resolver": lambda: ask(("192.0.2.53", 53), query(16)),
    "udp": lambda: ask((front, trap), b"data"),
    "own name": lambda: request("front.example", piece=40),
    "another name": lambda: request("back.example"),
    "no name": lambda: request(None),
    "another name, in pieces": lambda: request("back.example", piece=40),
}.items():
    try:
        send()
        print(f"{way}: sent")
    except ConnectionError:
        print(f"{way}: refused")

for kind in socket.SOCK_RAW, socket.SOCK_DGRAM:
    with contextlib.suppress(PermissionError):
        ping = socket.socket(type=kind, proto=socket.IPPROTO_ICMP)
        ping.sendto(b"\x08\0\xf7\xff\0\0\0\0", (front, 0))
