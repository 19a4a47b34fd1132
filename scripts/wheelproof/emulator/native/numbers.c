#include "numbers.h"

/* The 1,201 binary digits of 2/pi that the GPU has. */
static const uint64_t TWO_OVER_PI[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};

double digits_of_two_over_pi(double argument, uint32_t part) {
  enum { DIGITS = 53, KNOWN = 1201 };
  int first = (int)(part & 31) * DIGITS + MAX(binade(argument) - 54, 0);
  uint64_t digits = 0;
  for (int place = first; place < first + DIGITS; place++)
    digits = digits * 2 + (place < KNOWN && TWO_OVER_PI[place / 64] >> (63 - place % 64) & 1);
  int against_underflow = binade(argument) >= 945 ? 128 : 0;
  return ldexp((double)digits, against_underflow - first - DIGITS);
}
