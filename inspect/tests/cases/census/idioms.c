/* What C leaves unsaid: lengths, intrusive lists, tagged unions, thread-locals and other threads' frames.
 * It prints its true counts and waits on standard input. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define NEW(type) ((struct type *)calloc(1, sizeof(struct type)))

struct link { struct link *next, *prev; };
struct job { long id; char *title; struct link queue; struct owner *owner; };
struct owner { double share[5]; };
struct timer { char name[40]; struct link wheel; long due; };
struct link jobs = {&jobs, &jobs}, timers = {&timers, &timers};

struct point { float x, y, z; };
struct path { struct point *points; size_t length, capacity; };
struct path *paths;
int path_count;

struct word { struct word *next; uint64_t hash; long seen; };
struct dictionary { struct word **buckets; unsigned nbuckets, nwords; } dictionary;

struct circle { double radius; long colour[4]; };
struct square { double side; long colour[4]; };
enum shape_kind { SHAPE_NONE, SHAPE_CIRCLE, SHAPE_SQUARE };
struct shape { struct shape *next; enum shape_kind kind; union { long id; struct circle *circle; struct square *square; } as; };
struct shape *shapes;

/* Neither the tag's values nor the arms have names that match. */
struct small { long a[9]; };
struct large { long a[30]; };
struct cell { struct cell *next; int type; union { long n; struct small *p; struct large *q; }; };
struct cell *cells;

struct leaf { long weight[7]; };
struct branch { int count; struct leaf *leaves[]; };
struct branch *branch;

struct client { long fd[3]; TAILQ_ENTRY(client) others; };
TAILQ_HEAD(, client) clients = TAILQ_HEAD_INITIALIZER(clients);

/* Integers and pointers that only look like a length. */
struct entry { long a[4]; };
struct vector { struct entry *entries; size_t entry_size, len, cap; } vector;
struct big { long digits[2]; };
struct account { long id; struct big balance[1]; } *accounts;
int naccounts;
struct event { long at; struct cause *cause; };
struct cause { long a[13]; };
struct ring { struct event *events; int head, count, cap; } ring;
/* It has only links, though another struct embeds it. */
struct fork { struct fork *left, *right; } *forks;
struct deadline { struct fork fork; long due; } deadline;

struct scratch { long work[11]; };
struct request { struct request *next; long id[12]; };
static __thread struct scratch *scratch;
static pthread_barrier_t ready;

static void append(struct link *head, struct link *link) {
    *link = (struct link){head, head->prev};
    head->prev = head->prev->next = link;
}

static void *serve(void *unused) {
    scratch = NEW(scratch);
    struct request *pending = NULL;
    for (int i = 0; i < 70; i++) {
        struct request *request = NEW(request);
        request->next = pending, pending = request;
    }
    pthread_barrier_wait(&ready);
    pause();
    __asm__ volatile("" : : "r"(pending), "r"(scratch) : "memory");
    return unused;
}

int main(void) {
    for (int i = 0; i < 300; i++) {
        struct job *job = NEW(job);
        job->title = strdup("nightly"), job->owner = NEW(owner);
        append(&jobs, &job->queue);
    }
    for (int i = 0; i < 40; i++) append(&timers, &NEW(timer)->wheel);

    size_t points = 0;
    paths = calloc(path_count = 90, sizeof *paths);
    for (int i = 0; i < path_count; i++) {
        paths[i] = (struct path){malloc((4 << i % 5) * sizeof(struct point)), 1 + i % (4 << i % 5), 4 << i % 5};
        points += paths[i].length;
    }

    dictionary.buckets = calloc(dictionary.nbuckets = 256, sizeof *dictionary.buckets);
    for (; dictionary.nwords < 200; dictionary.nwords++) {
        struct word *word = NEW(word), **bucket = &dictionary.buckets[dictionary.nwords * 77 % 256];
        word->next = *bucket, *bucket = word;
    }

    for (int i = 0; i < 90; i++) {
        struct shape *shape = NEW(shape);
        shape->next = shapes, shapes = shape, shape->kind = i % 3;
        if (i % 3 == SHAPE_CIRCLE) shape->as.circle = NEW(circle);
        else if (i % 3 == SHAPE_SQUARE) shape->as.square = NEW(square);
        else shape->as.id = i;
        struct cell *cell = NEW(cell);
        cell->next = cells, cells = cell, cell->type = i % 3;
        if (i % 3 == 1) cell->p = NEW(small);
        else if (i % 3 == 2) cell->q = NEW(large);
        else cell->n = i;
    }

    branch = malloc(sizeof *branch + 25 * sizeof *branch->leaves);
    for (branch->count = 0; branch->count < 25; branch->count++) branch->leaves[branch->count] = NEW(leaf);
    for (int i = 0; i < 60; i++) {
        struct client *client = NEW(client);
        TAILQ_INSERT_TAIL(&clients, client, others);
    }

    vector.entries = calloc(vector.cap = 64, vector.entry_size = sizeof(struct entry)), vector.len = 5;
    accounts = calloc(naccounts = 100, sizeof *accounts);
    ring.events = calloc(ring.cap = 64, sizeof(struct event)), ring.head = 60;
    for (; ring.count < 10; ring.count++) ring.events[(ring.head + ring.count) % 64].cause = NEW(cause);
    for (int i = 0; i < 20; i++) {
        struct fork *fork = NEW(fork);
        fork->left = forks, forks = fork;
    }

    pthread_barrier_init(&ready, NULL, 4);
    for (int i = 0; i < 3; i++) pthread_create(&(pthread_t){0}, NULL, serve, NULL);
    pthread_barrier_wait(&ready);
    printf("{\"types\": {\"job\": 300, \"owner\": 300, \"timer\": 40, \"path\": 90, \"point\": %zu, \"word\": 200, "
           "\"shape\": 90, \"circle\": 30, \"square\": 30, \"cell\": 90, \"small\": 30, \"large\": 30, \"branch\": 1, "
           "\"leaf\": 25, \"client\": 60, \"scratch\": 3, \"request\": 210, \"entry\": 5, \"account\": 100, "
           "\"event\": 10, \"cause\": 10, \"fork\": 20}}\n", points);
    fflush(stdout);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
