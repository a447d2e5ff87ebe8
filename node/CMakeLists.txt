tl_layer(tl_node USES tl_raft tl_rpc_server tl_pg PkgConfig::OPENSSL)
