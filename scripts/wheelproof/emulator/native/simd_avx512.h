/* simd.h for CPUs with AVX-512, one of whose vectors holds half of a wave's lanes. */
#pragma once

#include <immintrin.h>

enum { HALF = LANES / 2 };
#define FOR_EACH_HALF(first)                                                                       \
  _Pragma("GCC unroll 2") for (int first = 0; (first) < LANES; (first) += HALF)
#define FOR_EACH_OF_FOUR(i) _Pragma("GCC unroll 4") for (int i = 0; (i) < 4; (i)++)

INLINE __m512i half_at(const void *values) {
  return _mm512_loadu_si512(values);
}

INLINE uint32_t mask_of(const uint32_t values[LANES]) {
  __m512i low = half_at(values);
  __m512i high = half_at(values + HALF);
  return _mm512_kunpackw(_mm512_test_epi32_mask(high, high), _mm512_test_epi32_mask(low, low));
}

/* A masked store would do it, but the next instruction would then wait for the cache. */
INLINE void blend(uint32_t to[LANES], const uint32_t values[LANES], uint32_t lanes) {
  FOR_EACH_HALF(first) {
    if (__builtin_constant_p(lanes) && lanes == ALL_LANES) {
      _mm512_storeu_si512(to + first, half_at(values + first));
      continue;
    }
    __m512i old = half_at(to + first);
    __m512i blended = _mm512_mask_mov_epi32(old, lanes >> first, half_at(values + first));
    __asm__("" : "+v"(blended)); /* Keeps the compiler from making it one. */
    _mm512_storeu_si512(to + first, blended);
  }
}

INLINE void permute(uint32_t to[LANES], const uint32_t values[LANES], const uint32_t picks[LANES]) {
  FOR_EACH_HALF(first)
    _mm512_storeu_si512(
        to + first,
        _mm512_permutex2var_epi32(half_at(values), half_at(picks + first), half_at(values + HALF)));
}

INLINE __m512i plus(const uint32_t *values, uint32_t added) {
  return _mm512_add_epi32(half_at(values), _mm512_set1_epi32((int)added));
}

/* Most lanes read just after the lowest, and picking from two vectors is quicker than a gather. */
INLINE void gather(Places places, uint32_t bytes, uint32_t values[LANES]) {
  uint32_t lowest = __builtin_ctz(places.lanes);
  __m512i distances[2];
  __mmask16 far[2];
  __m512i far_bits = _mm512_set1_epi32(~(OVERREAD - (int)bytes));
  FOR_EACH_HALF(first) {
    distances[first / HALF] = plus(places.offsets + first, -places.offsets[lowest]);
    far[first / HALF] =
        _mm512_mask_test_epi32_mask(places.lanes >> first, distances[first / HALF], far_bits);
  }
  const __m512i *near = (const __m512i *)place_of(places, lowest);
  if (_kortestz_mask16_u8(far[0], far[1])) {
    /* The next wave mostly reads on, either way, in more arrays than the CPU can follow. */
    FOR_EACH_OF_FOUR(line)
      __builtin_prefetch(near + (line < 2 ? line - 2 : line));
    FOR_EACH_HALF(first) {
      __m512i distance = distances[first / HALF];
      __m512i words = _mm512_permutex2var_epi32(half_at(near), _mm512_srli_epi32(distance, 2),
                                                half_at(near + 1));
      if (bytes < sizeof(Word))
        words = _mm512_rorv_epi32(words, _mm512_slli_epi32(distance, 3));
      _mm512_storeu_si512(values + first, words);
    }
    return;
  }
  /* AMD's gather takes longer than a load for each lane. The others read what the lowest does. */
  _Alignas(64) int32_t steps[LANES];
  FOR_EACH_HALF(first)
    _mm512_store_si512(steps + first,
                       _mm512_maskz_mov_epi32(places.lanes >> first, distances[first / HALF]));
  __asm__("" : "+m"(steps));
#pragma GCC unroll 32
  FOR_EACH(lane)
    values[lane] = *(const Word *)((const char *)near + steps[lane]);
}

/* Transpose the four squares of four by four words that lie side by side in four vectors. */
INLINE void transpose(__m512i rows[4]) {
  __m512i low_01 = _mm512_unpacklo_epi32(rows[0], rows[1]);
  __m512i low_23 = _mm512_unpacklo_epi32(rows[2], rows[3]);
  __m512i high_01 = _mm512_unpackhi_epi32(rows[0], rows[1]);
  __m512i high_23 = _mm512_unpackhi_epi32(rows[2], rows[3]);
  rows[0] = _mm512_unpacklo_epi64(low_01, low_23);
  rows[1] = _mm512_unpackhi_epi64(low_01, low_23);
  rows[2] = _mm512_unpacklo_epi64(high_01, high_23);
  rows[3] = _mm512_unpackhi_epi64(high_01, high_23);
}

INLINE void gather_words(Places places, uint32_t, uint32_t values[][LANES]) {
  _Alignas(64) uint32_t offsets[LANES];
  if (places.lanes != ALL_LANES) { /* The others read what the lowest does. */
    FOR_EACH(lane)
      offsets[lane] = places.offsets[__builtin_ctz(places.lanes)];
    blend(offsets, places.offsets, places.lanes);
    places.offsets = offsets;
  }
  __asm__(""
          : "+r"(places.offsets)
          : "m"(offsets)); /* Loading each is quicker than extracting it. */
  FOR_EACH_HALF(first) {
    __m512i rows[4];
    FOR_EACH_OF_FOUR(row) {
#define WORDS_OF(square) _mm_loadu_si128((void *)place_of(places, first + 4 * (square) + row))
      rows[row] = _mm512_inserti32x4(_mm512_castsi128_si512(WORDS_OF(0)), WORDS_OF(1), 1);
      rows[row] = _mm512_inserti32x4(_mm512_inserti32x4(rows[row], WORDS_OF(2), 2), WORDS_OF(3), 3);
    }
    transpose(rows);
    FOR_EACH_OF_FOUR(word)
      _mm512_storeu_si512(values[word] + first, rows[word]);
  }
}

INLINE void scatter(Places places, uint32_t bytes, const uint32_t values[LANES]) {
  uint32_t lowest = __builtin_ctz(places.lanes);
  uint32_t origin = places.offsets[lowest] - lowest * bytes;
  _Alignas(64) uint32_t strays[LANES];
  FOR_EACH(lane)
    strays[lane] = places.offsets[lane] - origin - lane * bytes;
  if (mask_of(strays) & places.lanes) {
    scatter_by_lane(places, bytes, values);
    return;
  }
  FOR_EACH_HALF(first) {
    void *place = place_of(places, lowest) + ((int64_t)first - lowest) * bytes;
    __mmask16 lanes = places.lanes >> first;
    if (bytes == sizeof(Word))
      _mm512_mask_storeu_epi32(place, lanes, half_at(values + first));
    else if (bytes == sizeof(Half))
      _mm256_mask_storeu_epi16(place, lanes, _mm512_cvtepi32_epi16(half_at(values + first)));
    else
      _mm_mask_storeu_epi8(place, lanes, _mm512_cvtepi32_epi8(half_at(values + first)));
  }
}

INLINE void scatter_words(Places places, uint32_t words, const uint32_t values[][LANES]) {
  __m128i by_row[LANES];
  FOR_EACH_HALF(first) {
    __m512i rows[4];
    FOR_EACH_OF_FOUR(word)
      rows[word] = half_at(values[MIN((uint32_t)word, words - 1)] + first);
    transpose(rows);
    FOR_EACH_OF_FOUR(row)
      _mm512_storeu_si512(&by_row[first + 4 * row], rows[row]);
  }
  uint32_t lanes = places.lanes;
#pragma GCC unroll 32
  FOR_EACH(lane) {
    if (!(lanes >> lane & 1))
      continue;
    void *place = place_of(places, lane);
    __m128i all = by_row[lane / HALF * HALF + lane % 4 * 4 + lane / 4 % 4];
    if (words == 4)
      _mm_storeu_si128(place, all);
    else
      _mm_storel_epi64(place, all);
    if (words == 3)
      ((Word *)place)[2] = _mm_extract_epi32(all, 2);
  }
}
