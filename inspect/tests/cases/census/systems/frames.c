/* Objects that are each mapped by themselves. Some got there by growing. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct frame { long id; char pixels[270000]; };
struct frame *frames[12];

int main(void) {
    for (int i = 0; i < 12; i++) {
        frames[i] = realloc(i % 2 ? malloc(200000) : NULL, sizeof(struct frame));
        frames[i]->id = i;
    }
    dprintf(1, "{\"page_size\": %d, \"types\": {\"frame\": 12}}\n", getpagesize());
    for (char byte; read(0, &byte, 1) > 0;) {}
}
