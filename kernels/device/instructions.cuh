#pragma once

// The instructions that C++ has no word for. Each is volatile, so that the compiler drops none.

#include "device/arithmetic.hpp"
#include "device/matrix_operands.hpp"

namespace gpuenv::device {

__device__ inline u32 sm_id() {
    u32 id = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
}

/// Unlike an SM's count of cycles, this also shows a clock that runs slowly.
__device__ inline u64 nanoseconds() {
    u64 time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
    return time;
}

template <bool through_l1>
__device__ inline Cell load_cached(const Cell* place) {
    Cell cell;
    if constexpr (through_l1) {
        asm volatile("ld.ca.v2.u64 {%0, %1}, [%2];" : "=l"(cell.low), "=l"(cell.high) : "l"(place));
    } else {
        asm volatile("ld.cg.v2.u64 {%0, %1}, [%2];" : "=l"(cell.low), "=l"(cell.high) : "l"(place));
    }
    return cell;
}

/// One thread's share of a warp's matrix product, which it adds to `sums`. No caller needs to know the layout.
template <Format format>
__device__ inline void multiply_add(const Cell& left, u64 right, u32 (&sums)[4]) {
    [[maybe_unused]] const u32 a[] = {u32(left.low), u32(left.low >> 32U), u32(left.high), u32(left.high >> 32U)};
    [[maybe_unused]] const u32 b[] = {u32(right), u32(right >> 32U)};
#define GPUENV_MMA(shape, types)                                                    \
    asm volatile("mma.sync.aligned." shape ".row.col." types                        \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])       \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#if __CUDA_ARCH__ >= 800
    if constexpr (format == Format::fp16) GPUENV_MMA("m16n8k16", "f32.f16.f16.f32");
    if constexpr (format == Format::bf16) GPUENV_MMA("m16n8k16", "f32.bf16.bf16.f32");
    if constexpr (format == Format::tf32) GPUENV_MMA("m16n8k8", "f32.tf32.tf32.f32");
    if constexpr (format == Format::int8) GPUENV_MMA("m16n8k32", "s32.s8.s8.s32");
    if constexpr (format == Format::fp8) GPUENV_MMA("m16n8k32", "f32.e4m3.e4m3.f32");
    if constexpr (format == Format::fp64) {
        asm volatile(
            "{ .reg .b64 x, y; mov.b64 x, {%0, %1}; mov.b64 y, {%2, %3};"
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {x, y}, {%4}, {%5}, {x, y};"
            "mov.b64 {%0, %1}, x; mov.b64 {%2, %3}, y; }"
            : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
            : "l"(left.low), "l"(right));
    }
#elif __CUDA_ARCH__ >= 750
    for (int half = 0; half < 2; ++half) {
        if constexpr (format == Format::fp16) {
            asm volatile(
                "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
                : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
        } else {
            asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                         : "+r"(sums[2 * half]), "+r"(sums[2 * half + 1])
                         : "r"(a[half]), "r"(b[half]));
        }
    }
#elif __CUDA_ARCH__ >= 700
    // Volta's instruction has eight sums.
    asm volatile(
        "{ .reg .f32 t<4>; mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, t0, t1, t2, t3},"
        "{%4, %5}, {%6, %7}, {%0, %1, %2, %3, %8, %8, %8, %8};"
        "add.f32 %0, %0, t0; add.f32 %1, %1, t1; add.f32 %2, %2, t2; add.f32 %3, %3, t3; }"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(b[1]), "f"(0.0F));
#endif
#undef GPUENV_MMA
}

// Adds the result of `code`, which reads %1 to %3 and writes %0, to `digest`.
#define GPUENV_ADD_RESULT(code, a, b, c)                                    \
    {                                                                       \
        u32 result = 0;                                                     \
        asm volatile("{" code "}" : "=r"(result) : "r"(a), "r"(b), "r"(c)); \
        digest = digest * 0x9E3779B1U + result;                             \
    }

/// A float with the sign and mantissa of `bits`, from 2^-7 to 2^9.
__device__ inline u32 moderate_float(u32 bits) {
    return (bits & 0x87FFFFFFU) + 0x3C000000U;
}

/// Arithmetic on pairs of 16-bit numbers, and conversions between every kind of number.
__device__ inline u32 halves_and_conversions(u32 a, u32 b, u32 c) {
    u32 digest = 0;
    const u32 x = moderate_float(a);
    const u32 y = moderate_float(b);
    GPUENV_ADD_RESULT(".reg .b16 p, q; cvt.rn.f16.f32 p, %1; cvt.rz.f16.f32 q, %2; mov.b32 %0, {p, q};", x, y, c)
    GPUENV_ADD_RESULT(".reg .b16 p, q; mov.b32 {p, q}, %3; cvt.f32.f16 %0, q;", x, y, c)
    GPUENV_ADD_RESULT("cvt.rni.s32.f32 %0, %1;", x + (21U << 23U), y, c)
    GPUENV_ADD_RESULT("cvt.rn.f32.s32 %0, %3;", x, y, c)
    GPUENV_ADD_RESULT(".reg .b64 d; cvt.rn.f64.s32 d, %3; cvt.rm.f32.f64 %0, d;", x, y, c)
#if __CUDA_ARCH__ >= 530
    GPUENV_ADD_RESULT("fma.rn.f16x2 %0, %1, %2, %3;", a, b, c)
#endif
#if __CUDA_ARCH__ >= 800
    GPUENV_ADD_RESULT("fma.rn.bf16x2 %0, %1, %2, %3;", a, b, c)
    GPUENV_ADD_RESULT("cvt.rn.bf16x2.f32 %0, %1, %2;", a, b, c)
#endif
#if __CUDA_ARCH__ >= 900
    GPUENV_ADD_RESULT(".reg .b16 p; cvt.rn.satfinite.e4m3x2.f32 p, %1, %2; cvt.u32.u16 %0, p;", x, y, c)
#endif
    return digest;
}

/// The approximations of the special function unit, of which no CPU has a model.
__device__ inline u32 special_functions(u32 bits) {
    u32 digest = 0;
    const u32 x = moderate_float(bits);
    const u32 positive = bits >> 1U;
    GPUENV_ADD_RESULT("ex2.approx.ftz.f32 %0, %1;", x, positive, bits)
    GPUENV_ADD_RESULT("sin.approx.ftz.f32 %0, %1;", x, positive, bits)
    GPUENV_ADD_RESULT("cos.approx.ftz.f32 %0, %1;", x, positive, bits)
    GPUENV_ADD_RESULT("lg2.approx.ftz.f32 %0, %2;", x, positive, bits)
    GPUENV_ADD_RESULT("rsqrt.approx.ftz.f32 %0, %2;", x, positive, bits)
    GPUENV_ADD_RESULT("sqrt.approx.ftz.f32 %0, %2;", x, positive, bits)
    GPUENV_ADD_RESULT("rcp.approx.ftz.f32 %0, %3;", x, positive, bits)
#if __CUDA_ARCH__ >= 750
    GPUENV_ADD_RESULT("tanh.approx.f32 %0, %1;", x, positive, bits)
#endif
    return digest;
}

#undef GPUENV_ADD_RESULT

}  // namespace gpuenv::device
