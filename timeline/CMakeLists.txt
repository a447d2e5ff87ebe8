tl_layer(tl_timeline USES tl_oracle)
