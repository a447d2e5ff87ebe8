"""`tideline proxy`: its ports, and what its clients keep when a node or the proxy fails."""


def test_both_ports_serve(cluster, make_proxy, pg_connect):
    proxy = make_proxy(cluster.connect_flag).start().linked()
    with proxy.connect() as connection:
        connection.sql("CREATE TIME DOMAIN n (TYPE COUNTER)")
    assert pg_connect(proxy).query("SHOW TIME DOMAINS LIKE 'n'").rows[0][0] == "n"
