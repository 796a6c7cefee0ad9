/* Chunks with pages that cannot be read, or that are kept out of cores, in the heap and mapped. */
#include "parcels.h"

/* Its pointer lies past its guard page. */
struct coroutine { char guard[4096], stack[7 * 4096]; struct parcel *parcel; } *coroutine;
void *secret, *mapped;

int main(void) {
    add(1000);
    if (posix_memalign((void **)&coroutine, 4096, sizeof *coroutine)) return 1;
    if (mprotect(coroutine, 4096, PROT_NONE)) return 1;
    add(1);
    coroutine->parcel = parcels, parcels = NULL;
    add(2000);
    if (posix_memalign(&secret, 4096, 4096) || madvise(secret, 4096, MADV_DONTDUMP)) return 1;
    if (posix_memalign(&mapped, 4096, 1 << 20) || mprotect(mapped, 4096, PROT_NONE)) return 1;
    add(3000);
    report();
}
