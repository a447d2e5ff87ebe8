tl_layer(tl_persist USES tl_observe)
