tl_layer(tl_session USES tl_catalog)
