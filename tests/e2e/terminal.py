"""Runs the manual's shell commands, with its addresses on loopback and its paths in a folder."""

import contextlib
import os
import re
import signal
import subprocess

from cluster import address_of, eventually, reserve_port
from manual import ROOT
from rpc import Connection, RpcError

DEADLINE_S = 300
ADDRESS = r"\b(?:db\d(?:\.example)?|\d+(?:\.\d+){3}):(?:6880|6890|5432)\b"
HOST = r"\b(?:db\d\.example|10\.0\.0\.\d)\b"
SYSTEM_FOLDER = r"(?<=[ =])(/var/lib/tideline|/etc/tideline|/backups)\b"
# A script ends its background jobs. On SIGTERM it first lets its command end, and has its status.
PRELUDE = """
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
trap exit TERM
source "$CHECKOUT/tests/docs/stand_ins.sh"
"""


class Terminal(contextlib.ExitStack):
    def __init__(self, binary, folder):
        super().__init__()
        self.folder = folder
        self.addresses = {}  # from the page's to ours
        self.scripts = []
        self.host("db1")
        default = self.address("127.0.0.1:6880")
        self.environment = {
            "PATH": f"{binary.parent}:{os.environ['PATH']}",
            "CHECKOUT": str(ROOT),
            "BUILD": str(binary.parent),
            "SCRATCH": str(folder),
            "TIDELINE_CONNECT": default,
        }

    def host(self, name):
        """What follows runs on this host, which has folders of its own. Gives its root."""
        self.root = self.folder / name
        for path in "etc/tideline", "var/lib", "backups":
            (self.root / path).mkdir(parents=True, exist_ok=True)
        return self.root

    def address(self, written):
        if written not in self.addresses:
            self.addresses[written] = address_of(self.enter_context(reserve_port()))
        return self.addresses[written]

    def localize(self, text):
        text = re.sub(ADDRESS, lambda found: self.address(found[0]), text)
        text = re.sub(HOST, "127.0.0.1", text)
        return re.sub(SYSTEM_FOLDER, lambda found: f"{self.root}{found[0]}", text)

    def start(self, script, cwd=None):
        """For commands that go on until they are stopped, which must then end cleanly."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TIDELINE_", "PG"))}
        started = Script(
            PRELUDE + self.localize(script),
            self.folder / f"output{len(self.scripts)}",
            cwd=cwd or self.root,
            env={**inherited, **self.environment, "HOST_ROOT": str(self.root)},
        )
        self.scripts.append(started)
        self.callback(started.stop)
        return started

    def run(self, script, status=0, cwd=None):
        """Gives its output and its errors, in order."""
        return self.start(script, cwd).finish(status)

    def await_leader(self, *written):
        """One of these nodes, which take clients without TLS or a login."""

        def leads(address):
            for script in self.scripts:
                assert script.finished or script.process.poll() is None, script.output()
            with contextlib.suppress(RpcError), Connection(self.address(address)) as connection:
                return connection.call("ping") is None

        eventually(lambda: any(map(leads, written)), "a leader")


class Script:
    def __init__(self, text, log, **options):
        self.log = log
        self.finished = False
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", text],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def output(self):
        return self.log.read_text()

    def finish(self, status=0):
        self.finished = True
        try:
            self.process.wait(DEADLINE_S)
        except BaseException:
            os.killpg(self.process.pid, signal.SIGKILL)
            raise
        assert self.process.returncode == status, self.output()
        return self.output()

    def stop(self):
        if not self.finished:
            assert self.process.poll() is None, self.output()
            os.killpg(self.process.pid, signal.SIGTERM)
            self.finish()
