/* Puts glibc's malloc in every state that a walk must cope with, then prints malloc's own totals
 * and how many chunks it holds itself. Arguments, in any order:
 *   threads  arenas of their own, one of them with several heaps, and a tcache each
 *   sbrk     the program moves the break itself, between two of malloc's moves
 *   blocked  a mapping stops the break, so the main arena goes on with mmap
 *   none     allocates nothing of its own: the baseline for the count of chunks */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOTS = 4000, THREADS = 3, ROUNDS = 3 + THREADS };
static void *slots[ROUNDS][SLOTS], *large[800];
static int count, argument_count;
static char **arguments;
static pthread_barrier_t ready;

static int has(const char *word) {
    for (int i = 1; i < argument_count; i++)
        if (!strcmp(arguments[i], word)) return 1;
    return 0;
}

static void churn(int round) {
    unsigned seed = round + 1;
    for (int step = 0; step < 5 * SLOTS; step++) {
        void **slot = &slots[round][rand_r(&seed) % SLOTS];
        size_t size = rand_r(&seed) % 8 ? rand_r(&seed) % 130 : rand_r(&seed) % 3000;
        free(*slot);
        *slot = has("none") ? NULL : step % 50 ? malloc(size) : memalign(64 << step % 4, size);
    }
    for (int i = 0; i < SLOTS; i += 3) free(slots[round][i]), slots[round][i] = NULL;
}

static void *worker(void *argument) {
    int round = (intptr_t)argument;
    void *volatile first = malloc(1); /* so that even the baseline has this thread's tcache */
    free(first);
    for (int i = 0; round == 3 && i < 700 && !has("none"); i++) large[i] = malloc(100000);
    churn(round);
    pthread_barrier_wait(&ready);
    for (;;) pause();
}

int main(int argc, char **argv) {
    argument_count = argc, arguments = argv;
    void *volatile first = malloc(1);
    free(first);
    churn(0);
    if (has("sbrk")) memset(sbrk(10007), 0x31, 10007);
    if (has("blocked")) {
        void *above = (void *)(((uintptr_t)sbrk(0) + 8191) & ~(uintptr_t)4095);
        mmap(above, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    }
    churn(1), churn(2);
    if (!has("none")) {
        large[797] = malloc(300000), large[798] = memalign(1 << 16, 500000);
        large[799] = memalign(32, 400000);
    }
    if (has("threads")) {
        pthread_t thread;
        pthread_barrier_init(&ready, NULL, THREADS + 1);
        for (intptr_t i = 3; i < ROUNDS; i++) pthread_create(&thread, NULL, worker, (void *)i);
        pthread_barrier_wait(&ready);
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < SLOTS; i++) count += slots[round][i] != NULL;
    for (int i = 0; i < 800; i++) count += large[i] != NULL;

    struct mallinfo2 totals = mallinfo2();
    dprintf(1, "{\"chunks\": %d, \"total_bytes\": %zu}\n", count, totals.arena + totals.hblkhd);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
