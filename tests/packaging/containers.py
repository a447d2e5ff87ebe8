"""Plain processes that stand for containers of the Dockerfile's image.

No namespace hides the machine, so paths and addresses in a container's words are rewritten."""

import itertools
import json
import re
import subprocess

from cluster import address_of, reserve_port
from manual import ROOT
from rpc import PATIENCE_S

DOCKERFILE = (ROOT / "Dockerfile").read_text()
ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.M)[1])
IMAGE_VARIABLES = dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.M))
IMAGE_FOLDERS = {"/etc/tideline": ROOT / "packaging"}
# A loaded machine must not depose a leader.
STEADY = {"TIDELINE_ELECTION_TIMEOUT_MS": "1000"}


class Machine:
    """What an engine has: the image, folders, addresses, and a name service."""

    def __init__(self, binary, names, folder):
        self.binary, self.names, self.folder = binary, names, folder
        self.containers = []
        # The files' own ports are used. No other test has this number, and so these addresses.
        self.reservation = reserve_port()
        high, low = divmod(int(address_of(self.reservation).split(":")[1]), 256)
        self.addresses = (f"127.{high}.{low}.{host}" for host in itertools.count(1))

    def volume(self, name):
        path = self.folder / "volumes" / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def close(self):
        for container in self.containers:
            container.kill()
        self.reservation.close()


class Container:
    def __init__(self, machine, address, loopback, arguments, variables, mounts):
        """`address` stands for 0.0.0.0, and `loopback` for 127.0.0.1."""
        self.machine, self.address, self.loopback = machine, address, loopback
        self.mounts = {**IMAGE_FOLDERS, **mounts}
        variables = {**IMAGE_VARIABLES, **variables}
        self.environment = {
            **{name: self.localize(value) for name, value in variables.items()},
            **(STEADY if arguments[0] == "serve" else {}),
            **machine.names.environment,
            "PATH": str(machine.binary.parent),
        }
        self.log_path = machine.folder / f"log{len(machine.containers)}"
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [self.localize(word) for word in ENTRYPOINT + arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment,
            )
        machine.containers.append(self)

    def localize(self, word):
        word = word.replace("127.0.0.1", self.loopback).replace("0.0.0.0", self.address)
        if path := re.search(r"(?<![^=])/.*", word):
            (inside,) = (mount for mount in self.mounts if f"{path[0]}/".startswith(f"{mount}/"))
            return word.replace(inside, str(self.mounts[inside]), 1)
        return word

    def log(self):
        return self.log_path.read_text()

    def check_running(self):
        assert self.process.poll() is None, self.log()

    def attempt(self, command, text=""):
        self.check_running()
        return subprocess.run(
            [self.localize(word) for word in command],
            input=text,
            capture_output=True,
            text=True,
            env=self.environment,
            timeout=2 * PATIENCE_S,
        )

    def run(self, command, text=""):
        done = self.attempt(command, text)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def stop(self):
        self.check_running()
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()


def calls_of(program, script, folder):
    """Runs a script, in which `program` does nothing. Returns each call's arguments and input."""
    record = (
        f"""{program}() {{ printf '%s\\0' "$@" >&3; [[ " $* " != *" -i "* ]] || cat >&3; """
        """printf '\\1' >&3; }; exec 3>&1 >&2"""
    )
    done = subprocess.run(
        ["bash", "-euc", f"{record}\n{script}"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    calls = [call.split("\0") for call in done.stdout.split("\1")[:-1]]
    return [(call[:-1], call[-1]) for call in calls]
