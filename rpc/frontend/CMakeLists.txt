tl_layer(tl_frontend USES tl_msgpack tl_pg)
