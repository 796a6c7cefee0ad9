/* Makes known amounts of every kind of memory resident. With an argument it then forks that many
 * children, which each build the same table and one of their own, and it prints their ids. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MIB = 1 << 20, ENTRIES = 16 * MIB / 256, ROWS = 2000 };
struct entry { long id, spare[30]; };
struct rate { long id, spare[14]; };
struct session { long id, spare[22]; };
struct entry *entries[ENTRIES];
struct rate *rates[ROWS];
struct session *sessions[ROWS];
char data[3 * MIB];
static pthread_barrier_t ready;

static void *use_stack(void *unused) {
    volatile char frame[2 * MIB];
    for (size_t i = 0; i < sizeof frame; i += 512) frame[i] = 1;
    pthread_barrier_wait(&ready);
    for (;;) pause();
    return unused;
}

static char *map(size_t size, int flags) { return mmap(0, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0); }

int main(int count, char **arguments) {
    /* With huge pages, more would be resident than is touched. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    pthread_t thread;
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&thread, NULL, use_stack, NULL);
    pthread_barrier_wait(&ready);
    memset(data, 1, sizeof data);
    memset(map(64 * MIB, MAP_PRIVATE), 1, 6 * MIB);
    memset(map(5 * MIB, MAP_SHARED), 1, 5 * MIB);
    /* Pages that are only read take no memory. */
    volatile char *blank = map(8 * MIB, MAP_PRIVATE);
    for (int i = 0; i < 8 * MIB; i += 4096) blank[i];

    /* All of the first half is freed, and seven in eight of the second. */
    for (int i = 0; i < ENTRIES; i++) entries[i] = memset(malloc(sizeof **entries), 1, sizeof **entries);
    for (int i = 0; i < ENTRIES; i++)
        if (i < ENTRIES / 2 || i % 8 != 7) free(entries[i]), entries[i] = NULL;

    int done[2];
    char text[1000] = "[", byte = 0;
    if (pipe(done)) return 1;
    for (int child = 0; count > 1 && child < atoi(arguments[1]); child++) {
        pid_t pid = fork();
        if (pid == 0) {
            for (int i = 0; i < ROWS; i++) {
                rates[i] = calloc(1, sizeof **rates), rates[i]->id = i + 1;
                sessions[i] = calloc(1, sizeof **sessions), sessions[i]->id = child * ROWS + i + 1;
            }
            if (write(done[1], &byte, 1) == 1) while (read(0, &byte, 1) > 0) {}
            _exit(0);
        }
        if (read(done[0], &byte, 1) != 1) return 1;
        sprintf(text + strlen(text), "%s%d", child ? ", " : "", pid);
    }
    printf("%s]\n", text), fflush(stdout);
    while (getchar() != EOF) {}
}
