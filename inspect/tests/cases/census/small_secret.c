/* musl marks its records with a random word from the kernel. This gives it one that could be a count. */
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>

__attribute__((constructor)) static void choose_secret(void) {
    uint64_t secret = 4242;
    memcpy((char *)getauxval(AT_RANDOM) + 8, &secret, sizeof secret);
}
