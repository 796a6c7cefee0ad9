/* A list of objects that the programs in this folder share. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct parcel { struct parcel *next; long weight; char label[40]; };
struct parcel *parcels;
long parcel_count;

static void add(long count) {
    for (; count > 0; count--, parcel_count++) {
        struct parcel *parcel = calloc(1, sizeof *parcel);
        parcel->next = parcels, parcels = parcel;
    }
}

/* Prints the true count, and waits until its standard input closes. */
static void report(void) {
    dprintf(1, "{\"types\": {\"parcel\": %ld}}\n", parcel_count);
    for (char byte; read(0, &byte, 1) > 0;) {}
    exit(0);
}
