/* Generated code ends here. */

#if defined(__clang__) && defined(__x86_64__) && __clang_major__ >= 12
#pragma float_control(pop)
#endif
#pragma GCC diagnostic pop
