tl_layer(tl_handlers USES tl_persist)
