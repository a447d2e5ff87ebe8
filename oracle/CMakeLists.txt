tl_layer(tl_oracle USES tl_base)
