/* A thread that holds its arena's lock for much of the time. */
#include "parcels.h"
#include <malloc.h>

static void *work(void *unused) {
    static void *volatile pieces[4000];
    for (int i = 0; i < 4000; i++) pieces[i] = malloc(2000);
    for (int i = 0; i < 4000; i += 2) free(pieces[i]);
    for (;;) {
        /* It counts the free chunks under the lock. Counting to a number takes about as long. */
        mallinfo2();
        for (volatile int i = 0; i < 20000; i++) {}
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    add(100), pthread_create(&thread, NULL, work, NULL);
    report();
}
