add_subdirectory(time)
tl_layer(tl_oracle USES tl_time)
