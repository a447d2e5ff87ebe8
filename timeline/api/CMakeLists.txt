tl_layer(tl_api USES tl_oracle)
