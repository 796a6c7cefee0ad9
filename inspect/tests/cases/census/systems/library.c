/* With -DLIBRARY, a library that owns the objects. Without, its user. */
#ifdef LIBRARY
#include "parcels.h"
void run(void) { add(400), report(); }
#else
void run(void);
int main(void) { run(); }
#endif
