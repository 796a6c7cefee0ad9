/* Each `now` is a struct as declared, and each assertion gives the size of its best order. */
#if defined(MS_BITFIELDS) /* gcc -mms-bitfields. */
struct now { char a:1; long p; short b:1; long q; int c:1; long r; long d:1; } now;
_Static_assert(sizeof(struct { char a:1; short b:1; int c:1; long d:1; long p, q, r; }) == 40, "");
#elif defined(ALIGN_DOUBLE) /* gcc -m32 -malign-double. */
struct now { char a; int l; double w; char b; int k; } now;
_Static_assert(sizeof(struct { double w; int l, k; char a, b; }) == 24, "");
#elif defined(__s390x__)
struct now { _Atomic __int128 w; char a; long l; char b; long k; } now;
_Static_assert(sizeof(struct { _Atomic __int128 w; long l, k; char a, b; }) == 48, "");
#elif defined(__mips__)
typedef int v4 __attribute__((vector_size(16)));
struct now { v4 w; char a; long long l; char b; long long k; } now;
_Static_assert(sizeof(struct { v4 w; long long l, k; char a, b; }) == 48, "");
#elif defined(__i386__) /* clang. */
struct now { _BitInt(128) w; char a; int l; char b; int k; } now;
_Static_assert(sizeof(struct { _BitInt(128) w; int l, k; char a, b; }) == 28, "");
#elif defined(__MSP430__)
struct now { long l; char a; short s; char b; short t; } now;
_Static_assert(sizeof(struct { long l; short s, t; char a, b; }) == 10, "");
#elif defined(__AVR__)
struct now { long l; int i, j; } now;
_Static_assert(sizeof(struct { long l; int i, j; char c; }) == 9, "");
#elif defined(__riscv) /* riscv32. */
struct now { _Atomic struct { int a, b, c; } v; int n; } now;
_Static_assert(sizeof now.v == 16, "");
#endif
