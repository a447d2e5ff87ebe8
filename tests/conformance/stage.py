"""The nodes on which a case is played, and the faults that it may ask for."""

import shutil
import subprocess

from certificates import Authority
from cluster import address_of, eventually, reserve_port
from wire import Wire

PASSWORD = "the admin's pässword"


def cluster_of(node):
    """A new cluster serves a moment before its id is committed."""
    return eventually(lambda: node.status()["cluster"], "the cluster's id")


class Stage:
    """A node that is alone can be reached only through `wire`, which it also advertises."""

    def __init__(self, stack, make_cluster, binary, folder, nodes=1, secure=False, ports=()):
        self.stack, self.make_cluster, self.binary = stack, make_cluster, binary
        self.folder = folder
        self.secure = secure
        self.cluster = make_cluster(nodes, ["--election-timeout-ms", "500"])
        self.node = self.cluster.nodes[0]
        self.values = {"addresses": self.cluster.connect_flag, "first": self.node.address}
        if nodes == 1:
            self.wire = stack.enter_context(Wire(self.node.address))
            self.node.command += ["--advertise", self.wire.address]
            self.values["addresses"] = self.wire.address
        for port in ports:
            self.values[port] = self.cluster.reserve_address()
            self.node.command += [f"--{port}", self.values[port]]
        if secure:
            self.add_security()
        self.start()
        self.values["cluster"] = cluster_of(self.node)
        self.values["dead"] = address_of(stack.enter_context(reserve_port()))
        silent = stack.enter_context(reserve_port())
        silent.listen(128)
        self.values["silent"] = address_of(silent)

    def add_security(self):
        authority = Authority(self.folder / "authority")
        authority.secure(self.cluster)
        (self.folder / "password").write_text(PASSWORD)
        for node in self.cluster.nodes:
            node.command += ["--admin-password-file", str(self.folder / "password")]
        other = Authority(self.folder / "other")
        self.values.update(ca=str(authority.ca), other_ca=str(other.ca), password=PASSWORD)

    def start(self):
        for node in self.cluster.nodes:
            if node.process is None:
                node.start()
            node.resume()
        for node in self.cluster.nodes:
            eventually(lambda node=node: node.status()["serves"], "a node to serve")

    def node_that_serves(self):
        running = [node for node in self.cluster.nodes if node.running]
        return eventually(lambda: next((n for n in running if n.status()["serves"]), None))

    def sql(self, *statements):
        """As an operator, past the wire."""
        with self.node_that_serves().connect() as connection:
            if self.secure:
                connection.call("hello", {"user": "admin", "password": PASSWORD})
            rows = connection.sql(*statements)
            connection.call("bye")
            return rows

    def run(self, *arguments):
        subprocess.run([self.binary, *arguments], check=True, capture_output=True)

    def add_stranger(self):
        stranger = self.make_cluster(1).start().nodes[0]
        self.values.update(stranger=stranger.address, stranger_id=cluster_of(stranger))

    def kill(self, which):
        self.choose(which).kill()

    def pause(self, which):
        self.choose(which).pause()

    def choose(self, which):
        return self.cluster.leader() if which == "leader" else self.cluster.nodes[which]

    def wipe(self):
        self.node.kill()
        shutil.rmtree(self.node.data)

    def copy_disk(self):
        self.node.stop()
        shutil.copytree(self.node.data, self.folder / "copy")
        self.start()

    def roll_back_disk(self):
        self.wipe()
        shutil.copytree(self.folder / "copy", self.node.data)
        self.run("adopt", "--data", self.node.data)

    def restore(self, floors):
        """Replaces the cluster by one that is restored from its backup."""
        backup = self.folder / "backup"
        self.run("backup", "--connect", self.node.address, backup)
        self.wipe()
        flags = [word for floor in floors for word in ("--floor", floor)]
        self.run("restore", "--data", self.node.data, *flags, backup)
