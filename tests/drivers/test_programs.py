"""pgx, pgJDBC and node-postgres, each through a program of its own language.

A program takes a mode and the nodes' addresses. In `session` it runs its checks, and fails if any
does. In `failover` it prints a new write timestamp, at first and after each line of input. A line
says that the leader has changed: the old connection must fail, and a new one must work."""

import clients
import pytest

PROGRAMS = {
    "pgx": (clients.go, "pgx/main.go"),
    "pgjdbc": (clients.java, "jdbc/Checks.java"),
    "node-postgres": (clients.node, "node/checks.js"),
}


@pytest.fixture(params=PROGRAMS)
def program(request, tmp_path):
    launcher, source = PROGRAMS[request.param]
    return launcher(clients.HERE / source, tmp_path)


def test_a_session(program, pg_cluster):
    hosts = ",".join(clients.standbys_first(pg_cluster))
    assert clients.run(*program, "session", hosts).stdout == "passed\n"


def test_failovers(program, pg_cluster):
    hosts = ",".join(clients.standbys_first(pg_cluster))
    with clients.start(*program, "failover", hosts) as client:

        def timestamp():
            line = client.stdout.readline()
            assert line.strip().isdigit(), line + client.communicate()[0]
            return int(line)

        seen = [timestamp()]
        for fail_over in clients.FAILOVERS:
            fail_over(pg_cluster)
            client.stdin.write("\n")
            seen.append(timestamp())
        assert client.communicate()[0] == ""
    assert client.returncode == 0
    assert seen == sorted(set(seen))
