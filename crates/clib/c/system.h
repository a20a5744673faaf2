/* What the library needs of the system, and of whichever C compiler and flags its user chooses. */

#if !defined(__GNUC__) || !defined(__linux__) || !defined(__LP64__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "This library needs gcc or clang, and 64-bit little-endian Linux."
#endif
#if defined(__clang__) && (defined(__FAST_MATH__) || __FINITE_MATH_ONLY__)
#error "Fast maths would change this library's results: compile this file with -fno-fast-math."
#endif

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

/* A program uses only some of what follows. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-const-variable"
#pragma GCC diagnostic ignored "-Woverlength-strings"

/* These are the flags of Raido's executables. The code is vectorised already, so a higher level only takes longer. */
#if !defined(__clang__)
#pragma GCC push_options
#pragma GCC optimize("O1,inline,caller-saves,expensive-optimizations,align-loops=32,omit-frame-pointer")
#pragma GCC optimize("no-fast-math,fp-contract=off,no-math-errno,wrapv,no-strict-aliasing,no-tree-vectorize")
#endif
