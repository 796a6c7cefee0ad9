/* Common ways in which C hides objects from their types. argv[1] names one. */
#include "common.h"
#include <obstack.h>
#define obstack_chunk_alloc malloc
#define obstack_chunk_free free
#define TIMES(i, n) for (long i = 0; i < (n); i++)

static char *text(long number) {
    char buffer[40];
    sprintf(buffer, "label-%ld", 1000 + number * 7919);
    return strdup(buffer);
}

/* One is in plain sight, so that the type has a row whose range can be wrong. */
struct span { long from, to; char *label; } *lone;
static void fill(void *storage, long count) {
    if (!lone) (lone = NEW(struct span))->label = text(0);
    TIMES(i, count) ((struct span *)storage)[i] = (struct span){i, i + 5, text(i)};
}

struct { size_t size, alloc; unsigned char *data; } buffer;
static void byte_buffer(void) {
    fill(buffer.data = calloc(1, buffer.alloc = 32768), 1000);
    buffer.size = 1000 * sizeof(struct span);
    SAY("\"span\":1001");
}

struct arena { struct arena *next; size_t used; char bytes[]; } *arenas;
static void flexible_pool(void) {
    TIMES(i, 10) {
        struct arena *it = calloc(1, sizeof *it + 2400);
        it->next = arenas, it->used = 2400, arenas = it;
        fill(it->bytes, 100);
    }
    SAY("\"span\":1001");
}

struct block { struct block *next; int used; struct span items[100]; } *blocks;
static void array_pool(void) {
    TIMES(i, 10) {
        struct block *it = NEW(struct block);
        it->next = blocks, it->used = 100, blocks = it;
        fill(it->items, 100);
    }
    SAY("\"span\":1001");
}

struct node { struct node *next, *previous; } *nodes;
static void after_nodes(long count, long each) {
    TIMES(i, count) {
        struct node *it = calloc(1, sizeof *it + each * sizeof(struct span));
        if (nodes) nodes->previous = it;
        it->next = nodes, nodes = it;
        fill(it + 1, each);
    }
    SAY("\"span\":1001,\"node\":%ld", count);
}
static void payloads(void) { after_nodes(1000, 1); }
static void header_pool(void) { after_nodes(10, 100); }

struct symbol { struct symbol *next; char *name; long value; int kind; } *symbols;
struct obstack stack;
static void obstack(void) {
    obstack_init(&stack);
    TIMES(i, 5000) {
        char name[40], *copy = obstack_copy0(&stack, name, sprintf(name, "symbol%ld", i * i));
        struct symbol *it = obstack_alloc(&stack, sizeof *it);
        *it = (struct symbol){symbols, copy, i, i % 4}, symbols = it;
    }
    SAY("\"symbol\":5000");
}

struct header { int references; short kind; const char *name; } *headers[1000];
struct file { struct header header; int descriptor; } *last_file;
static void header_of_same_size(void) {
    TIMES(i, 1000) {
        *(last_file = NEW(struct file)) = (struct file){{1, 1, "file"}, i};
        headers[i] = &last_file->header;
    }
    SAY("\"file\":1000,\"header\":0");
}

/* A pair's tag is 2, and its chunk has room for two headers. */
struct object { unsigned char kind; struct object *next; } *objects;
struct number { struct object header; double value; } *last_number;
struct string { struct object header; char *text; } *last_string;
struct pair { struct object header; struct object *left, *right; } *last_pair;
static void *new_object(size_t size, int kind) {
    struct object *it = calloc(1, size);
    *it = (struct object){kind, objects};
    return objects = it;
}
static void tagged_list(void) {
    TIMES(i, 1000) {
        (last_number = new_object(sizeof(struct number), 0))->value = i + 0.5;
        (last_string = new_object(sizeof(struct string), 1))->text = text(i);
        last_pair = new_object(sizeof(struct pair), 2);
        last_pair->left = &last_number->header, last_pair->right = &last_string->header;
    }
    SAY("\"number\":1000,\"string\":1000,\"pair\":1000,\"object\":0");
}

struct list { size_t length, capacity; struct value *items; };
struct value { enum { REAL, WORDS, MANY } type; union { double real; void *opaque; struct list *list; } as; } document;
static long value_count, list_count;
static void make_value(struct value *it, int depth) {
    it->type = depth ? MANY : rand() % 2;
    if (it->type == REAL) it->as.real = rand() * 0.1;
    if (it->type == WORDS) it->as.opaque = text(value_count);
    if (it->type != MANY) return;
    struct list *list = it->as.list = NEW(struct list);
    *list = (struct list){3 + rand() % 4, 8, calloc(8, sizeof *it)};
    list_count++, value_count += list->length;
    TIMES(i, list->length) make_value(&list->items[i], depth - 1);
}
static void tagged_union(void) {
    make_value(&document, 5);
    SAY("\"value\":%ld,\"list\":%ld", value_count, list_count);
}

struct column { char *name; int type; };
struct table { int ncolumns; char *name; struct column *columns; } *tables[270];
static void array_after_owner(void) {
    TIMES(i, 270) {
        int count = 1 + i % 9;
        struct table *it = tables[i] = calloc(1, sizeof *it + count * sizeof(struct column));
        *it = (struct table){count, text(i), (void *)(it + 1)};
        TIMES(j, count) it->columns[j] = (struct column){text(j), j};
    }
    SAY("\"table\":270,\"column\":1350");
}

struct cell { double value; long id; };
struct { struct cell *slots; size_t size; } sparse;
static void sparse_table(void) {
    sparse.slots = calloc(sparse.size = 4096, sizeof(struct cell));
    TIMES(i, 100) sparse.slots[i * 37] = (struct cell){i + 0.5, i};
    SAY("\"cell\":100");
}

struct { struct cell *items; int top, capacity; } stacks[100];
static void top_as_index(void) {
    TIMES(i, 100) {
        stacks[i].items = calloc(stacks[i].capacity = 16, sizeof(struct cell)), stacks[i].top = -1;
        TIMES(j, 3) stacks[i].items[++stacks[i].top] = (struct cell){j + 0.5, j};
    }
    SAY("\"cell\":300");
}

struct request { struct request *next; char *path; long id; } *requests, *free_list;
static void spare_objects(void) {
    TIMES(i, 1000) {
        struct request *it = NEW(struct request), **list = i % 4 ? &free_list : &requests;
        *it = (struct request){*list, i % 4 ? NULL : text(i), i}, *list = it;
    }
    SAY("\"request\":250");
}

struct leaf { char *key; double weight; } *last_leaf;
struct branch { struct branch *children[4]; } *trie;
static struct branch *grow(int depth) {
    static long count;
    if (!depth) {
        last_leaf = NEW(struct leaf), last_leaf->key = text(count), last_leaf->weight = ++count;
        return (void *)((uintptr_t)last_leaf | 1);
    }
    struct branch *it = NEW(struct branch);
    TIMES(i, 4) it->children[i] = grow(depth - 1);
    return it;
}
static void tagged_leaves(void) {
    trie = grow(5);
    SAY("\"branch\":341,\"leaf\":1024");
}

struct blob { uint8_t length, capacity, flags; char bytes[]; } *volatile no_blob;
void *blobs[500];
static void bytes_after_header(void) {
    TIMES(i, 500) {
        struct blob *it = calloc(1, sizeof *it + 100);
        *it = (struct blob){100, 100, 1};
        it->bytes[1] = i;
        blobs[i] = it->bytes;
    }
    SAY("\"blob\":500");
}

struct route { char *host, *path; void (*handler)(void); double weight; struct span *window; } *volatile no_route;
void *routes[600];
static void opaque_in_arena(void) {
    char *next = NULL;
    fill(NULL, 0);
    TIMES(i, 600) {
        if (i % 30 == 0) {
            struct arena *it = calloc(1, 4096);
            it->next = arenas, arenas = it, next = it->bytes + 64;
        }
        *(struct route *)(routes[i] = next) = (struct route){text(i), text(-i), byte_buffer, i + 0.5, lone};
        next += sizeof(struct route) + 8 * (1 + rand() % 9);
    }
    SAY("\"route\":600");
}

/* Most records are allocated with only as much of their last member as they need. */
struct record { struct record *next; long expiry; char *note; union { char text[64]; char *longer; } name; } *records;
static void cut_short(void) {
    TIMES(i, 1000) {
        struct record *it = calloc(1, i % 100 ? offsetof(struct record, name) + 12 : sizeof *it);
        it->next = records, it->expiry = i, it->note = text(i), records = it;
        sprintf(it->name.text, "host%ld", i);
    }
    SAY("\"record\":1000");
}

/* Each value is declared as text, and is a struct. */
struct row { long first, count; struct span *spans; };
char *values[500];
static void struct_as_text(void) {
    TIMES(i, 500) {
        struct row *it = NEW(struct row);
        it->count = 1, fill(it->spans = NEW(struct span), 1);
        values[i] = (char *)it;
    }
    SAY("\"span\":501");
}

/* Two structs would explain these strings equally well, and their bytes are no text. */
struct __attribute__((packed)) counted { uint16_t length, room; uint8_t flags; char bytes[]; } *volatile no_counted;
struct __attribute__((packed)) vendored { uint16_t length, room; uint8_t flags; char bytes[]; } *volatile no_vendored;
void *strings[500];
static void binary_strings(void) {
    TIMES(i, 500) {
        unsigned char *it = calloc(1, 5 + 60 + 1);
        TIMES(at, 60) it[5 + at] = rand();
        it[0] = it[2] = 60, it[4] = 1, strings[i] = it + 5;
    }
    SAY("\"char\":%d", 500 * 61);
}

/* Most were closed and then lost, so they are unlike the few that are open. */
struct session { int fd, state; char *peer; long bytes, closed_at; } *sessions[10], *volatile closed;
static void changed_and_lost(void) {
    TIMES(i, 1000) {
        struct session *it = NEW(struct session);
        if (i < 10) *(sessions[i] = it) = (struct session){i + 3, 1, "peer", i, 0};
        else *(closed = it) = (struct session){-1, 2, 0, i, 1700000000 + i};
    }
    closed = 0;
    SAY("\"session\":1000");
}

/* `count` is that of the sets, and every element is in use. */
struct member { int parent, rank; };
struct { struct member *members; int size, count; } forest;
static void count_of_others(void) {
    forest.members = malloc(1000 * sizeof(struct member)), forest.size = 1000, forest.count = 10;
    TIMES(i, 1000) forest.members[i] = (struct member){i % 10, 1};
    SAY("\"member\":1000");
}

/* The integer is the last index, or the length of another array. */
struct term { double re, im; };
struct polynomial { struct polynomial *next; int n; struct term *terms; } *polynomials;
struct corner { double x, y, z; };
struct { struct corner *c; int *s; int num_sides, num_corners; } path;
static void one_more_than_said(void) {
    TIMES(i, 100) {
        struct polynomial *it = NEW(struct polynomial);
        it->next = polynomials, it->n = 10, it->terms = malloc(11 * sizeof(struct term)), polynomials = it;
        TIMES(at, 11) it->terms[at] = (struct term){at + 1, i + 1};
    }
    path.c = calloc(path.num_corners = 100, sizeof *path.c), path.s = calloc(path.num_sides = 99, sizeof(int));
    TIMES(i, 99) path.c[i].x = i;
    SAY("\"term\":1100,\"corner\":100");
}

/* The heap's first chunk is left free. */
void *aligned[500];
static void first_chunk_free(void) {
    TIMES(i, 500) aligned[i] = aligned_alloc(64, 64);
    SAY("");
}

#define RUN(name) if (!strcmp(argv[1], #name)) name()
int main(int argc, char **argv) {
    RUN(byte_buffer); RUN(flexible_pool); RUN(array_pool); RUN(payloads); RUN(header_pool); RUN(obstack);
    RUN(header_of_same_size); RUN(tagged_list); RUN(tagged_union); RUN(array_after_owner); RUN(sparse_table);
    RUN(top_as_index); RUN(spare_objects); RUN(tagged_leaves); RUN(bytes_after_header);
    RUN(opaque_in_arena); RUN(cut_short); RUN(binary_strings); RUN(struct_as_text); RUN(first_chunk_free);
    RUN(changed_and_lost); RUN(count_of_others); RUN(one_more_than_said);
    WAIT();
}
