/* Keeps starting threads and sending itself queued signals, until a byte arrives on standard
 * input. Then it prints how many of the signals were never delivered. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_long sent, received;
static atomic_int is_over;

static void on_signal(int number) { (void)number, received++; }

static void *brief(void *unused) {
    free(malloc(100));
    /* A signal to the calling thread is handled before the call returns. */
    for (int i = 0; i < 20; i++) sent += pthread_kill(pthread_self(), SIGRTMIN) == 0;
    return unused;
}

static void *starter(void *unused) {
    for (pthread_t thread; !is_over; usleep(100))
        if (pthread_create(&thread, NULL, brief, NULL) == 0) pthread_join(thread, NULL);
    return unused;
}

int main(void) {
    pthread_t thread;
    char byte;
    signal(SIGRTMIN, on_signal);
    pthread_create(&thread, NULL, starter, NULL);
    dprintf(1, "{}\n");
    if (read(0, &byte, 1) != 1) return 1;
    is_over = 1;
    pthread_join(thread, NULL);
    dprintf(1, "%ld lost\n", sent - received);
}
