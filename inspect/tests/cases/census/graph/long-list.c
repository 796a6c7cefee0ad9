/* Two lists of as many nodes as the argument says, in all. One of them is lost. */
#include <stdio.h>
#include <stdlib.h>

struct node { struct node *next; long value; };
struct node *volatile head;

__attribute__((noinline)) static void build(long count) {
    head = NULL;
    for (long i = 0; i < count; i++) {
        struct node *node = malloc(sizeof *node);
        *node = (struct node){head, i};
        head = node;
    }
}

int main(int count, char **arguments) {
    long nodes = atol(arguments[count - 1]);
    build(nodes / 10);
    build(nodes - nodes / 10);
    struct node *last = head;
    while (last->next) last = last->next;
    printf("{\"last\": \"%p\"}\n", (void *)last), fflush(stdout);
    while (getchar() != EOF) {}
}
