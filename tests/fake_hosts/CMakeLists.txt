tl_layer(tl_sim USES tl_raft)
