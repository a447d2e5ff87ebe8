"""The budgets of docs/operating.md, on the release build under a cap on memory."""

import contextlib

import pytest

from capped import capped, no_election
from cluster import eventually
from rpc import RpcError
from test_limits import assert_over, call_all, create_collections
from test_roles import ROOT, login, node_of
from test_rpc import refusal

ACQUIRE = "acquire", ["s.*"], {"wait": False}
# No object is estimated at under 256 bytes, so these overfill it.
BUDGET_MIB, TOO_MANY = 4, 4 * 4096


@pytest.fixture
def start(release_binary, tmp_path):
    """Gives a cluster with the roles `one` and `two`, which have no grants, and a way to log in."""
    with contextlib.ExitStack() as stack:

        def start_guarded(size, *flags, through="leader"):
            flags = ["--admin-password", ROOT, *flags]
            cluster = stack.enter_context(capped(release_binary, tmp_path, size, flags, 256))
            node = node_of(cluster, through)

            def connect(role):
                return stack.enter_context(login(node, role, ROOT))

            password = ROOT.replace("'", "''")
            admin = connect("admin")
            admin.sql(*(f"CREATE ROLE {role} PASSWORD '{password}'" for role in ("one", "two")))
            return cluster, connect

        yield start_guarded


def fill(client, calls, flag):
    """Returns the results up to the first refusal, which must name the flag."""
    results = []
    with pytest.raises(RpcError) as caught:
        for first in range(0, len(calls), 100):
            for request in [client.send(*call) for call in calls[first:][:100]]:
                results.append(client.result(request))
    assert_over(caught.value, flag)
    assert len(results) > 1000
    return results


def test_many_holds_on_a_large_schema(start):
    cluster, connect = start(3)
    admin = connect("admin")
    create_collections(admin, 2000)
    with no_election(cluster):
        sessions = [connect("one") for _ in range(27)]
        for session in sessions:
            call_all(session, [ACQUIRE] * 600)
        assert len(admin.sql("SHOW HOLDS")) == 27 * 600
        for session in sessions[:4]:
            session.call("bye")
        eventually(lambda: len(admin.sql("SHOW HOLDS")) == 23 * 600)
        assert {row["collections"] for row in admin.sql("SHOW HOLDS")} == {"s.*"}


@pytest.mark.parametrize("flag", ["--max-role-megabytes", "--max-sessions-megabytes"])
@pytest.mark.parametrize("size, through", [(1, "leader"), (2, "follower")])
def test_a_large_session_is_refused_and_small_ones_are_served(start, flag, size, through):
    _, connect = start(size, flag, str(BUDGET_MIB), through=through)
    admin, large = connect("admin"), connect("one")
    create_collections(admin, 10)
    holds = fill(large, [ACQUIRE] * TOO_MANY, flag)
    for call in ("watch", ["s.*"]), ("sql", "CREATE TEMPORARY TIMELINE t"):
        assert_over(refusal(large, *call), flag)
    assert large.call("ts", None)
    call_all(connect("two"), [ACQUIRE] * 100)
    call_all(admin, [ACQUIRE] * 100)
    if flag == "--max-role-megabytes":  # under the other, it is the whole role that has its share
        call_all(connect("one"), [ACQUIRE] * 100)

    call_all(large, (("release", hold["hold"]) for hold in holds))
    call_all(large, [ACQUIRE] * (len(holds) * 9 // 10))
    large.call("bye")
    eventually(lambda: all(row["holds"] <= 100 for row in admin.sql("SHOW SESSIONS")))
    eventually(lambda: len(admin.sql("SHOW HOLDS")) <= 300)
    call_all(connect("one"), [ACQUIRE] * (len(holds) * 9 // 10))


def test_admin_has_no_budget_of_a_role(start):
    _, connect = start(1, "--max-role-megabytes", str(BUDGET_MIB))
    admin = connect("admin")
    create_collections(admin, 10)
    call_all(admin, [ACQUIRE] * TOO_MANY)
    assert len(admin.sql("SHOW HOLDS")) == TOO_MANY


def test_a_large_time_domain_is_refused_and_a_small_one_is_served(start):
    flag = "--max-catalog-megabytes"
    _, connect = start(1, flag, str(BUDGET_MIB))
    admin = connect("admin")
    define = "CREATE TIME DOMAIN large (TYPE COUNTER)"
    creates = [("sql", f"CREATE COLLECTION l.c{i} (TIME DOMAIN large)") for i in range(TOO_MANY)]
    admin.sql(define)
    made = len(fill(admin, creates, flag))
    assert_over(refusal(admin, "sql", "CREATE TIMELINE t (TIME DOMAIN large)"), flag)
    admin.sql("ADVANCE COLLECTION l.* TO 1", "CREATE HOLD h ON (l.c0) AT EARLIEST")
    create_collections(admin, 100)

    admin.sql("DROP TIME DOMAIN large CASCADE", define)
    call_all(admin, creates[: made * 9 // 10])
