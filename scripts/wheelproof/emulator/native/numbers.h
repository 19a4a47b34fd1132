/* What the expressions in instructions/ are written with. Most of it has no branch and calls no
   library, so that the compiler can do all lanes with vector instructions. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

/* Values of x86's MXCSR register. Both round to nearest, and raise no exception. */
enum { IEEE_MODE = 0x1f80, FLUSHING_MODE = 0x9fc0 };

/* Floats and their bits. */

#define REINTERPRET(From, To, value)                                                               \
  ((union {                                                                                        \
     From from;                                                                                    \
     To to;                                                                                        \
   }){value}                                                                                       \
       .to)

INLINE float to_f32(uint32_t bits) {
  return REINTERPRET(uint32_t, float, bits);
}

INLINE uint32_t f32_bits(float value) {
  return REINTERPRET(float, uint32_t, value);
}

INLINE double to_f64(uint64_t bits) {
  return REINTERPRET(uint64_t, double, bits);
}

INLINE uint64_t f64_bits(double value) {
  return REINTERPRET(double, uint64_t, value);
}

#define F32_SIGN 0x80000000U
#define F32_INFINITY 0x7f800000U
#define F32_QUIET 0x00400000U
#define F64_SIGN 0x8000000000000000U
#define F64_INFINITY 0x7ff0000000000000U
#define F64_QUIET 0x0008000000000000U

/* An f16 is held in a float. That has over twice its digits, so rounding a sum, a product, a
   quotient or a root to a float and then to an f16 is the same as rounding it once. */

enum { F16_SIGN = 0x8000, F16_INFINITY = 0x7c00, F16_QUIET = 0x200, F16_SMALLEST_NORMAL = 0x400 };
enum { EXTRA_DIGITS = 13, EXTRA_BIAS = (127 - 15) << 23 }; /* What an f32 has beyond an f16. */

/* The value of the f16 in the low half. */
INLINE float to_f16(uint32_t bits) {
  int32_t size = (int32_t)(bits & (F16_SIGN - 1));
  uint32_t subnormal = f32_bits((float)size * 0x1p-24F);
  uint32_t normal = (size << EXTRA_DIGITS) + EXTRA_BIAS;
  uint32_t special = (size << EXTRA_DIGITS) | F32_INFINITY;
  uint32_t wide = size < F16_SMALLEST_NORMAL ? subnormal : size < F16_INFINITY ? normal : special;
  return to_f32((bits & F16_SIGN) << 16 | wide);
}

/* The nearest f16. */
INLINE uint32_t f16_bits(float value) {
  uint32_t size = f32_bits(value) & ~F32_SIGN;
  /* Floats just above 0.5 are as far apart as subnormal f16s, so the sum does the rounding. */
  uint32_t subnormal = f32_bits(to_f32(size) + 0.5F) - f32_bits(0.5F);
  uint32_t to_even = (1 << (EXTRA_DIGITS - 1)) - 1 + (size >> EXTRA_DIGITS & 1);
  uint32_t normal = MIN((size - EXTRA_BIAS + to_even) >> EXTRA_DIGITS, F16_INFINITY);
  uint32_t nan = F16_INFINITY | F16_QUIET | (size >> EXTRA_DIGITS & (F16_QUIET - 1));
  uint32_t narrow = size < f32_bits(0x1p-14F) ? subnormal : size <= F32_INFINITY ? normal : nan;
  return (f32_bits(value) >> 16 & F16_SIGN) | narrow;
}

INLINE uint32_t f16_bits_toward_zero(float value) {
  uint32_t nearest = f16_bits(value);
  return nearest - (fabsf(to_f16(nearest)) > fabsf(value));
}

/* A float that rounds to the same f16 as the exact a * b + c: it is odd if it is inexact. */
INLINE float fma_f16(float a, float b, float c) {
  double exact = (double)a * b + c;
  float nearest = (float)exact;
  uint32_t toward_zero = f32_bits(nearest) - (fabsf(nearest) > fabs(exact));
  return to_f32(toward_zero | (nearest != exact));
}

/* The value of the bf16 in the low half. */
INLINE float to_bf16(uint32_t bits) {
  return to_f32(bits << 16);
}

INLINE uint32_t bf16_bits(float value) {
  uint32_t bits = f32_bits(value);
  return (isnan(value) ? bits | F32_QUIET : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* The sums of two pairs of f16, and of bf16. */

INLINE uint32_t sums_of_f16(uint32_t a, uint32_t b) {
  return f16_bits(to_f16(a) + to_f16(b)) | f16_bits(to_f16(a >> 16) + to_f16(b >> 16)) << 16;
}

INLINE uint32_t sums_of_bf16(uint32_t a, uint32_t b) {
  return bf16_bits(to_bf16(a) + to_bf16(b)) | bf16_bits(to_bf16(a >> 16) + to_bf16(b >> 16)) << 16;
}

/* OCP's floats of 8 bits, in the low byte. fp8 is E4M3, which has no infinity. bf8 is E5M2. */

enum { BYTE_SIGN = 0x80, BYTE_NAN = 0x7f, BF8_INFINITY = 0x7c };

INLINE float to_fp8(uint32_t bits) {
  uint32_t size = bits & (BYTE_SIGN - 1);
  return size == BYTE_NAN ? NAN : to_f16((bits & BYTE_SIGN) << 8 | size << 7) * 0x1p8F;
}

INLINE float to_bf8(uint32_t bits) {
  return to_f16(bits << 8);
}

/* The nearest float with these `digits` after the point, rounded as in f16_bits. */
INLINE uint32_t byte_float_bits(float value, uint32_t digits, uint32_t bias, uint32_t if_huge) {
  uint32_t size = f32_bits(value) & ~F32_SIGN;
  uint32_t extra_digits = 23 - digits;
  uint32_t extra_bias = (127 - bias) << 23;
  uint32_t smallest_normal = extra_bias + (1 << 23);
  uint32_t coarse = smallest_normal + (extra_digits << 23);
  uint32_t subnormal = f32_bits(to_f32(size) + to_f32(coarse)) - coarse;
  uint32_t to_even = (1 << (extra_digits - 1)) - 1 + (size >> extra_digits & 1);
  uint32_t normal = MIN((size - extra_bias + to_even) >> extra_digits, if_huge);
  uint32_t narrow = size < smallest_normal ? subnormal : size <= F32_INFINITY ? normal : BYTE_NAN;
  return (f32_bits(value) >> 24 & BYTE_SIGN) | narrow;
}

INLINE uint32_t fp8_bits(float value) {
  return byte_float_bits(value, 3, 7, BYTE_NAN);
}

INLINE uint32_t bf8_bits(float value) {
  return byte_float_bits(value, 2, 15, BF8_INFINITY);
}

/* The unit that computes reciprocals, roots and logarithms of f32 has no subnormals. */
INLINE float flushed(float value) {
  return fabsf(value) < 0x1p-126F ? copysignf(0, value) : value;
}

/* Minimum and maximum. -0 is below +0. In min and max a quiet NaN loses, and a signalling one wins.
   RDNA 4 has min_num and max_num, in which any NaN loses, and minimum and maximum, in which any
   wins. */

#define DEFINE_EXTREMES(Float, name, NAME)                                                         \
  /* In a wave that flushes, a subnormal equals zero, and becomes it here. */                      \
  INLINE Float canonical_##name(Float a) {                                                         \
    return to_##name(a == 0 ? name##_bits(a) & NAME##_SIGN : name##_bits(a));                      \
  }                                                                                                \
  INLINE Float unless_nan_##name(Float a, Float b, Float choice) {                                 \
    bool a_signals = isnan(a) & !(name##_bits(a) & NAME##_QUIET);                                  \
    bool b_signals = isnan(b) & !(name##_bits(b) & NAME##_QUIET);                                  \
    Float quieted = to_##name(name##_bits(a_signals ? a : b) | NAME##_QUIET);                      \
    Float number = isnan(b) ? a : isnan(a) ? b : choice;                                           \
    return (a_signals | b_signals) ? quieted : canonical_##name(number);                           \
  }                                                                                                \
  INLINE Float min_##name(Float a, Float b) {                                                      \
    Float if_equal = to_##name(name##_bits(a) | name##_bits(b));                                   \
    return unless_nan_##name(a, b, a == b ? if_equal : MIN(a, b));                                 \
  }                                                                                                \
  INLINE Float max_##name(Float a, Float b) {                                                      \
    Float if_equal = to_##name(name##_bits(a) & name##_bits(b));                                   \
    return unless_nan_##name(a, b, a == b ? if_equal : MAX(a, b));                                 \
  }                                                                                                \
  INLINE Float quiet_##name(Float a) {                                                             \
    return to_##name(name##_bits(a) | (isnan(a) ? NAME##_QUIET : 0));                              \
  }                                                                                                \
  INLINE Float min_num_##name(Float a, Float b) {                                                  \
    return min_##name(quiet_##name(a), quiet_##name(b));                                           \
  }                                                                                                \
  INLINE Float max_num_##name(Float a, Float b) {                                                  \
    return max_##name(quiet_##name(a), quiet_##name(b));                                           \
  }                                                                                                \
  INLINE Float minimum_##name(Float a, Float b) {                                                  \
    return isunordered(a, b) ? quiet_##name(isnan(a) ? a : b) : min_##name(a, b);                  \
  }                                                                                                \
  INLINE Float maximum_##name(Float a, Float b) {                                                  \
    return isunordered(a, b) ? quiet_##name(isnan(a) ? a : b) : max_##name(a, b);                  \
  }
DEFINE_EXTREMES(float, f32, F32)
DEFINE_EXTREMES(double, f64, F64)

INLINE float median_f32(float a, float b, float c) {
  bool has_nan = isnan(a) | isnan(b) | isnan(c);
  float least = min_f32(min_f32(a, b), c);
  /* The first that equals the greatest is dropped, though it be -0 and a later one +0. */
  float without_a = max_f32(b, c);
  float without_b = max_f32(a, c);
  float without_c = max_f32(a, b);
  return has_nan ? least : a >= without_a ? without_a : b >= without_b ? without_b : without_c;
}

/* The bit of v_cmp_class's mask that a float answers to: the signalling and the quiet NaN, then
   infinity, normal, subnormal and zero below zero, then the same above zero in reverse. */
INLINE uint32_t class_of(bool is_negative, uint64_t size, uint64_t smallest_normal,
                         uint64_t infinity, uint64_t quiet) {
  uint32_t rank = (size > 0) + (size >= smallest_normal) + (size >= infinity);
  return size > infinity ? (size & quiet) != 0 : is_negative ? 5 - rank : 6 + rank;
}

INLINE uint32_t class_f32(float value, float smallest_normal) {
  uint32_t bits = f32_bits(value);
  return class_of(bits >> 31, bits & ~F32_SIGN, f32_bits(smallest_normal), F32_INFINITY, F32_QUIET);
}

INLINE uint32_t class_f64(double value) {
  uint64_t bits = f64_bits(value);
  return class_of(bits >> 63, bits & ~F64_SIGN, f64_bits(0x1p-1022), F64_INFINITY, F64_QUIET);
}

/* Exponents. */

enum { F64_BIAS = 1023, F64_DIGITS = 52 };

/* The power of two below a value. It is -1023 for zero and subnormals, and 1024 for NaN. */
INLINE int32_t binade(double value) {
  return (int32_t)((f64_bits(value) & ~F64_SIGN) >> F64_DIGITS) - F64_BIAS;
}

INLINE float ldexp_f32(float value, int32_t exponent) {
  uint64_t field = CLAMP(exponent, -400, 400) + F64_BIAS; /* Further out, nothing changes. */
  return (float)(value * to_f64(field << F64_DIGITS));
}

INLINE bool is_ordinary(double value) {
  return (value != 0) & (fabs(value) < INFINITY);
}

/* The two results of C's frexp. */
INLINE int32_t exponent_of(double value) {
  int32_t exponent = fabs(value) < 1 ? binade(value * 0x1p64) - 64 : binade(value);
  return is_ordinary(value) ? exponent + 1 : 0;
}

INLINE double mantissa_of(double value) {
  uint64_t bits = f64_bits(fabs(value) < 1 ? value * 0x1p64 : value);
  double mantissa = to_f64((bits & ~F64_INFINITY) | f64_bits(0.5));
  return is_ordinary(value) ? mantissa : value;
}

/* `most` is the format's last value below one, to which a tiny negative value must round. */
INLINE double fraction_of(double value, double most) {
  double fraction = value - floor(value);
  return fraction > most ? most : fraction;
}

/* A value in turns, as an angle between -pi and pi. */
INLINE double radians(double turns) {
  return 2 * M_PI * (turns == 0 ? turns : turns - rint(turns)); /* -0 stays -0. */
}

/* 53 digits of 2/pi, from a place that suits the size of a sine's argument. */
double digits_of_two_over_pi(double argument, uint32_t part);

/* Division. v_div_scale moves the operands away from the ends of the range, Newton's method finds
   the quotient, v_div_fmas takes its last step and moves it back, and v_div_fixup sees to zeros,
   infinities and NaN. */

typedef struct {
  double smallest_normal;
  double factor; /* By which the operands are moved. */
  int32_t huge;  /* A quotient whose exponent is this or more may overflow on the way. */
  int32_t tiny;  /* A numerator whose exponent is this or less may underflow on the way. */
} Format;
#define F32_FORMAT ((Format){0x1p-126, 0x1p64, 96, -104})
#define F64_FORMAT ((Format){0x1p-1022, 0x1p128, 768, -970})

INLINE bool is_quotient_huge(double below, double above, Format format) {
  int32_t least = binade(format.smallest_normal) - 1;
  return MAX(binade(above), least) - MAX(binade(below), least) >= format.huge;
}

INLINE bool is_quotient_tiny(double below, double above, Format format) {
  return (fabs(below) >= format.smallest_normal) & (fabs(above / below) < format.smallest_normal);
}

/* Is only one operand moved, so that the quotient has to be moved back? */
INLINE bool is_quotient_scaled(double below, double above, Format format) {
  bool is_extreme = is_quotient_huge(below, above, format) | is_quotient_tiny(below, above, format);
  return (below != 0) & (above != 0) & is_extreme;
}

INLINE double scaled_operand(double operand, double below, double above, Format format) {
  double up = operand * format.factor;
  double down = operand / format.factor;
  bool is_inverse_tiny = fabs(below) > 1 / format.smallest_normal;
  double if_huge = operand == below ? up : operand;
  double if_tiny =
      is_inverse_tiny ? (operand == below ? down : operand) : (operand == above ? up : operand);
  bool both_go_up = (fabs(below) < format.smallest_normal) | (binade(above) <= format.tiny);
  double otherwise = is_inverse_tiny ? down : both_go_up ? up : operand;
  return ((below == 0) | (above == 0))            ? NAN
         : is_quotient_huge(below, above, format) ? if_huge
         : is_quotient_tiny(below, above, format) ? if_tiny
                                                  : otherwise;
}

/* The quotient so far, `c`, is far above one if it was moved down, and else below one. The sum is
   taken in a wider type and made odd if it is inexact, so that it is as if rounded only once. */
#define DEFINE_UNSCALED_FMA(name, Wide, Bits, format)                                              \
  INLINE Wide name(Wide a, Wide b, Wide c) {                                                       \
    Wide product = a * b;                                                                          \
    Wide sum = product + c;                                                                        \
    Wide from_c = sum - product;                                                                   \
    Wide error = (product - (sum - from_c)) + (c - from_c);                                        \
    bool is_inexact = (error < 0) | (error > 0);                                                   \
    Bits toward_zero = REINTERPRET(Wide, Bits, sum) - (is_inexact & ((error < 0) != (sum < 0)));   \
    Wide odd = REINTERPRET(Bits, Wide, toward_zero | is_inexact);                                  \
    return odd * (((c >= 2) | (c <= -2)) ? (format).factor : 1 / (format).factor);                 \
  }
DEFINE_UNSCALED_FMA(unscaled_fma_f32, double, uint64_t, F32_FORMAT)
DEFINE_UNSCALED_FMA(unscaled_fma_f64, __float128, unsigned __int128, F64_FORMAT)

INLINE double fixed_quotient(double quotient, double below, double above) {
  double if_lost = fabs(above) > fabs(below) ? INFINITY : 0;
  double plain = above / below;
  double found = copysign(isnan(quotient) ? if_lost : quotient, plain);
  return (is_ordinary(below) & is_ordinary(above)) ? found : plain;
}

/* Integers. */

/* The nearest whole number toward zero within the limits. NaN gives 0. */
INLINE double saturated(double value, double low, double high) {
  return isnan(value) ? 0 : CLAMP(value, low, high);
}

INLINE uint32_t low_bits(uint32_t count) {
  return (1U << (count & 31)) - 1;
}

/* The value of the lowest `count` bits, 1 to 32 of them, as a signed number. */
INLINE int32_t sign_extended(uint32_t bits, uint32_t count) {
  uint32_t unused = (32 - count) & 31;
  return (int32_t)(bits << unused) >> unused;
}

/* The field of s_bfe: `place` has its first bit in its low half, and its width in its high half. */
INLINE uint64_t bit_field(uint64_t shifted, uint32_t place, bool is_signed) {
  uint32_t unused = 64 - MIN(place >> 16 & 127, 64);
  if (unused == 64)
    return 0;
  uint64_t at_top = shifted << unused;
  return is_signed ? (uint64_t)((int64_t)at_top >> unused) : at_top >> unused;
}

INLINE uint32_t reversed(uint32_t bits) {
  bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
  bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
  bits = (bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(bits);
}

/* One byte of v_perm_b32: 0 to 7 pick a byte, 8 to 11 the sign of a half, 12 zero, and the rest
   all ones. */
INLINE uint32_t picked_byte(uint32_t high, uint32_t low, uint32_t pick) {
  pick &= 0xff;
  uint32_t byte = (pick & 4 ? high : low) >> (pick & 3) * 8;
  uint32_t sign = -((pick & 2 ? high : low) >> (pick & 1 ? 31 : 15) & 1);
  return (pick < 8 ? byte : pick < 12 ? sign : pick == 12 ? 0 : 0xff) & 0xff;
}

INLINE uint32_t picked_bytes(uint32_t high, uint32_t low, uint32_t picks) {
  return picked_byte(high, low, picks) | picked_byte(high, low, picks >> 8) << 8 |
         picked_byte(high, low, picks >> 16) << 16 | picked_byte(high, low, picks >> 24) << 24;
}

INLINE int32_t byte_of(uint32_t word, int index, bool is_signed) {
  return is_signed ? sign_extended(word >> 8 * index, 8) : (int32_t)(word >> 8 * index & 0xff);
}

/* Bit 0 of `signs` says that the bytes of `a` are signed, and bit 1 that those of `b` are. */
INLINE int32_t dot_of_bytes(uint32_t a, uint32_t b, uint32_t signs) {
  int32_t sum = 0;
  for (int i = 0; i < 4; i++)
    sum += byte_of(a, i, signs & 1) * byte_of(b, i, signs & 2);
  return sum;
}
