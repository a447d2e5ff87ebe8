tl_layer(tl_proxy USES tl_node)
