"""Works out which server to call, and with which key."""

from __future__ import annotations

import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import httpx

from cubby import _local
from cubby.errors import AuthenticationError, InvalidRequestError, ServerUnreachableError

DEFAULT_URL = "http://127.0.0.1:7411"


class Transport(TypedDict):
    verify: ssl.SSLContext
    trust_env: bool
    follow_redirects: bool


@dataclass(frozen=True)
class Settings:
    url: str
    key: str = field(repr=False)
    tls: ssl.SSLContext
    may_use_proxy: bool
    local: _local.LocalServer | None
    key_is_saved: bool

    @property
    def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"}

    @property
    def transport(self) -> Transport:
        """Options for httpx. Following a redirect could hand the key to another server."""
        return Transport(verify=self.tls, trust_env=self.may_use_proxy, follow_redirects=False)

    def confirm_server(self) -> None:
        """Keep the saved key from going to a program that took a stopped server's port."""
        if self.key_is_saved and self.local and not self.local.is_running():
            raise httpx.ConnectError("the local server has stopped")


def resolve(url: str | None, key: str | None, ca_file: str | os.PathLike[str] | None) -> Settings:
    url = (url or os.environ.get("CUBBY_API", "")).strip().rstrip("/")
    key = (key or os.environ.get("CUBBY_API_KEY", "")).strip()
    local = _local.announced(_local.data_dir())
    if local and url not in ("", local.url):
        local = None
    if not (url or key or local):
        raise ServerUnreachableError(
            "no server is running; start one with `cubby serve`, or set CUBBY_API and CUBBY_API_KEY"
        )
    url = local.url if local else url or DEFAULT_URL
    address = _parse(url)
    key_is_saved = not key
    if local and not key:
        key = local.saved_key()
    if not key:
        raise AuthenticationError(
            f"no API key for {url}; set CUBBY_API_KEY to one from `cubby key create`"
        )
    if not re.fullmatch(r"[ -~]+", key):
        raise AuthenticationError("the API key holds a character that no key has; copy it again")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if address.scheme == "https":
        _trust(tls, local.cert_file if local else None, ca_file or os.environ.get("CUBBY_API_CA"))
    return Settings(url, key, tls, not (local or _is_loopback(address.host)), local, key_is_saved)


def _parse(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
        plain = not (address.userinfo or re.search(r"[?#\s]", url))
        if address.scheme in ("http", "https") and address.host and plain:
            return address
    except (httpx.InvalidURL, ValueError):
        pass
    # The error does not quote the URL, which may hold a password, or be a misplaced key.
    raise InvalidRequestError(
        f"the server's URL must look like {DEFAULT_URL} or https://cubby.example"
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trust(tls: ssl.SSLContext, pinned: str | None, roots: str | os.PathLike[str] | None) -> None:
    path = pinned or roots
    if not path:
        tls.load_default_certs()
        return
    try:
        content = Path(path).read_bytes()
        # Without its zero bytes, UTF-16 reads as ASCII.
        text = content.replace(b"\0", b"").decode("ascii", errors="ignore")
        found = re.findall(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", text, re.S)
        tls.load_verify_locations(cadata="\n".join(found[:1] if pinned else found))
    except (OSError, ValueError) as error:
        raise InvalidRequestError(
            f"cannot read a certificate from {os.fspath(path)} ({error}); name a PEM file"
        ) from None
    if pinned:
        # Pin a local server's certificate, which may be for a public name.
        tls.check_hostname = False
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
