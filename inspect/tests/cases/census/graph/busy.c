/* Is nearly always inside its allocator. With an argument it has lost 100 chunks, and else none. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct item { struct item *next; char *text; } *volatile items, *volatile last;

static void *churn(void *unused) {
    for (unsigned seed = 1;;) {
        for (int i = rand_r(&seed) % 500; i >= 0; i--) {
            struct item *it = malloc(sizeof *it);
            it->next = items, it->text = malloc(40 + rand_r(&seed) % 3000), items = it;
        }
        for (struct item *it; (it = items); free(it)) items = it->next, free(it->text);
    }
}

int main(int argc, char **argv) {
    pthread_t thread;
    for (int i = 0; i < 100 && argc > 1; i++) last = calloc(1, 5000);
    last = NULL;
    pthread_create(&thread, NULL, churn, NULL);
    for (char byte = write(1, "{}\n", 3); read(0, &byte, 1) > 0;) {}
}
