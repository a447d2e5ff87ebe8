tl_layer(tl_sql USES tl_api)
