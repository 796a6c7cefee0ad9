/* Waits at the bottom of a very deep stack. */
#include "parcels.h"

static void descend(int depth) {
    if (depth > 0) descend(depth - 1); else report();
}

int main(void) { add(10), descend(30000); }
