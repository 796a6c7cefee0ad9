/* Keeps a record of all that it allocates, for any malloc. Threads free each other's objects, and
 * one ends with its objects still live. Arguments, in any order:
 *   fork  a child is left with the caches of threads that it does not have, and prints its id
 *   none  allocates nothing of its own: the baseline for what the C library holds */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 4, SLOTS = 1500, FEW = 12 };
struct tiny { long id, spare[2]; };
struct small { long id, spare[24]; };
struct medium { long id, spare[624]; };
struct large { long id, spare[8999]; };
struct huge { long id, spare[99999]; };
struct tiny *tinies[THREADS][SLOTS];
struct small *smalls[THREADS][SLOTS];
struct medium *mediums[THREADS][SLOTS / 10];
struct large *larges[THREADS][FEW];
struct huge *huges[THREADS][2];
/* As integers, so that nothing types them. */
uintptr_t others[THREADS][SLOTS], giant;
/* Only a thread's own storage leads to this one. */
struct private { long id, spare[4]; };
__thread struct private *volatile private;

static int is_idle, forks;
static pthread_barrier_t step;

#ifdef UNALIGNED
#define memalign(alignment, size) malloc(size)
#endif
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define RENEW(array) \
    for (size_t turn = 0; turn < 3 * LENGTH(array); turn++) { \
        size_t i = rand_r(&seed) % LENGTH(array); \
        free(array[i]), array[i] = calloc(1, sizeof *array[i]); \
    }
#define THIN(array) \
    for (size_t i = 0; i < LENGTH(array); i += 3) free((void *)array[i]), array[i] = 0;
#define COUNT(array, name) { \
        long count = 0; \
        for (int t = 0; t < THREADS; t++) \
            for (size_t i = 0; i < LENGTH(array[t]); i++) count += array[t][i] != 0; \
        chunks += count; \
        if (name[0]) length += sprintf(text + length, "\"%s\": %ld, ", name, count); \
    }

static void fill(int t) {
    unsigned seed = t + 1;
    RENEW(tinies[t]) RENEW(smalls[t]) RENEW(mediums[t]) RENEW(larges[t]) RENEW(huges[t])
    for (int turn = 0; turn < 3 * SLOTS; turn++) {
        uintptr_t *slot = &others[t][rand_r(&seed) % SLOTS];
        size_t size = 1 + rand_r(&seed) % (turn % 16 ? 200 : 40000);
        if (turn % 7 == 0) {
            *slot = (uintptr_t)realloc((void *)*slot, size);
        } else {
            free((void *)*slot);
            *slot = (uintptr_t)(turn % 50 ? malloc(size) : memalign(64 << turn % 7, size));
        }
    }
}

static void *work(void *argument) {
    int t = (intptr_t)argument, other = (t + 1) % THREADS;
    void *volatile first = malloc(1); /* so that even the baseline has this thread's cache */
    free(first);
    if (!is_idle) fill(t);
    if (!is_idle && t == 0) private = calloc(1, sizeof *private);
    pthread_barrier_wait(&step);
    THIN(tinies[other]) THIN(smalls[other]) THIN(mediums[other]) THIN(larges[other]) THIN(others[other])
    pthread_barrier_wait(&step);
    while (t > 1) pause();
    return NULL;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) is_idle |= !strcmp(argv[i], "none"), forks |= !strcmp(argv[i], "fork");
    pthread_t threads[THREADS];
    pthread_barrier_init(&step, NULL, THREADS);
    for (intptr_t t = 1; t < THREADS; t++) pthread_create(&threads[t], NULL, work, (void *)t);
    work(0);
    pthread_join(threads[1], NULL);
    if (!is_idle) giant = (uintptr_t)realloc(malloc(1 << 20), 40 << 20);

    static char text[400];
    long length = 0, chunks = 2 * !is_idle;
    COUNT(tinies, "tiny") COUNT(smalls, "small") COUNT(mediums, "medium")
    COUNT(larges, "large") COUNT(huges, "huge") COUNT(others, "")
    if (!forks || fork() == 0)
        dprintf(1, "{\"pid\": %d, \"chunks\": %ld, \"types\": {%s\"private\": %d}}\n", getpid(), chunks, text, !is_idle);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
