/* Leaves the C compiler as it was, for whoever appends to this file. */

#if !defined(__clang__)
#pragma GCC pop_options
#endif
#pragma GCC diagnostic pop
