"""A client's addresses, token and TLS, from its options or else from the command's variables."""

import contextlib
import ipaddress
import os
import re
import ssl
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple, TypedDict

from ._errors import InvalidArgumentError
from ._request import MAX_WAIT, seconds

FilePath = str | os.PathLike[str]


class ClientOptions(TypedDict, total=False):
    token: str | None
    token_file: FilePath | None
    tls: bool | None
    ca_file: FilePath | None
    cert_file: FilePath | None
    key_file: FilePath | None
    allow_insecure_token: bool | None
    retry: float


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(self.host)
        return None


class File(NamedTuple):
    setting: str
    path: Path

    def read(self) -> bytes:
        try:
            contents = self.path.read_bytes()
        except OSError as error:
            # The path isn't shown, since it may be a secret that was given by mistake.
            raise InvalidArgumentError(f"{self.setting} can't be read: {error.strerror}") from None
        if not contents.strip():
            raise InvalidArgumentError(f"{self.setting} is empty")
        return contents


class Token:
    """Only a gateway can tell a good token from a half-written one. So the last that worked is offered too."""

    def __init__(self, given: str | None, path: FilePath | None) -> None:
        if given is not None and path is not None:
            raise InvalidArgumentError("give token or token_file, not both")
        self._file = _file("token_file", path, "FENCELINE_TOKEN_FILE") if given is None else None
        if self._file:
            self._newest = _token_in(self._file)
        elif given is None:
            self._newest = _bare_token("FENCELINE_TOKEN", os.environ.get("FENCELINE_TOKEN", ""))
        else:
            self._newest = _bare_token("token", given)
        self.accepted = self._newest

    def other_than(self, refused: Collection[str]) -> str | None:
        if self._file:
            with contextlib.suppress(InvalidArgumentError):
                self._newest = _token_in(self._file)
        for token in (self._newest, self.accepted):
            if token not in refused:
                return token
        return None


class Tls:
    def __init__(self, ca: File | None, cert: File | None, key: File | None) -> None:
        if bool(cert) != bool(key):
            raise InvalidArgumentError("cert_file and key_file go together, as do FENCELINE_CERT and FENCELINE_KEY")
        self._files = (ca, cert, key)
        self._context: ssl.SSLContext
        self._contents: list[bytes | None] = []
        self._load()

    def context(self) -> ssl.SSLContext:
        """With what the files hold now, or else with their last good contents."""
        with contextlib.suppress(InvalidArgumentError):
            self._load()
        return self._context

    def _load(self) -> None:
        contents = [file and file.read() for file in self._files]
        # gevent may have replaced the class since, and can't use a context of the old one.
        if contents == self._contents and type(self._context) is ssl.SSLContext:
            return
        _, cert, key = self._files
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in curl, a CA needn't be a root.
        try:
            if contents[0]:
                context.load_verify_locations(cadata=contents[0].decode("ascii", "ignore"))
            else:
                context.load_default_certs()
            if cert and key:
                context.load_cert_chain(cert.path, key.path, password="")  # Or it would prompt for one.
        except (OSError, ValueError) as error:
            settings = " or ".join(file.setting for file in self._files if file)
            raise InvalidArgumentError(f"{settings} can't be used as PEM: {error}") from None
        self._context, self._contents = context, contents


class Settings:
    def __init__(self, address: str | Iterable[str] | None, options: ClientOptions) -> None:
        for unknown in options.keys() - ClientOptions.__optional_keys__:
            raise TypeError(f"LockClient() got an unexpected keyword argument {unknown!r}")
        self.addresses = _addresses(address)
        self.retry = seconds("retry", options.get("retry", 10), 0.1, MAX_WAIT)
        self.token = Token(options.get("token"), options.get("token_file"))
        files = (
            _file("ca_file", options.get("ca_file"), "FENCELINE_CA"),
            _file("cert_file", options.get("cert_file"), "FENCELINE_CERT"),
            _file("key_file", options.get("key_file"), "FENCELINE_KEY"),
        )
        self.tls = Tls(*files) if _switch(options.get("tls"), "FENCELINE_TLS", implied=any(files)) else None
        may_expose = _switch(options.get("allow_insecure_token"), "FENCELINE_ALLOW_INSECURE_TOKEN")
        for each in self.addresses if self.token.accepted and not self.tls and not may_expose else ():
            if not (each.ip.is_loopback if each.ip else each.host == "localhost"):
                raise InvalidArgumentError(
                    f"refusing to send the token in clear text to {each}:"
                    " set tls, or allow_insecure_token on a network that you trust"
                )


def _addresses(given: str | Iterable[str] | None) -> tuple[Address, ...]:
    if given is None:
        given = _variable("FENCELINE_ADDRESS") or "127.0.0.1"
    lists = [given] if isinstance(given, str) else given
    typed = [each.strip() for listed in lists for each in str(listed).split(",")]
    if not any(typed):
        raise InvalidArgumentError("address must name at least one gateway")
    return tuple(sorted({_address(each) for each in typed if each}))


def _address(typed: str) -> Address:
    if match := re.fullmatch(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?", typed.lower(), re.ASCII):
        address = Address(match[1] or match[2], int(match[3] or 50051))
        if 0 < address.port < 65536 and (address.ip or re.search("[a-z]", match[2] or "")):
            return address
    shown = re.sub(r"(?s).*@", "…@", typed)  # A URL that was pasted by mistake may hold a password.
    raise InvalidArgumentError(f"address must be host:port, not {shown!r}")


def _variable(name: str) -> str:
    """Docker's env files keep the quotes and comments that a shell would remove."""
    value = os.environ.get(name, "")
    quoted = re.fullmatch(r"""\s*(["'])(.*?)\1\s*(#.*\s*)?""", value)
    return (quoted[2] if quoted else re.sub(r"(^|\s)#.*", "", value)).strip()


def _switch(given: bool | None, variable: str, implied: bool = False) -> bool:
    if isinstance(given, bool):
        return given
    if given is not None:  # The text "false" must not count as true.
        raise InvalidArgumentError(f"{variable.removeprefix('FENCELINE_').lower()} must be True or False")
    value = _variable(variable).lower()
    if value not in ("true", "1", "yes", "on", "false", "0", "no", "off", ""):
        raise InvalidArgumentError(f"{variable} must be true or false")
    return implied or value in ("true", "1", "yes", "on")


def _file(option: str, given: FilePath | None, variable: str) -> File | None:
    setting, path = (variable, _variable(variable) or None) if given is None else (option, given)
    return None if path is None else File(setting, Path(path).absolute())


def _token_in(file: File) -> str:
    if token := _bare_token(file.setting, file.read().decode(errors="replace")):
        return token
    raise InvalidArgumentError(f"{file.setting} is empty")


def _bare_token(setting: str, typed: str) -> str:
    if not isinstance(typed, str) or not re.fullmatch("[ -~]*", token := typed.lstrip("\ufeff").strip()):
        raise InvalidArgumentError(f"{setting} must be one line of printable ASCII")
    return re.sub(r"""^(["'])(.+)\1$""", r"\2", token)
