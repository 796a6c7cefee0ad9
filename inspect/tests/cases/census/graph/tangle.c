/* Builds a random graph from a seed, frees and loses parts of it, and works out what is lost. It
 * prints the size of each such chunk. Under valgrind it asks for a leak check instead. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

enum { NODES = 4000, LINKS = 3, ROOTS = 40, SIZES = 24 };
/* The record has its addresses inverted, so that it holds nothing. */
static struct { uintptr_t inverted; int size, chunk_size, links[LINKS], is_live, is_reached; } nodes[NODES + 1];
static int root_nodes[ROOTS];
void *volatile globals[ROOTS / 2];
__thread void *volatile locals[ROOTS / 2];
static unsigned seed;
static int clears;

static int below(int limit) { return rand_r(&seed) % limit; }
static void **address(int node) { return (void **)~nodes[node].inverted; }
static size_t bytes(int size) { return 40 + 16 * size * size; }
static void *into(int node) { return (char *)address(node) + (below(4) ? 0 : below(bytes(nodes[node].size))); }

static void *build(void *unused) {
    int density = 15 + below(35);
    for (int node = 1; node <= NODES; node++) {
        nodes[node].size = below(4) ? below(4) : below(SIZES);
        void **fresh = malloc(bytes(nodes[node].size));
        memset(fresh, 0, clears ? bytes(nodes[node].size) : LINKS * sizeof *fresh);
        nodes[node].inverted = ~(uintptr_t)fresh, nodes[node].is_live = 1;
        nodes[node].chunk_size = malloc_usable_size(fresh) + 8;
        for (int link = 0; link < LINKS; link++) {
            int other = node - below(node < 200 ? node : 200), is_forward = below(2);
            int from = is_forward ? other : node, to = is_forward ? node : other;
            if (below(100) < density && nodes[other].is_live) address(from)[link] = into(to), nodes[from].links[link] = to;
        }
        /* A node is freed with its own links still in it, after those to it are cleared. */
        int victim = node - below(node < 50 ? node : 50);
        if (below(4) || !nodes[victim].is_live) continue;
        for (int from = victim > 200 ? victim - 200 : 1; from <= node; from++)
            for (int link = 0; link < LINKS; link++)
                if (nodes[from].is_live && nodes[from].links[link] == victim) address(from)[link] = NULL, nodes[from].links[link] = 0;
        free(address(victim)), nodes[victim].is_live = 0;
    }
    return unused;
}

static void reach(int node) {
    if (!nodes[node].is_live || nodes[node].is_reached) return;
    nodes[node].is_reached = 1;
    for (int link = 0; link < LINKS; link++) reach(nodes[node].links[link]);
}

__attribute__((noinline)) static void anchor(void) {
    for (int root = 0; root < ROOTS; root++) {
        int node = root_nodes[root] = 1 + below(NODES);
        if (nodes[node].is_live) *(root % 2 ? &globals[root / 2] : &locals[root / 2]) = into(node);
        reach(node);
    }
}

int main(int count, char **arguments) {
    seed = atoi(arguments[count - 1]);
    clears = seed % 2;
    pthread_t thread;
    if (seed % 3) build(NULL);
    else pthread_create(&thread, NULL, build, NULL), pthread_join(thread, NULL);
    anchor();
    if (RUNNING_ON_VALGRIND) {
        unsigned long lost, possibly, reachable, suppressed;
        VALGRIND_DO_QUICK_LEAK_CHECK;
        VALGRIND_COUNT_LEAK_BLOCKS(lost, possibly, reachable, suppressed);
        return printf("%lu\n", lost) < 0 || possibly + reachable + suppressed == 0;
    }
    for (int node = 1, printed = 0; node <= NODES; node++)
        if (nodes[node].is_live && !nodes[node].is_reached) printf("%s%d", printed++ ? ", " : "[", nodes[node].chunk_size);
    puts("]"), fflush(stdout);
    while (getchar() != EOF) {}
}
