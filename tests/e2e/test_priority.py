"""`--leader-priority` with real processes. tests/simulation/test_priority.c has the faults."""

import itertools
import time

from cluster import eventually


def priorities(connection):
    return [row["priority"] for row in connection.sql("SHOW MEMBERS")]


def test_the_leader_is_drawn_to_the_preferred_node_and_no_statement_fails(cluster):
    preferred, other = cluster.followers()
    with other.connect() as connection:
        preferred.stop()
        expected = [None if node is preferred else 0 for node in cluster.nodes]
        eventually(lambda: priorities(connection) == expected, "its link to end")
        preferred.command += ["--leader-priority", "7"]
        started = time.monotonic()
        preferred.start()
        numbers = itertools.count()

        def leads_after_a_statement():
            connection.sql(f"CREATE TIMELINE t{next(numbers)}")
            return connection.call("status")["leader"] == preferred.address

        eventually(leads_after_a_statement, "the handover")
        assert time.monotonic() - started >= 10
        expected = [7 if node is preferred else 0 for node in cluster.nodes]
        eventually(lambda: priorities(connection) == expected, "every member's link")
