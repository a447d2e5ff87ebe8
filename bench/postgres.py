"""Starts throwaway PostgreSQL servers from Debian's binaries, and always stops and removes them.

Each listens only on a loopback port, and takes only a random password. PostgreSQL refuses to run
as root, so for root it runs as nobody."""

import contextlib
import os
import pwd
import secrets
import signal
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from processes import ENDINGS, HOST, free_ports, output_of, running, succeeds, wait_until

TIMEOUT_S = 120


def program(name: str) -> str:
    """Of the newest version of the server that is installed."""
    servers = list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not servers:
        sys.exit("PostgreSQL is missing: run `apt-get install postgresql`")
    return str(max(servers, key=lambda path: float(path.parts[-3])).with_name(name))


def account() -> tuple[int, int]:
    """The user and the group that own the servers."""
    if os.geteuid() != 0:
        return os.geteuid(), os.getegid()
    nobody = pwd.getpwnam("nobody")
    return nobody.pw_uid, nobody.pw_gid


def unprivileged(name: str, *arguments: str) -> list[str]:
    """A command that sees none of the caller's PG... variables, and ends if the caller dies."""
    command = ["setpriv", "--pdeathsig", "QUIT"]
    if os.geteuid() == 0:
        user, group = account()
        command += [f"--reuid={user}", f"--regid={group}", "--clear-groups"]
    return [*command, "env", "--ignore-environment", "--chdir=/", program(name), *arguments]


def fill_folder(name: str, flags: list[str]) -> None:
    """Signals wait for the program, or its children would write while the folder is removed."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    try:
        output_of(unprivileged(name, *flags), TIMEOUT_S)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def write_secret(path: Path, text: str) -> None:
    path.touch(0o600)
    path.write_text(text)
    os.chown(path, *account())


@dataclass
class Postgres:
    port: int
    passfile: Path

    @property
    def conninfo(self) -> str:
        """For libpq, as the superuser."""
        place = f"host={HOST} hostaddr={HOST} port={self.port} sslmode=disable"
        return f"{place} user=postgres dbname=postgres passfile='{self.passfile}'"

    def psql(self, *arguments: str) -> list[str]:
        return unprivileged("psql", "-XAtqw", "-d", self.conninfo, *arguments)

    def query(self, statement: str) -> str:
        """A line for each row, with | between its values."""
        return output_of(self.psql("-c", statement), TIMEOUT_S).strip()


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tideline-postgres-") as folder:
        os.chown(folder, *account())
        yield Path(folder)


@contextlib.contextmanager
def serving(folder: Path, passfile: Path, settings: dict[str, str]) -> Iterator[Postgres]:
    with free_ports(1) as (port,):
        postgres = Postgres(port, passfile)
        flags = ["-D", str(folder / "data"), "-h", HOST, "-p", str(postgres.port), "-k", ""]
        flags += [f"--{name}={value}" for name, value in settings.items()]
        with running(unprivileged("postgres", *flags), folder / "log") as server:
            try:
                wait_until(lambda: succeeds(postgres.psql("-c", "SELECT")), [server])
                yield postgres
            finally:
                # Unlike SIGKILL, this ends its children and frees its shared memory.
                server.process.send_signal(signal.SIGQUIT)
                server.process.wait(TIMEOUT_S)


@contextlib.contextmanager
def primary(**settings: str) -> Iterator[Postgres]:
    """A new server, with PostgreSQL's defaults but for these settings."""
    with private_folder() as folder:
        password = secrets.token_hex(16)
        write_secret(folder / "password", password)
        write_secret(folder / "passfile", f"*:*:*:postgres:{password}")
        flags = ["-D", str(folder / "data"), "--no-sync", "--no-locale", "--encoding=UTF8"]
        flags += ["--username=postgres", "--auth=scram-sha-256", f"--pwfile={folder}/password"]
        fill_folder("initdb", flags)
        with serving(folder, folder / "passfile", settings) as postgres:
            yield postgres


@contextlib.contextmanager
def replica(source: Postgres, **settings: str) -> Iterator[Postgres]:
    """A streaming replica of `source`, once it answers queries."""
    with private_folder() as folder:
        flags = ["-D", str(folder / "data"), "-d", source.conninfo, "--no-password"]
        flags += ["--no-sync", "--checkpoint=fast", "--write-recovery-conf"]
        fill_folder("pg_basebackup", flags)
        with serving(folder, source.passfile, settings) as postgres:
            yield postgres
