"""Does with plain processes what Kubernetes would with the files of packaging/kubernetes."""

import contextlib
import re
import shutil
import ssl
from http.client import HTTPSConnection

import yaml
from cluster import eventually
from containers import Container, calls_of
from manual import ROOT
from rpc import PATIENCE_S

FILES = ROOT / "packaging/kubernetes"


def objects_of(path):
    return list(yaml.safe_load_all(path.read_text()))


def selects(selector, template):
    return selector.items() <= template["metadata"]["labels"].items()


def expand(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], text)


class Pod:
    def __init__(self, play, name, workload, address=None):
        self.play, self.name = play, name
        self.address = address or next(play.machine.addresses)
        self.loopback = next(play.machine.addresses)
        self.template = workload["template"]
        spec = self.template["spec"]
        assert spec["enableServiceLinks"] is False, "the services' variables are not played"
        claims = [claim["metadata"]["name"] for claim in workload.get("volumeClaimTemplates", [])]
        self.volumes = {
            **{claim: play.machine.volume(f"{claim}-{name}") for claim in claims},
            **{v["name"]: play.secrets[v["secret"]["secretName"]] for v in spec["volumes"]},
        }
        self.containers = []  # each with its spec
        for sidecar in spec.get("initContainers", []):
            assert sidecar["restartPolicy"] == "Always"
            self.start(sidecar)
            eventually(lambda: self.passes("startupProbe"), "the sidecar's start")
        for container in spec["containers"]:
            self.start(container)
        self.main = self.containers[-1][0]

    def start(self, spec):
        fields = {"metadata.name": self.name, "metadata.namespace": self.play.namespace}
        variables = {}
        for variable in spec["env"]:
            variables[variable["name"]] = (
                expand(variable["value"], variables)
                if "value" in variable
                else fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            )
        arguments = [expand(word, variables) for word in spec["args"]]
        mounts = {mount["mountPath"]: self.volumes[mount["name"]] for mount in spec["volumeMounts"]}
        started = Container(
            self.play.machine, self.address, self.loopback, arguments, variables, mounts
        )
        self.containers.append((started, spec))

    def port(self, name):
        ports = [port for _, spec in self.containers for port in spec.get("ports", [])]
        (number,) = (port["containerPort"] for port in ports if port["name"] == name)
        return number

    def probe(self, container, probe):
        container.check_running()
        if "exec" in probe:
            return container.attempt(probe["exec"]["command"]).returncode == 0
        request = probe["httpGet"]
        assert request["scheme"] == "HTTPS"
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # as the kubelet is
        trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
        port = self.port(request["port"])
        connection = HTTPSConnection(self.address, port, timeout=PATIENCE_S, context=trusting)
        with contextlib.closing(connection):
            connection.request("GET", request["path"])
            return connection.getresponse().status == 200

    def passes(self, kind):
        results = [self.probe(it, spec[kind]) for it, spec in self.containers if kind in spec]
        assert results, f"{self.name} has no {kind}"
        return all(results)

    def await_ready(self):
        for kind in "startupProbe", "livenessProbe", "readinessProbe":
            eventually(lambda: self.passes(kind), f"the {kind} of {self.name}")


class Kubernetes:
    def __init__(self, machine):
        self.machine = machine
        shutil.copytree(FILES, machine.folder, dirs_exist_ok=True)
        self.namespace = None
        self.secrets, self.services, self.pods = {}, {}, {}
        self.stateful_set = None
        self.ready = set()
        self.after_each_restart = lambda: None

    def kubectl(self, script):
        """Plays a script's calls of kubectl, and returns what the last has printed."""
        output = None
        for arguments, text in calls_of("kubectl", script, self.machine.folder):
            if arguments[:2] == ["create", "namespace"]:
                self.namespace = arguments[2]
                continue
            assert arguments[:2] == ["-n", self.namespace]
            match arguments[2:]:
                case ["create", "secret", "generic", name, *files]:
                    self.create_secret(name, files)
                case ["apply", "-f", name]:
                    self.apply(name)
                case ["rollout", "status", "statefulset/tideline"]:
                    self.await_ready(*self.nodes())
                case ["delete", "pod", name]:
                    self.delete(name, gracefully=True)
                    self.schedule(name)
                case ["exec", "-i", pod, "--", *command] | ["exec", pod, "--", *command]:
                    output = self.pods[pod].main.run(command, text)
                case _:
                    raise AssertionError(f"cannot play kubectl {arguments}")
        return output

    def create_secret(self, name, files):
        folder = self.secrets[name] = self.machine.volume(name)
        for file in files:
            key, _, path = file.removeprefix("--from-file=").rpartition("=")
            shutil.copy(self.machine.folder / path, folder / key)

    def apply(self, file):
        for made in objects_of(self.machine.folder / file):
            name, spec = made["metadata"]["name"], made["spec"]
            if made["kind"] == "Service":
                self.services[name] = spec
            elif made["kind"] == "Deployment":
                self.pods[name] = Pod(self, name, spec)
            elif made["kind"] == "StatefulSet":
                earlier, self.stateful_set = self.stateful_set, made
                if earlier is None:
                    self.create_nodes()
                elif earlier["spec"]["template"] != spec["template"]:
                    self.roll()

    def nodes(self):
        count = self.stateful_set["spec"]["replicas"]
        return [f"{self.stateful_set['metadata']['name']}-{i}" for i in range(count)]

    def create_nodes(self):
        """Each runs before the next has a name, as if the scheduler were slow."""
        for name in self.nodes():
            pod = self.schedule(name)
            eventually(lambda: pod.passes("startupProbe"), f"the start of {name}")
            if self.stateful_set["spec"].get("podManagementPolicy") != "Parallel":
                self.await_ready(name)

    def schedule(self, name, address=None):
        self.pods[name] = Pod(self, name, self.stateful_set["spec"], address)
        self.publish()
        return self.pods[name]

    def await_ready(self, *names):
        for name in names:
            self.pods[name].await_ready()
            self.ready.add(name)
            self.publish()

    def delete(self, name, gracefully):
        pod = self.pods.pop(name)
        self.ready.discard(name)
        self.publish()
        (pod.main.stop if gracefully else pod.main.kill)()
        return pod

    def roll(self):
        assert self.stateful_set["spec"]["updateStrategy"]["type"] == "RollingUpdate"
        for name in reversed(self.nodes()):
            self.delete(name, gracefully=True)
            self.schedule(name)
            self.await_ready(name)
            self.after_each_restart()

    def publish(self):
        """A service's name stands for its pods' addresses, in place of a virtual one."""
        for name, spec in self.services.items():
            domain = f"{name}.{self.namespace}.svc"
            listed = {
                pod.name: pod
                for pod in self.pods.values()
                if selects(spec["selector"], pod.template)
                and (pod.name in self.ready or spec.get("publishNotReadyAddresses"))
            }
            for pod in listed.values():
                assert all(pod.port(port["targetPort"]) == port["port"] for port in spec["ports"])
            self.machine.names.set(domain, " ".join(pod.address for pod in listed.values()))
            if name == self.stateful_set["spec"]["serviceName"] and spec["clusterIP"] == "None":
                for node in self.nodes():
                    address = listed[node].address if node in listed else ""
                    self.machine.names.set(f"{node}.{domain}", address)
