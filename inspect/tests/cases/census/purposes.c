/* Each type looks as if it could shrink, and most must be left as they are. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT 3000
#define WIDE(i) ((int64_t)((i) + 1) << 40)
#define EACH(type) for (int i = 0; i < COUNT; i++) \
    for (struct type *it = type##s[i] = calloc(1, sizeof *it); it; it = NULL)
#define TABLE(type) *type##s[COUNT]

enum status { OK, RETRY, GONE = 410, FATAL = 70000 };
enum colour { RED, GREEN, BLUE };

/* Plain integers whose names say that today's values are no guide. */
struct guarded { int64_t key, lock, refcount, flags, size, lineno, offset, count; char pad[64]; int64_t last; } TABLE(guarded);
struct lined { int64_t key, small, smaller; char gap[40]; } TABLE(lined);
struct reply { int64_t key; enum status now, before, first, last; int64_t body; } TABLE(reply);
struct painted { int64_t key; enum colour a, b, c, d, e, f; } TABLE(painted);
struct fresh { int64_t key, mtime, error_count, flags, size, other, more, most, body, rest; } TABLE(fresh);
struct tiny { int64_t key, a, b, c; } TABLE(tiny);
struct constant { int64_t key, a, b, c, what; union { int64_t whole; double real; } as; } TABLE(constant);
/* Identical but for their links, so they are one sample. */
struct twin { struct twin *next; int64_t a, b, c, rest[8]; } *twins;
/* Two objects set the second group. */
struct pair { int64_t key; int kind; int64_t a, b, c, x, y, z; } TABLE(pair);
struct __attribute__((packed)) wire { char version; int64_t key, a, b, c, d; } TABLE(wire);
struct stored { int64_t key, a, b, c; } TABLE(stored);
struct part { int64_t key, a, b, c; } TABLE(part);
struct whole { struct part parts[2]; } whole;
#line 1 "include/uapi/request.h"
struct request { int64_t key, a, b, c; } TABLE(request);
#line 1 "disk/page.h"
struct page { int64_t key, a, b, c; } TABLE(page);
#line 1 "purposes.c"
/* Pointers to these two are cast to each other, so only what follows `serial` may change. */
struct circle { char shape; int64_t x; char shade; int64_t serial, a, b, c; } TABLE(circle);
struct square { char shape; int64_t x; char shade; int64_t serial; double side; } square;
/* Its one argument is in slot 0. */
struct call { int64_t key, other; int nargs, slots[100]; } TABLE(call);
struct idle { int64_t a, b, c, d, e; } TABLE(idle);
struct point { double x, y; };
struct path { struct point *points; size_t length, capacity; } path;
char *names[COUNT];

int main(void) {
    EACH(guarded) *it = (struct guarded){WIDE(i), 0, i % 2, i % 4, i % 9, i % 50, i % 7, i % 3, {0}, WIDE(i)};
    EACH(lined) *it = (struct lined){WIDE(i), i % 9, i % 3};
    EACH(reply) *it = (struct reply){WIDE(i), i & 1, i & 1, i & 1, i & 1, WIDE(i)};
    EACH(painted) *it = (struct painted){WIDE(i), i % 100 == 0};
    EACH(fresh) it->key = it->other = it->more = it->most = it->body = it->rest = WIDE(i);
    EACH(tiny) *it = (struct tiny){WIDE(i), 1 + i % 2, 1 + i % 3, 1 + i % 4};
    EACH(constant) *it = (struct constant){WIDE(i), 7, 7, 7, 1 + i % 2, {WIDE(i)}};
    EACH(wire) *it = (struct wire){1, WIDE(i), i % 2, i % 3, i % 4, 0};
    EACH(stored) *it = (struct stored){WIDE(i), 1 + i % 2, 1 + i % 3, 1 + i % 4};
    EACH(part) *it = (struct part){WIDE(i), 1 + i % 2, 1 + i % 3, 1 + i % 4};
    EACH(request) *it = (struct request){WIDE(i), 1 + i % 2, 1 + i % 3, 1 + i % 4};
    EACH(page) *it = (struct page){WIDE(i), 1 + i % 2, 1 + i % 3, 1 + i % 4};
    EACH(circle) *it = (struct circle){1, 1 + i % 2, 1, WIDE(i), 1 + i % 2, 1 + i % 3, 1 + i % 4};
    EACH(call) *it = (struct call){WIDE(i), WIDE(i), 1};
    EACH(idle) if (i % 10 == 0) *it = (struct idle){WIDE(i), 1, 2, 3, 4};
    EACH(pair) {
        it->key = WIDE(i), it->kind = i < 2;
        if (i < 2) it->x = it->y = it->z = WIDE(i);
        else it->a = it->b = it->c = WIDE(i);
    }
    for (int i = 0; i < COUNT; i++) {
        struct twin *it = calloc(1, sizeof *it);
        *it = (struct twin){twins, 1 + i % 2, 2, 3}, twins = it;
        names[i] = strdup(i % 2 ? "a name that many objects have in common" : "and another that is as popular");
    }
    path = (struct path){malloc(8000 * sizeof(struct point)), 1000, 8000};
    for (int i = 0; i < 1000; i++) path.points[i] = (struct point){i + 1, i};
    puts("{}");
    fflush(stdout);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
