/* Maps far more than it holds: a file with one page changed, zeros that were only read, and space
 * that was never touched. */
#include "parcels.h"
#include <fcntl.h>

int main(void) {
    const size_t gigabyte = 1 << 30;
    const int access = PROT_READ | PROT_WRITE, anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    int file = open("mapped", O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, gigabyte)) return 1;
    volatile char *changed = mmap(NULL, gigabyte, access, MAP_PRIVATE | MAP_NORESERVE, file, 0);
    volatile char *zeros = mmap(NULL, gigabyte, access, anonymous, -1, 0);
    volatile char *reserved = mmap(NULL, 20 * gigabyte, access, anonymous, -1, 0);
    madvise((void *)zeros, gigabyte, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < gigabyte; at += 4096) (void)zeros[at];
    changed[gigabyte / 2] = zeros[gigabyte - 1] = reserved[gigabyte] = 1;
    add(100);
    report();
}
