"""docs/mvcc-store.md, followed as it is printed."""

from cluster import eventually
from manual import ROOT, example


def definitions(node):
    with node.connect() as client:
        (collection,) = client.sql("SHOW COLLECTIONS")
        kept = [collection[key] for key in ("name", "domain", "retain_history", "upper_auto")]
        return kept, [{**domain, "id": None} for domain in client.sql("SHOW TIME DOMAINS")]


def test_the_bank_runs_and_defines_what_the_page_says(
    installed, compiler, node, make_cluster, terminal
):
    (terminal.root / "examples").symlink_to(ROOT / "examples")
    terminal.environment.update(
        CC=" ".join(compiler), CMAKE_PREFIX_PATH=str(installed), TIDELINE_CONNECT=node.address
    )
    bank = terminal.start(example("docs/mvcc-store.md", "mkdir accounts"))
    eventually(lambda: (terminal.root / "accounts").exists(), "the build")

    def moved():
        lines = [line.split() for line in bank.output().split("\n")[:-1]]
        balances = [list(map(int, line[2:])) for line in lines if line[:1] == ["snapshot"]]
        assert all(len(each) == 10 and sum(each) == 1000 for each in balances)
        return any(each != [100] * 10 for each in balances)

    eventually(moved, "a transfer")
    bank.stop()

    other = make_cluster(1).start().nodes[0]
    with other.connect() as client:
        client.sql(*example("docs/mvcc-store.md", "CREATE COLLECTION").splitlines())
    assert definitions(other) == definitions(node)
