
/* A count below one stands for RAIDO_THREADS, or else for one thread on each processor. */
void futhark_context_config_set_num_threads(struct futhark_context_config *cfg, int count);
