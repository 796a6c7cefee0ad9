/* Each argument names a state in which something of the program's looks like something of the
 * allocator's or the C library's. Every sound state has just LOST leaks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { LOST = 20, STACK_SIZE = 32768 };

void *volatile kept[100];

static void scrub(void) {
    char below[4096];
    memset(below, 0, sizeof below);
}

static void wait_for_input(void) {
    char line[40];
    scrub();
    if (write(1, line, sprintf(line, "{\"pid\": %d}\n", getpid())) > 0) while (read(0, line, 1) > 0) {}
    _exit(0);
}

static void on_a_thread(void *(*work)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

static void *call_malloc(void *unused) {
    free(malloc(8));
    return unused;
}

/* It has the size and the shape of a tcache with one chunk in its first bin. */
static void table(void) {
    struct { size_t count, spare[7]; void **items[64]; } *it = kept[0] = calloc(1, sizeof *it);
    it->items[it->count++] = calloc(2, sizeof(void *));
    it->items[0][1] = calloc(1, 100);
}

/* So has this, and its item has the table's address where a cached chunk once had its tcache's. */
static void owner(void) {
    struct { size_t count, spare[15]; void **items[64]; } *it = kept[0] = calloc(1, sizeof *it);
    it->items[it->count++] = calloc(3, sizeof(void *));
    it->items[0][1] = it, it->items[0][2] = calloc(1, 100);
}

static void *map(size_t size) { return mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

/* The page starts like a chunk with a mapping of its own. */
static void header(void) {
    size_t *page = map(4096);
    page[1] = 4096 | 2;
}

/* Where these rows cross a multiple of 32 MiB, they read as the slices of a segment of mimalloc's. */
static void slices(void) {
    enum { SEGMENT = 32 << 20 };
    char *memory = map(2 * SEGMENT);
    struct { long length; void *text; } *rows = (void *)(memory + -(size_t)memory % SEGMENT);
    for (int i = 0; i < 4096; i++) rows[i].length = 8, rows[i].text = i % 64 ? "constant" : calloc(1, 8);
}

/* Large chunks that are held by their last words. The first was aligned, and has grown. */
static void tails(void) {
    for (int i = 0; i < 8; i++) {
        size_t size = i ? (20 + i) * 4096 : 4 << 20;
        void **it = kept[i] = realloc(i ? NULL : aligned_alloc(4096, 1 << 20), size);
        it[size / sizeof *it - 1] = calloc(1, 100);
    }
    free(malloc(40 << 20));
}

/* The newest glibc then counts a few mapped bytes in no mapping. */
static void remapped(void) {
    free(realloc(malloc(1 << 20), 4 << 20));
    header();
}

/* A neighbour makes each move as it grows, so that it loses its alignment. */
static void moved(void) {
    for (int i = 0; i < 4; i++) {
        void **it = aligned_alloc(8 << 20, 1 << 20);
        kept[4 + i] = malloc(1 << 20);
        kept[i] = it = realloc(it, 20 << 20);
        it[2 << 20] = calloc(1, 40);
    }
}

static void write_after_free(void) {
    void *first = malloc(40), *second = malloc(40);
    free(first), free(second);
    memset(second, 'x', 16);
}

static void fill_cache(void) {
    for (int i = 50; i < 57; i++) kept[i] = malloc(1000);
    for (int i = 50; i < 57; i++) free(kept[i]), kept[i] = NULL;
}

static void *free_for_main(void *unused) {
    for (int i = 0; i < 21; i++) free(kept[i]), kept[i] = NULL;
    return unused;
}

/* The newest glibc then makes main's tcache inside a malloc, from a chunk that is too large. */
static void late_cache(void) {
    for (int i = 0; i < 21; i++) kept[i] = malloc(i ? 200 : 792), kept[21 + i] = malloc(24);
    on_a_thread(free_for_main);
    kept[0] = malloc(200);
    fill_cache();
}

/* These have the size of a newer tcache, and point to freed chunks where its last bins would be. */
static void dangling(void) {
    struct { long spare[93]; void *name, *last; } *live = kept[0] = calloc(1, sizeof *live), *dead = calloc(1, sizeof *dead);
    void *freed[5];
    for (int i = 0; i < 5; i++) freed[i] = malloc(20);
    live->name = calloc(1, 9), live->last = freed[4], dead->last = freed[2];
    for (int i = 0; i < 5; i++) free(freed[i]);
    free(dead);
}

/* One of these takes the memory of an ended thread's cache, and leaves nearly all of it as it was. */
static void reused(void) {
    on_a_thread(call_malloc);
    for (int i = 0; i < 100; i++) {
        size_t words = i < 40 ? 512 : 1024;
        void **buffer = kept[i] = malloc(words * sizeof(void *));
        buffer[words - 1] = calloc(1, 8);
    }
}

static void switch_to(char *stack, ucontext_t *context) {
    void *volatile held = calloc(1, 200);
    getcontext(context);
    context->uc_stack = (stack_t){stack, 0, STACK_SIZE};
    makecontext(context, wait_for_input, 0);
    scrub();
    setcontext(context);
    free(held);
}

static void with_a_local_context(char *stack) {
    ucontext_t context;
    switch_to(stack, &context);
}

static void *register_and_wait(void *unused) {
    void *volatile held = calloc(1, 200);
    fill_cache();
    *(void *volatile *)kept[0] = (void *)&held;
    for (;;) pause();
    return unused;
}

/* In the child, a chunk leads to a frame of a thread that is no more. Its stack may be a chunk too. */
static void forked(void *stack) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack) pthread_attr_setstack(&attributes, kept[1] = stack, 1 << 20);
    kept[0] = calloc(1, sizeof(void *));
    pthread_create(&thread, &attributes, register_and_wait, NULL);
    while (!*(void *volatile *)kept[0]) usleep(100);
    if (fork()) _exit(wait(NULL) < 0);
}

static void second_libc(void) {
#ifdef STATIC
    void *library = dlopen("libc.so.6", RTLD_NOW);
#else
    void *library = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
#endif
    void *(*its_calloc)(size_t, size_t) = dlsym(kept[0] = library, "calloc");
    for (int i = 1; i < 10; i++) kept[i] = its_calloc(1, 50);
}

static void lose(void) {
    for (int i = 0; i < LOST; i++) kept[0] = calloc(1, 72);
    /* So that no register has the last. */
    kept[99] = calloc(1, 72);
    kept[0] = NULL;
    scrub();
}

int main(int count, char **arguments) {
    const char *state = arguments[count - 1];
    char stack[STACK_SIZE] = "";
    lose();
    void *volatile last = kept[99];
    if (!strcmp(state, "table")) table();
    if (!strcmp(state, "dangling")) dangling();
    if (!strcmp(state, "reused")) reused();
    if (!strcmp(state, "heap-context")) switch_to(stack, calloc(1, sizeof(ucontext_t)));
    if (!strcmp(state, "local-context")) with_a_local_context(stack);
    if (!strcmp(state, "forked")) forked(NULL);
    if (!strcmp(state, "forked-on-chunk")) forked(malloc(1 << 20));
    if (!strcmp(state, "owner")) owner();
    if (!strcmp(state, "header")) header();
    if (!strcmp(state, "header-and-tails")) header(), tails();
    if (!strcmp(state, "tails")) tails();
    if (!strcmp(state, "remapped")) remapped();
    if (!strcmp(state, "moved")) moved();
    if (!strcmp(state, "write-after-free")) write_after_free();
    if (!strcmp(state, "slices")) slices();
    if (!strcmp(state, "cache")) fill_cache();
    if (!strcmp(state, "late-cache")) late_cache();
    if (!strcmp(state, "second-libc")) second_libc();
    if (!strcmp(state, "ended")) on_a_thread(call_malloc);
    wait_for_input();
    return !last;
}
