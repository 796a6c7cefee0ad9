/* A PostgreSQL module that, when it is loaded, fills a context of each kind and frees part of it.
 * It then prints the server's own totals and each context's count of live chunks, and waits. */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "utils/memutils.h"

PG_MODULE_MAGIC;
PGDLLEXPORT void _PG_init(void);

enum { COUNT = 3000 };

/* A `size` of zero stands for many sizes, a few of which get a block of their own. */
static int fill(MemoryContext context, Size size, bool frees) {
    static void *chunks[COUNT];
    int live = COUNT;
    for (int i = 0; i < COUNT; i++)
        chunks[i] = MemoryContextAlloc(context, size ? size : i % 500 == 7 ? 2000000 : i * 37 % 300);
    for (int i = 0; frees && i < COUNT; i++)
        if (i % 3 == 0 || (i > 1000 && i < 1900)) pfree(chunks[i]), live--;
    return live;
}

void _PG_init(void) {
    MemoryContext top = TopMemoryContext;
    int set = fill(AllocSetContextCreate(top, "test set", ALLOCSET_DEFAULT_SIZES), 0, true);
    int slab = fill(SlabContextCreate(top, "test slab", 8192, 100), 100, true);
    int generation = fill(GenerationContextCreate(top, "test generation", 0, 8192, 65536), 0, true);
#if PG_VERSION_NUM >= 170000
    fill(BumpContextCreate(top, "test bump", ALLOCSET_DEFAULT_SIZES), 0, false);
#endif
    MemoryContextStats(top);
    dprintf(2, "{\"test set\": %d, \"test slab\": %d, \"test generation\": %d}\n", set, slab, generation);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
