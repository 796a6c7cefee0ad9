/* Few chunks of few sizes, all held. With an argument, a large one is lost. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

struct job { TAILQ_ENTRY(job) link; long id, cost; };
TAILQ_HEAD(, job) jobs = TAILQ_HEAD_INITIALIZER(jobs);

static __attribute__((noinline)) void hold_and_lose(int loses) {
    void **shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *shared = calloc(1, 6000);
    mprotect(shared, 4096, PROT_READ);
    if (loses) memset(malloc(1 << 20), 1, 1 << 20);
}

static __attribute__((noinline)) void clear_stack(void) {
    char below[32768];
    memset(below, 0, sizeof below);
}

int main(int argc, char **argv) {
    hold_and_lose(argc > 1);
    for (int i = 0; i < 128; i++) {
        struct job *it = calloc(1, sizeof *it);
        TAILQ_INSERT_TAIL(&jobs, it, link);
    }
    clear_stack();
    for (char byte = write(1, "{}\n", 3); read(0, &byte, 1) > 0;) {}
}
