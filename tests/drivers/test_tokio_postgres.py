"""Rust's tokio-postgres, through the program in tokio/, which scripts/build-clients builds."""

import clients


def test_a_session(pg_cluster):
    program = clients.HERE.parents[1] / "build/cargo/debug/checks"
    url = f"postgresql://app@{pg_cluster.followers()[0].pg_address}/x"
    assert clients.run(program, url).stdout == "passed\n"
