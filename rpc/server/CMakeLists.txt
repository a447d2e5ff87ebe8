tl_layer(tl_rpc_server USES tl_wire tl_sql tl_net)
