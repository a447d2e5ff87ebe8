tl_layer(tl_cli_backup USES tl_cli)
