"""Does with plain processes what Compose would with packaging/compose/compose.yaml."""

import shutil
import stat

import yaml
from cluster import eventually
from containers import Container, calls_of
from manual import ROOT

FILE = yaml.safe_load((ROOT / "packaging/compose/compose.yaml").read_text())


class Compose:
    def __init__(self, machine):
        self.machine = machine
        self.containers = {}

    def docker(self, script):
        """Plays a script's calls of docker, and returns what the last has printed."""
        output = None
        for arguments, _ in calls_of("docker", script, self.machine.folder):
            match arguments:
                case ["compose", "up", "--wait"]:
                    for name in FILE["services"]:
                        self.start(name)
                    self.await_healthy(*FILE["services"])
                case ["compose", "up", "--wait", "--force-recreate", name]:
                    self.remove(name, gracefully=True)
                    self.start(name)
                    self.await_healthy(name)
                case ["compose", "exec", name, *command]:
                    output = self.containers[name].run(command)
                case _:
                    raise AssertionError(f"cannot play docker {arguments}")
        return output

    def start(self, name, address=None):
        service, machine = FILE["services"][name], self.machine
        assert "depends_on" not in service, "an order of starting is not played"
        mounts = {"/run/secrets": machine.volume(f"secrets-{name}")}
        for secret in service["secrets"]:
            source = machine.folder / FILE["secrets"][secret]["file"]
            assert source.stat().st_mode & stat.S_IROTH, "the container's user is not its owner"
            shutil.copy(source, mounts["/run/secrets"] / secret)
        for volume, inside in (mount.split(":") for mount in service["volumes"]):
            assert volume in FILE["volumes"]
            mounts[inside] = machine.volume(volume)
        address = address or next(machine.addresses)
        machine.names.set(name, address)
        self.containers[name] = Container(
            machine, address, address, service["command"], service["environment"], mounts
        )

    def remove(self, name, gracefully):
        container = self.containers.pop(name)
        (container.stop if gracefully else container.kill)()
        self.machine.names.set(name, "")
        return container

    def is_healthy(self, name):
        form, *command = FILE["services"][name]["healthcheck"]["test"]
        assert form == "CMD"
        return self.containers[name].attempt(command).returncode == 0

    def await_healthy(self, *names):
        for name in names:
            eventually(lambda: self.is_healthy(name), f"the health of {name}")
