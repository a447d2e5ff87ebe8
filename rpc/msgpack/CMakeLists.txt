tl_layer(tl_msgpack USES tl_wire tl_sql tl_net)
