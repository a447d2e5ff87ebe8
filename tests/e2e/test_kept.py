"""What a released program stored opens whole: every answer is the one that it gave itself."""

import contextlib
import itertools
import json

import keeping
import pytest
from cluster import eventually
from keeping import DATES, KEPT, seconds
from test_copies import IS_A_COPY, sh, waiting

RELEASE = KEPT / "a3bdbea"
BACKUP = RELEASE / "one.backup"

# `expires_at` is an estimate, which moves by the time that a node takes to start.
EXPIRY_SLACK_S = 60


@pytest.fixture
def make_site(binary, build, tmp_path):
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:
        yield lambda size: stack.enter_context(
            keeping.Site(binary, build, tmp_path / f"site{next(numbers)}", size)
        )


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


def as_recorded(found, expected, delay_s=0):
    """`found` without the cells that are not recorded: a clock's readings, and newer columns. An
    expiry that is `delay_s` after the recorded one stands for it."""
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return [as_recorded(*pair, delay_s) for pair in zip(found, expected)]
    if not (isinstance(found, dict) and isinstance(expected, dict)):
        return found
    cells = {key: as_recorded(found[key], expected[key], delay_s) for key in expected}
    if cells.get("expires_at") and expected["expires_at"] and not cells.get("released_at"):
        moved_s = seconds(cells["expires_at"]) - seconds(expected["expires_at"])
        if -EXPIRY_SLACK_S < moved_s < delay_s + EXPIRY_SLACK_S:
            cells["expires_at"] = expected["expires_at"]
    return cells


def assert_answers(found, expected, delay_s=0):
    assert found.keys() == expected.keys()
    for question, answer in expected.items():
        assert as_recorded(found[question], answer, delay_s) == answer, question


@pytest.mark.parametrize(
    "name, size, when", [("one", 1, "soon"), ("one", 1, "years later"), ("three", 3, "soon")]
)
def test_data_directories_open_whole(make_site, name, size, when):
    shown, site = recorded(name), make_site(size)
    found = keeping.open_directories(site, RELEASE / f"{name}.tar.xz", DATES[when], shown["memory"])
    assert_answers(found, shown[when])
    assert not any("afresh" in node.log() for node in site.nodes)


def test_an_upgraded_directory_opens_whole_again(make_site):
    """By then this program has written its own snapshot."""
    site = make_site(1)
    (node,) = site.nodes
    node.command += ["--snapshot-entries", "4"]
    site.unpack(RELEASE / "one.tar.xz")
    site.set_date(DATES["soon"])
    site.start()
    site.log_in().close()
    upgraded = node.status()["applied_index"]
    eventually(lambda: node.status()["snapshot_index"] > upgraded, "a snapshot")
    site.stop()
    site.start()
    shown = recorded("one")
    found = keeping.examine_state(site, shown["memory"], with_sessions=True)
    assert_answers(found, {key: row for key, row in shown["soon"].items() if "history." not in key})


@pytest.mark.parametrize("way_back", ["cp -a copy data", "mv copy data"])
def test_a_copy_from_before_the_upgrade_waits_until_it_is_adopted(make_site, way_back):
    site = make_site(1)
    (node,) = site.nodes
    site.unpack(RELEASE / "one.tar.xz")
    site.set_date(DATES["soon"])
    sh(node, "sleep 0.1 && cp -a data copy")  # file times are only as fine as the kernel's tick
    site.start()
    site.log_in().close()
    site.stop()
    sh(node, "rm -r data && " + way_back)
    for _ in range(2):
        site.start()
        eventually(lambda: IS_A_COPY in waiting(node), "word of why the node waits")
        site.stop()
    site.run("adopt", "--data", node.data)
    site.start()
    site.log_in().close()


@pytest.mark.parametrize("when", DATES)
def test_a_backup_restores_whole(make_site, when):
    shown = recorded("restored")
    found = keeping.restore_backup(make_site(1), BACKUP, DATES[when], shown["memory"])
    (stand_in,) = shown[when]["admin: SHOW SESSIONS LIKE ''"]
    stand_in["lease_ms"] = 120000  # a restore makes this session, and not the backup
    assert_answers(found, shown[when], seconds(DATES[when]) - seconds(keeping.LAST_WRITTEN))


def test_a_restored_cluster_names_the_upgraded_one_as_its_ancestor(make_site):
    upgraded, restored = make_site(1), make_site(1)
    upgraded.unpack(RELEASE / "one.tar.xz")
    for site in upgraded, restored:
        site.set_date(DATES["soon"])
    restored.run("restore", BACKUP, "--data", restored.nodes[0].data, *keeping.FLOORS)
    for site in upgraded, restored:
        site.start()
        site.log_in().close()
    old, new = upgraded.nodes[0].status(), restored.nodes[0].status()
    assert (old["ancestors"], new["ancestors"]) == ([], [old["cluster"]])
    assert new["cluster"] not in (None, old["cluster"])


def test_the_members_of_a_released_cluster_come_back_elsewhere(make_site):
    site = make_site(3)
    for node, address in zip(site.nodes, site.cluster.addresses):
        node.address = address
        for flag, value in [
            ("--listen", address),
            ("--advertise", address),
            ("--peers", site.cluster.connect_flag),
        ]:
            node.command[node.command.index(flag) + 1] = value
    shown = recorded("three")
    found = keeping.open_directories(site, RELEASE / "three.tar.xz", DATES["soon"], shown["memory"])
    assert_answers(found, shown["soon"])
