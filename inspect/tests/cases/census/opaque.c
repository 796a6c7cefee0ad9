/* What only hints can explain. It prints its true counts and waits on standard input. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NEW(type) ((struct type *)calloc(1, sizeof(struct type)))

struct link { struct link *next, *prev; };
/* Either could be what the list holds. */
struct apple { long a; struct link link; long b[6]; };
struct pear { double a; struct link link; double b[6]; };
struct link basket = {&basket, &basket};
struct pear *a_pear;

struct session { long id[6]; };
struct token { long id[7]; };
struct slot { long key, value; };
struct left { long a[9]; };
struct right { long a[9]; };
enum role { READER, WRITER };
struct base { enum role role; };
struct writer { struct base base; long buffer[20]; };
struct packet { int words; };

struct server {
    void *data;
    uintptr_t handle;
    struct slot *slots;
    unsigned char shift;
    struct base *user;
    struct packet *packet;
    char side;
    union { struct left *p; struct right *q; } choice;
} server;

int main(void) {
    for (int i = 0; i < 10; i++) {
        struct link *link = &NEW(apple)->link;
        *link = (struct link){&basket, basket.prev};
        basket.prev = basket.prev->next = link;
    }
    server.data = NEW(session);
    server.handle = (uintptr_t)NEW(token);
    server.slots = calloc(1 << (server.shift = 5), sizeof(struct slot));
    struct writer *writer = NEW(writer);
    writer->base.role = WRITER, server.user = &writer->base;
    server.packet = calloc(1, sizeof(struct packet) + 8 * 30), server.packet->words = 30;
    server.side = 'r', server.choice.q = NEW(right);
    struct session *volatile session = server.data;
    struct token *volatile token = NULL;
    session = NULL, (void)session, (void)token;
    printf("{\"types\": {\"apple\": 10, \"pear\": 0, \"session\": 1, \"token\": 1, \"slot\": 32, \"writer\": 1, "
           "\"packet\": 1, \"left\": 0, \"right\": 1}}\n");
    fflush(stdout);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
