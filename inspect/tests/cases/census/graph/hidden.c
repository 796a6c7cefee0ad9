/* Holds chunks in every awkward way, and loses a known few. Each kind of object has its own size.
 * With the argument `clean` it loses none. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

struct receipt { struct receipt *next; long id; double total; char *note; long spare[6]; };
struct ring { struct ring *next, *previous; long id, spare[17]; };
struct __attribute__((packed)) packed { char kind; void *pointer; };

char *volatile inside, *volatile past_the_end;
volatile uintptr_t low_tag, high_tag, boxed;
struct packed *volatile packed;
void **volatile mapping, **volatile shared, **volatile from_break, **volatile table;
__thread void *volatile local;
struct receipt *volatile kept_receipt;
static pthread_barrier_t ready;
static pthread_key_t key;
static int is_clean;

static void *fresh(void) { return calloc(1, 200); }

/* Words that are no pointers lead to a multiple of 1 GiB, or just past one: jemalloc's keys, and an int
 * stored over half of an old pointer. So the chunks there are kept, and others are lost. */
static void *to_lose(size_t size) {
    static void *volatile kept;
    void **it;
    while (((uintptr_t)(it = calloc(1, size)) + size) % (1 << 30) < 65536) *it = kept, kept = it;
    return it;
}

/* Leaves no copy of a pointer in a register, or just below the caller's frame. */
__attribute__((noinline)) static void scrub(void) {
    volatile char below[16384];
    for (size_t i = 0; i < sizeof below; i++) below[i] = 0;
    __asm__ volatile("xor %%esi,%%esi; xor %%edi,%%edi; xor %%edx,%%edx; xor %%ecx,%%ecx;"
                     "xor %%r8d,%%r8d; xor %%r9d,%%r9d; xor %%r10d,%%r10d; xor %%r11d,%%r11d;"
                     "pxor %%xmm0,%%xmm0; pxor %%xmm1,%%xmm1; pxor %%xmm2,%%xmm2; pxor %%xmm3,%%xmm3"
                     ::: "rsi", "rdi", "rdx", "rcx", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3");
}

static void wait_for_ever(void) {
    pthread_barrier_wait(&ready);
    for (;;) pause();
}

static void *on_a_stack(void *unused) {
    void *volatile held = fresh();
    local = fresh();
    pthread_setspecific(key, fresh());
    scrub();
    wait_for_ever();
    return held;
}

static void *in_registers(void *unused) {
    volatile uintptr_t general = ~(uintptr_t)fresh(), vector = ~(uintptr_t)fresh();
    scrub();
    pthread_barrier_wait(&ready);
    __asm__ volatile("mov %0,%%r12; not %%r12; movq %%r12,%%xmm9; mov %1,%%r12; not %%r12;"
                     "1: mov $34,%%eax; syscall; jmp 1b" :: "m"(vector), "m"(general) : "r12");
    return unused;
}

/* Its stack is the upper half of a mapping. These two words read as the start and size of a larger one. */
static __thread volatile struct { long depth; pthread_t self; } entered;
static void *above_a_table(void *unused) {
    entered.depth = 1, entered.self = pthread_self();
    wait_for_ever();
    return unused;
}

/* It waits on another stack, so that its own looks like that of a thread that has ended. */
static void *in_a_coroutine(void *unused) {
    void *volatile held = fresh();
#ifdef __GLIBC__
    ucontext_t *coroutine = calloc(1, sizeof *coroutine);
    getcontext(coroutine);
    coroutine->uc_stack = (stack_t){calloc(1, 32768), 0, 32768};
    makecontext(coroutine, wait_for_ever, 0);
    scrub();
    setcontext(coroutine);
#endif
    wait_for_ever();
    return held;
}

/* Only the frames of a thread that has ended point to what it leaks. */
static void *leak_and_end(void *unused) {
    void *volatile held[64] = {0};
    for (int i = 0; i < 7 && !is_clean; i++) held[i] = to_lose(1000);
    return (void *)(uintptr_t)(held[63] != unused);
}

static struct receipt *receipt(struct receipt *next, long id) {
    struct receipt *it = to_lose(sizeof *it);
    *it = (struct receipt){next, id, id * 1.25, strcpy(to_lose(40), "a note that must never be printed")};
    return it;
}

__attribute__((noinline)) static void leak(void) {
    /* 100 lists of 30, and 10 rings of 5. Only freed memory points to the last list. */
    void *volatile *freed = calloc(1, 3000);
    for (int list = 0; list < 100; list++) {
        struct receipt *head = NULL;
        for (int i = 0; i < 30; i++) head = receipt(head, 1000 + i);
        freed[100] = head;
    }
    for (int ring = 0; ring < 10; ring++) {
        struct ring *volatile all[5];
        for (int i = 0; i < 5; i++) all[i] = to_lose(sizeof(struct ring));
        for (int i = 0; i < 5; i++) all[i]->next = all[(i + 1) % 5], all[i]->previous = all[(i + 4) % 5], all[i]->id = i;
        __asm__ volatile("" :: "r"(all) : "memory");
    }
    free((void *)freed);
}

__attribute__((noinline)) static void hide(int has_epoll) {
    inside = (char *)fresh() + 77;
    past_the_end = (char *)fresh() + 200;
    low_tag = (uintptr_t)fresh() | 3;
    high_tag = (uintptr_t)fresh() | 0xabcdUL << 48;
    boxed = (uintptr_t)fresh() | 0xfffd8UL << 44;
    packed = calloc(1, sizeof *packed);
    packed->pointer = fresh();
    mapping = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shared = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    mapping[5] = fresh(), shared[5000] = fresh(), table[9] = fresh();
    from_break = sbrk(4096);
    if (from_break != (void *)-1) from_break[100] = fresh();
    local = fresh();
    kept_receipt = receipt(NULL, 1);
    struct epoll_event event = {EPOLLIN, {.ptr = has_epoll ? fresh() : NULL}};
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, 0, &event);
}

static void wait_for_input(void) {
    char byte;
    if (write(1, "{}\n", 3) == 3) while (read(0, &byte, 1) > 0) {}
    _exit(0);
}

/* Its frame lies below the stack that the program then waits on. */
__attribute__((noinline)) static void switch_to(char *stack, size_t size) {
    void *volatile held = fresh();
#ifdef __GLIBC__
    static ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){stack, 0, size};
    makecontext(&coroutine, wait_for_input, 0);
    scrub();
    setcontext(&coroutine);
#endif
    wait_for_input();
    free(held);
}

int main(int count, char **arguments) {
    int has_epoll = 1, is_nested = 0;
    while (--count) {
        is_clean |= !strcmp(arguments[count], "clean");
        is_nested |= !strcmp(arguments[count], "nested");
        has_epoll &= !!strcmp(arguments[count], "core");
    }
    pthread_t thread;
    pthread_key_create(&key, NULL);
    pthread_barrier_init(&ready, NULL, 5);
    pthread_create(&thread, NULL, on_a_stack, NULL);
    pthread_create(&thread, NULL, in_registers, NULL);
    pthread_create(&thread, NULL, in_a_coroutine, NULL);
    char *halves = mmap(0, 1 << 19, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, halves + (1 << 18), 1 << 18);
    pthread_create(&thread, &attributes, above_a_table, NULL);
    table = (void **)halves;
    pthread_barrier_wait(&ready);
    hide(has_epoll);
    pthread_create(&thread, NULL, leak_and_end, NULL);
    pthread_join(thread, NULL);
    if (!is_clean) leak();
    scrub();
    if (is_nested) {
        char stack[32768];
        switch_to(stack, sizeof stack);
    }
    wait_for_input();
}
