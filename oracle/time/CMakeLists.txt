tl_layer(tl_time USES tl_base)
