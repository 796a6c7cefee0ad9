/* Objects that a pointer's type does not describe. It prints the true counts: under "types" those that
 * a census can know, and under "hidden" those that it can at best bound. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NEW(type) ((struct type *)calloc(1, sizeof(struct type)))

struct shape { int kind; struct shape *next; long id, flags, z; } *shapes;
struct circle { struct shape base; double radius, area; };
struct box { struct shape base; double width, height, area, depth; };

struct entry { struct entry *next; unsigned hash; } *entries;
struct file { struct entry entry; long size; };

struct tree { struct tree *left, *right, *parent; int colour; } *timers;
struct timer { long due; struct tree node; long period; };
struct area { struct tree node; long start, end, flags; };
struct tree *areas;

struct item { long x, y; };
struct bag { struct item *items; int n, cap; } *bags[100];
struct event { long x, y; };
struct { struct event *buffer; size_t len, head, tail; } ring;

/* So that every compiler describes them. */
struct circle *no_circle;
struct box *no_box;
struct file *no_file;
struct timer *no_timer;
struct area *no_area;

int main(void) {
    for (int i = 0; i < 100; i++) {
        struct shape *shape = i % 2 ? &NEW(circle)->base : &NEW(box)->base;
        shape->next = shapes, shapes = shape;
        struct entry *entry = &NEW(file)->entry;
        entry->next = entries, entries = entry;
        struct tree *node = &NEW(timer)->node;
        node->left = timers, timers = node;
        node = &NEW(area)->node;
        node->right = areas, areas = node;
        bags[i] = NEW(bag);
        *bags[i] = (struct bag){NEW(item), i % 2, 1};
    }
    ring.buffer = calloc(ring.len = 64, sizeof(struct event)), ring.tail = 5;
    puts("{\"types\": {\"timer\": 100, \"area\": 100, \"tree\": 0, \"bag\": 100, \"item\": 50}, "
         "\"hidden\": {\"shape\": 0, \"entry\": 0, \"event\": 5}}");
    fflush(stdout);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
