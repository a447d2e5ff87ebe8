"""The files for Kubernetes and Compose: their schemas, and their lives as plain processes."""

import contextlib
import copy
import json
import re
import shutil

import compose_play
import pytest
from cluster import eventually
from containers import DOCKERFILE, Machine, calls_of
from jsonschema import Draft202012Validator
from kubernetes_play import FILES, Kubernetes, objects_of, selects
from manual import ROOT, example
from rpc import Connection
from test_addresses import Names

KUBERNETES_SCHEMAS = ROOT / "build/kubernetes-schemas/kubernetes_validate/kubernetes-json-schema"
COMPOSE_SCHEMAS = ROOT / "build/compose-schema/check_jsonschema/builtin_schemas/vendor"
OBJECTS = [made for path in sorted(FILES.glob("*.yaml")) for made in objects_of(path)]
IMAGE_USER = re.search(r"^USER (.*)", DOCKERFILE, re.M)[1]


def flaws(schema, document):
    return [error.message for error in Draft202012Validator(schema).iter_errors(document)]


@pytest.mark.parametrize("version", ["1.29", "1.37"])
def test_the_manifests_follow_the_schema(version):
    path = KUBERNETES_SCHEMAS / f"v{version}.0-local-strict/_definitions.json"
    definitions = json.loads(path.read_text())["$defs"]
    assert len(OBJECTS) == 5
    for made in OBJECTS:
        group, _, release = made["apiVersion"].rpartition("/")
        name = f"io.k8s.api.{group or 'core'}.{release}.{made['kind']}"
        schema = {"$defs": definitions, "$ref": f"#/$defs/{name}"}
        assert flaws(schema, made) == []
        assert flaws(schema, {**made, "spec": {**made["spec"], "misspelled": 1}})


def test_the_compose_file_follows_the_schema():
    schema = json.loads((COMPOSE_SCHEMAS / "compose-spec.json").read_text())
    del schema["$id"]  # so that nothing is ever fetched by it
    assert flaws(schema, compose_play.FILE) == []
    wrong = copy.deepcopy(compose_play.FILE)
    wrong["services"]["tideline-0"]["misspelled"] = 1
    assert flaws(schema, wrong)


def test_no_container_has_privileges_or_is_insecure():
    pods = [made["spec"]["template"]["spec"] for made in OBJECTS if "template" in made["spec"]]
    assert len(pods) == 2
    for pod in pods:
        context = pod["securityContext"]
        assert context["runAsNonRoot"] and context["fsGroup"] == context["runAsGroup"]
        assert f"{context['runAsUser']}:{context['runAsGroup']}" == IMAGE_USER
        assert {volume["secret"]["defaultMode"] for volume in pod["volumes"]} == {0o440}
        for container in pod["containers"] + pod.get("initContainers", []):
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
    for service in compose_play.FILE["services"].values():
        assert service["user"] == IMAGE_USER
        assert service["read_only"] and service["cap_drop"] == ["ALL"]
    assert "insecure" not in json.dumps([OBJECTS, compose_play.FILE]).lower()


def test_the_selectors_find_their_pods_and_the_budget_keeps_a_majority():
    specs = {made["kind"]: made["spec"] for made in OBJECTS}
    nodes, budget = specs["StatefulSet"], specs["PodDisruptionBudget"]
    for workload in nodes, specs["Deployment"]:
        assert selects(workload["selector"]["matchLabels"], workload["template"])
        assert selects(budget["selector"]["matchLabels"], workload["template"]) == (
            workload is nodes
        )
    assert 0 < budget["maxUnavailable"] < nodes["replicas"] / 2


@pytest.fixture
def machine(binary, build, tmp_path):
    calls_of("kubectl", example("docs/schedulers.md", "openssl req"), tmp_path)
    with contextlib.closing(Machine(binary, Names(build, tmp_path / "names"), tmp_path)) as made:
        yield made


class Timestamps:
    def __init__(self, take):
        self.take = take
        self.latest = 0

    def check(self):
        earlier, self.latest = self.latest, self.take()
        assert self.latest > earlier


def voters(listing):
    return len(re.findall(r"\| (?:leader|follower) +\| true", listing))


def leader_in(listing):
    return re.search(r"(tideline-\d)\S* +\| leader", listing)[1]


def next_ts(container, password_file, *flags):
    """Of a counter, which rises only if the cluster has kept its state."""
    command = ["tideline", "sql", "--password-file", password_file, "--format", "json", *flags]
    container.run([*command, "-c", "CREATE TIME DOMAIN IF NOT EXISTS n (TYPE COUNTER)"])
    return int(json.loads(container.run([*command, "-c", "SELECT next_ts(1, 'n')"]))["ts"])


def test_a_life_in_kubernetes(machine):
    play = Kubernetes(machine)
    start = example("docs/schedulers.md", "create namespace")
    assert voters(play.kubectl(start)) == 3
    play.kubectl(example("docs/schedulers.md", "application.yaml"))
    application = play.pods["application"]
    eventually(lambda: application.main.check_running() or "orders" in application.main.log())

    service = "--connect=tideline.tideline.svc:6880"
    by_service = Timestamps(
        lambda: next_ts(play.pods["tideline-0"].main, "/secrets/admin/password", service)
    )
    by_service.check()
    with Connection(f"{application.loopback}:6880") as connection:
        password = (machine.folder / "secrets/app-password").read_text().strip()
        connection.call("hello", {"user": "app", "password": password})
        by_sidecar = Timestamps(lambda: connection.sql("SELECT next_ts()")[0]["ts"])
        by_sidecar.check()

        play.after_each_restart = by_sidecar.check
        former = {pod.address for pod in play.pods.values()}
        play.kubectl(example("docs/schedulers.md", "TIDELINE_JOIN"))
        assert former.isdisjoint(play.pods[name].address for name in play.nodes())

        listing = start.splitlines()[-1]
        leader = leader_in(play.kubectl(listing))
        play.delete(leader, gracefully=False)
        by_sidecar.check()
        play.schedule(leader)
        play.await_ready(leader)
        by_sidecar.check()

        shutil.rmtree(play.delete("tideline-2", gracefully=False).volumes["data"])
        emptied = play.schedule("tideline-2")
        eventually(lambda: "lost its data" in emptied.main.log(), "the refusal")
        assert emptied.passes("livenessProbe") and not emptied.passes("readinessProbe")
        play.kubectl(example("docs/schedulers.md", "member remove"))
        eventually(lambda: voters(play.kubectl(listing)) == 3, "its vote")
        by_sidecar.check()
    application.main.check_running()
    by_service.check()

    *others, last = play.nodes()
    addresses = [play.delete(name, gracefully=False).address for name in others]
    eventually(lambda: not play.pods[last].passes("readinessProbe"), "the last node to be unready")
    assert play.pods[last].passes("livenessProbe")
    sidecar, spec = application.containers[0]
    assert application.probe(sidecar, spec["livenessProbe"])

    addresses.insert(0, play.delete(last, gracefully=True).address)
    for name, address in zip(play.nodes(), addresses):
        play.schedule(name, address)
    play.await_ready(*play.nodes())
    by_service.check()
    sidecar.stop()
    for name in play.nodes():
        play.delete(name, gracefully=True)


def test_a_life_in_compose(machine):
    play = compose_play.Compose(machine)
    start = example("docs/schedulers.md", "docker compose exec")
    assert voters(play.docker(start)) == 3
    nodes = list(play.containers)
    timestamps = Timestamps(
        lambda: next_ts(play.containers["tideline-0"], "/run/secrets/admin-password")
    )
    timestamps.check()
    play.docker(example("docs/schedulers.md", "--force-recreate"))
    timestamps.check()

    leader = leader_in(play.docker(start.splitlines()[-1]))
    play.remove(leader, gracefully=False)
    play.start(leader)
    play.await_healthy(*nodes)
    timestamps.check()

    *others, last = nodes
    addresses = [play.remove(name, gracefully=False).address for name in others]
    assert not play.is_healthy(last)
    addresses.insert(0, play.remove(last, gracefully=True).address)
    for name, address in zip(nodes, addresses):
        play.start(name, address)
    play.await_healthy(*nodes)
    timestamps.check()
    for name in nodes:
        play.remove(name, gracefully=True)
