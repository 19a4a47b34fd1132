/* Lets the compiler fuse products with sums in the rest of the file that includes this. Elsewhere
   each operation rounds just as it is written. */
#pragma once

#ifdef __clang__
#pragma clang fp contract(fast)
#else
#pragma GCC optimize("fp-contract=fast")
#endif
