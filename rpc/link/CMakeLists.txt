tl_layer(tl_link USES tl_msgpack)
