//! Buffers, threads, the C compiler driver and the code cache.
