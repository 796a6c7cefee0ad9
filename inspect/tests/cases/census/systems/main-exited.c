/* main leaves by pthread_exit, and a worker goes on. */
#include "parcels.h"

static pthread_t first;

static void *work(void *unused) {
    pthread_join(first, NULL);
    report();
    return unused;
}

int main(void) {
    pthread_t thread;
    add(800), first = pthread_self();
    pthread_create(&thread, NULL, work, NULL), pthread_exit(NULL);
}
