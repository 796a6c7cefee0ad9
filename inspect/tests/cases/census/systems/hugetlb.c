/* A thread outgrows one heap. With glibc.malloc.hugetlb=2 a heap is 8 MiB, not 64; no huge pages
 * need be reserved. It stops in a heap that shares its 64 MiB with an older one, if it can. */
#include "parcels.h"

void *volatile filler;

static void *work(void *unused) {
    for (int step = 0; step < 300 || (step < 1500 && ((size_t)parcels >> 23) % 8 == 0); step++)
        filler = malloc(60000), add(2);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL), pthread_join(thread, NULL);
    report();
}
