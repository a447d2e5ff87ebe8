tl_layer(tl_observe USES tl_session)
