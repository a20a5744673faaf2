
/* A device or a platform is named by a part of its name, or by "#k" for the k-th from zero. */
void futhark_context_config_set_device(struct futhark_context_config *cfg, const char *name);
void futhark_context_config_set_platform(struct futhark_context_config *cfg, const char *name);
void futhark_context_config_set_default_thread_block_size(struct futhark_context_config *cfg, int size);
void futhark_context_config_set_default_group_size(struct futhark_context_config *cfg, int size);
void futhark_context_config_set_default_grid_size(struct futhark_context_config *cfg, int count);
void futhark_context_config_set_default_num_groups(struct futhark_context_config *cfg, int count);

/* Either gives an option to the kernels' compiler. */
void futhark_context_config_add_build_option(struct futhark_context_config *cfg, const char *option);
void futhark_context_config_add_nvrtc_option(struct futhark_context_config *cfg, const char *option);
/* These have no effect: a tile's size follows from its kernel, and arrays are in the host's memory between calls. */
void futhark_context_config_set_default_tile_size(struct futhark_context_config *cfg, int size);
void futhark_context_config_set_unified_memory(struct futhark_context_config *cfg, int flag);
