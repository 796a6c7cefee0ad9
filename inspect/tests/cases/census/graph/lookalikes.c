/* Each argument names a state in which something of the program's looks like something of the
 * allocator's or the C library's. Every state has just LOST leaks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
    *(void *volatile *)kept[0] = (void *)&held;
    for (;;) pause();
    return unused;
}

/* In the child, a chunk leads to a frame of a thread that is no more. */
static void forked(void) {
    pthread_t thread;
    kept[0] = calloc(1, sizeof(void *));
    pthread_create(&thread, NULL, register_and_wait, NULL);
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
    if (!strcmp(state, "forked")) forked();
    if (!strcmp(state, "second-libc")) second_libc();
    if (!strcmp(state, "ended")) on_a_thread(call_malloc);
    wait_for_input();
    return !last;
}
