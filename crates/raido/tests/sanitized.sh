#!/bin/sh
# Runs a command whose generated code is compiled with gcc's AddressSanitizer and UBSan.

# The checks are calls, which take far less time to compile. The compiler itself runs without the sanitizers.
export RAIDO_CC="env LD_PRELOAD= gcc -fsanitize=address,undefined -fno-sanitize-recover=all \
--param=asan-instrumentation-with-call-threshold=0"
# Looking for leaks takes ptrace, which containers may refuse. The tests count the buffers instead.
# Ruby and PoCL give their threads signal stacks, which the sanitizer would take for its own and unmap.
export ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0:malloc_context_size=0:use_sigaltstack=0
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libubsan.so)" exec "$@"
