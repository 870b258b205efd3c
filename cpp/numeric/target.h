// Code between RR_TARGET_BEGIN and RR_TARGET_END is compiled once for each instruction set, in a namespace of its own.
// Pragmas choose the instructions, not compiler flags: with flags, the linker could pick an AVX copy of a shared
// inline function for the baseline path. So every #include must come before RR_TARGET_BEGIN.
#pragma once

#if defined(RR_AVX512)
#define RR_TARGET avx512
#define RR_FEATURES "avx2,fma,bmi,bmi2,popcnt,avx512f,avx512dq,avx512vl,avx512bw"
#elif defined(RR_AVX2)
#define RR_TARGET avx2
#define RR_FEATURES "avx2,fma,bmi,bmi2,popcnt"
#else
#define RR_TARGET baseline
#endif

#define RR_QUOTED_PRAGMA(text) _Pragma(#text)
#define RR_PRAGMA(text) RR_QUOTED_PRAGMA(text)

#if !defined(RR_FEATURES)
#define RR_PUSH_FEATURES
#define RR_POP_FEATURES
#elif defined(__clang__)
#define RR_PUSH_FEATURES RR_PRAGMA(clang attribute push(__attribute__((target(RR_FEATURES))), apply_to = function))
#define RR_POP_FEATURES RR_PRAGMA(clang attribute pop)
#else
#define RR_PUSH_FEATURES RR_PRAGMA(GCC push_options) RR_PRAGMA(GCC target(RR_FEATURES))
#define RR_POP_FEATURES RR_PRAGMA(GCC pop_options)
#endif

#define RR_TARGET_BEGIN RR_PUSH_FEATURES namespace rr::RR_TARGET {
#define RR_TARGET_END \
  }                   \
  RR_POP_FEATURES

#define RR_INLINE [[gnu::always_inline]] inline
#define RR_UNROLL RR_PRAGMA(GCC unroll 16)
