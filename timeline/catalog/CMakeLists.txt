tl_layer(tl_catalog USES tl_api)
