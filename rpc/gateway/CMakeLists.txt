tl_layer(tl_gateway USES tl_frontend)
