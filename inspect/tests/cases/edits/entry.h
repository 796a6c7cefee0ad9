#include <stdbool.h>
#include <stdint.h>

struct key { uint32_t database, relation; };

struct entry {
    bool valid;
    struct key key;
    bool dirty;
    long references;
    enum { TABLE, INDEX } kind;
    void *rules;
    void *triggers;
    char label[20];
    int (*compare)(const void *, const void *);
    uint16_t columns[4];
    uint64_t reads, writes, hits;
    void *unused;
};
