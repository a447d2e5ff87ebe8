tl_layer(tl_frontend USES tl_link tl_pg)
