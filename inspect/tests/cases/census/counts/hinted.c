/* What takes each of the less common hints: a path, a masked link, an array's element, and a lost root. */
#include "common.h"
struct apple { long a[6]; } *no_apple;
struct pear { long a[6]; } *no_pear;
struct box { void *content; };
struct shelf { struct box *left, *right; } shelf;
struct job { long id[3]; long link; long rest[6]; } *no_job;
uintptr_t tagged_job;
struct cell { long a[2]; };
struct grid { struct cell *cells; short extents[2]; } grid;
struct orphan { long a[21]; } *no_orphan;
int main(void) {
    shelf = (struct shelf){NEW(struct box), NEW(struct box)};
    shelf.left->content = NEW(struct apple), shelf.right->content = NEW(struct pear);
    tagged_job = (uintptr_t)&NEW(struct job)->link | 3;
    grid = (struct grid){calloc(35, sizeof(struct cell)), {5, 7}};
    struct orphan *volatile orphan = NEW(struct orphan);
    orphan = NULL;
    SAY("\"apple\":1,\"pear\":1,\"job\":1,\"cell\":35,\"orphan\":1");
    WAIT();
}
