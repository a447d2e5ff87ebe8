"""A client's settings: an option, else a variable of the environment, else the default."""

import ipaddress
import math
import os
import re
import ssl
from collections.abc import Sequence

from ._errors import InvalidArgument

DEFAULT_ADDRESS = "127.0.0.1:6880"
ADDRESSES_MAX = 64
ADDRESS = re.compile(r"(?:\[(.+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):(\d{1,5})", re.ASCII)


def split_address(address: str) -> tuple[str, int]:
    parts = ADDRESS.fullmatch(address)
    try:
        if parts and 0 < int(parts[3]) < 65536:
            return parts[2] or str(ipaddress.IPv6Address(parts[1])), int(parts[3])
    except ValueError:
        pass
    raise InvalidArgument(f"{address!r} is not an address: write HOST:PORT, or [IPV6]:PORT")


def seconds(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise InvalidArgument(f"{name} must be a positive number of seconds, and is {value!r}")
    return value


def milliseconds(name: str, value: float) -> int:
    return max(1, round(seconds(name, value) * 1000))


def setting(option: str | None, variable: str) -> str | None:
    return (os.environ.get(variable) if option is None else option) or None


def tls_context(ca: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=None if ca == "system" else ca)
    except (OSError, ValueError) as error:
        raise InvalidArgument(f"cannot read the TLS authorities in {ca!r}: {error}") from None
    context.hostname_checks_common_name = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the authority may be an intermediate
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # trust what the nodes trust, on any Python
    return context


class Settings:
    def __init__(
        self,
        addresses: str | Sequence[str] | None,
        application: str | None,
        timeout: float,
        lease: float,
        user: str | None,
        password: str | None,
        tls_ca: str | os.PathLike[str] | None,
        cluster: str | None,
    ) -> None:
        if addresses is None:
            addresses = setting(None, "TIDELINE_CONNECT") or DEFAULT_ADDRESS
        listed = addresses.split(",") if isinstance(addresses, str) else addresses
        if not isinstance(listed, Sequence) or not all(isinstance(a, str) for a in listed):
            raise InvalidArgument(f'{addresses!r} is no address: give "HOST:PORT", or a list')
        self.addresses = list(dict.fromkeys(address.strip() for address in listed))
        if not 0 < len(self.addresses) <= ADDRESSES_MAX:
            raise InvalidArgument(f"give 1 to {ADDRESSES_MAX} addresses")
        for address in self.addresses:
            split_address(address)

        self.timeout = seconds("timeout", timeout)
        lease_ms = milliseconds("lease", lease)
        if not 100 <= lease_ms <= 60_000:
            raise InvalidArgument(f"a lease lasts from 0.1 to 60 seconds, not {lease}")
        self.lease = lease_ms / 1000

        self.cluster = (setting(cluster, "TIDELINE_CLUSTER") or "").strip().lower() or None
        if self.cluster and not re.fullmatch("[0-9a-f]{16}", self.cluster):
            raise InvalidArgument(
                f"{self.cluster!r} is not a cluster's id: give the 16 hexadecimal digits that "
                "`tideline status` shows"
            )
        ca = setting(None if tls_ca is None else os.fspath(tls_ca), "TIDELINE_TLS_CA")
        self.tls = tls_context(ca) if ca else None

        texts = {"application": application, "user": setting(user, "TIDELINE_USER")}
        password = setting(password, "TIDELINE_PASSWORD")
        if texts["user"]:
            texts["password"] = password or ""
        elif password:
            raise InvalidArgument("there is a password but no user: give `user`, or TIDELINE_USER")
        for name, text in texts.items():
            if text is not None and (type(text) is not str or re.search("[\ud800-\udfff]", text)):
                raise InvalidArgument(f"the {name} is not valid text")
        self.hello: dict[str, object] = {"version": 1, "lease_ms": lease_ms, **texts}
