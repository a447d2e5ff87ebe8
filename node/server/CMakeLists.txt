tl_layer(tl_server USES tl_monitor)
