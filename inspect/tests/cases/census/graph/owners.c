/* Objects that one holder owns, that two share, and that repeat each other. The argument is how
 * many untyped chunks it adds. It prints the address of one member. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1000 };
struct price { double amount; long currency, spare[3]; };
struct style { long colour, spare[6]; };
struct order { struct order *next; struct { long id; struct price *price; } terms; struct style *style; char *city; };
struct page { struct page *next; long number, spare[9]; };
struct note { long id, spare[4]; };
struct desk { struct note *mine, *ours, *alias; };

struct order *own;
struct page *first_reader, *second_reader;
struct task { struct task *next, *previous; long spare[12]; };
struct { struct task *head, *tail; } queue;
struct { char *base, *cursor; } arena;
struct user { struct user *next; long spare[15]; };
struct { struct user *by_id[10], *by_name[10]; } users;
struct desk *desks[COUNT];
void *volatile blobs[COUNT];

int main(int count, char **arguments) {
    struct style *styles[10];
    for (int i = 0; i < 10; i++) styles[i] = calloc(1, sizeof **styles), styles[i]->colour = i + 1;
    for (int i = 0; i < COUNT; i++) {
        struct order *order = calloc(1, sizeof *order);
        char city[64];
        snprintf(city, sizeof city, "a city that is never printed %d", i % 50);
        *order = (struct order){own, {i, calloc(1, sizeof(struct price))}, styles[i % 10], strdup(city)};
        order->terms.price->amount = 1.5 + i % 4;
        own = order;

        struct page *page = calloc(1, sizeof *page);
        page->next = first_reader, page->number = i;
        first_reader = second_reader = page;

        struct desk *desk = desks[i] = calloc(1, sizeof *desk);
        desk->mine = calloc(1, sizeof(struct note)), desk->ours = desk->alias = calloc(1, sizeof(struct note));
        desk->mine->id = i, desk->ours->id = COUNT + i;
    }
    for (int i = 0; i < 10; i++) {
        struct task *task = calloc(1, sizeof *task);
        task->previous = queue.tail, task->spare[0] = i;
        queue.tail = *(queue.tail ? &queue.tail->next : &queue.head) = task;
        users.by_id[i] = users.by_name[9 - i] = calloc(1, sizeof(struct user));
        users.by_id[i]->next = i ? users.by_id[i - 1] : NULL;
    }
    arena.base = calloc(1, 2008), arena.cursor = arena.base + 100;
    for (int i = 0; count > 1 && i < atoi(arguments[1]); i++) blobs[i] = memset(malloc(1000), 0x80 + i % 100, 1000);
    struct order *third = own->next->next;
    printf("{\"currency\": \"%p\", \"global\": \"%p\"}\n", (void *)&third->terms.price->currency, (void *)&own);
    fflush(stdout);
    while (getchar() != EOF) {}
}
