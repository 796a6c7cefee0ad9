/* A thread's tcache is allocated from a free chunk 16 bytes too large, which malloc hands out whole.
 * The parcels that the thread then frees stay in it. */
#include "parcels.h"
#include <malloc.h>

void *volatile kept[80];
static pthread_barrier_t step;

static void *work(void *unused) {
    pthread_barrier_wait(&step);
    /* The last link is left stale, so that the freed ones would be counted if they looked live. */
    for (struct parcel *parcel = parcels->next, *next; parcel; parcel = next)
        next = parcel->next, free(parcel), parcel_count--;
    pthread_barrier_wait(&step);
    for (;;) pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    mallopt(M_ARENA_MAX, 1);
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&thread, NULL, work, NULL);
    add(8);
    /* The requests that make such a chunk up to glibc 2.41, and after it. */
    for (int i = 0; i < 80; i++) kept[i] = malloc(i < 40 ? 664 : 776);
    for (int i = 0; i < 80; i += 2) free(kept[i]);
    pthread_barrier_wait(&step), pthread_barrier_wait(&step);
    report();
}
