/* Writes to half of a private mapping of the file `data`, and never to its own variables. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

char unused[65536];

int main(void) {
    memset(mmap(0, 16 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("data", O_RDONLY), 0), 1, 8 << 20);
    puts("{}"), fflush(stdout);
    while (getchar() != EOF) {}
}
