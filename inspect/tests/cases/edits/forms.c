typedef float lanes __attribute__((vector_size(16)));
typedef struct { char tag; double value; } boxed, boxed_alias;
struct opaque;

struct forms {
    const volatile int qualified;
    char *restrict text;
    _Atomic long counter;
    lanes vector;
    _Complex double complex_number;
    enum { BELOW = -1, ABOVE = 1 } sign;
    enum named { ONLY } named;
    struct opaque *hidden;
    struct { int x; } *to_anonymous;
    int (*print)(const char *, ...);
    void (*(*table)[3])(void);
    boxed grid[2][3];
    struct { char a; short b; } rows[2];
    unsigned flag : 1, mode : 11;
    union { struct { char low; long high; }; void *pointer; } either;
    _Alignas(32) char aligned;
    short tail[];
};

struct __attribute__((packed)) wire { char kind; long length; unsigned bits : 30, more : 9; };
struct gapped { char a; int : 32; int : 32; long b; char c; void *d; };
struct forms forms; struct wire wire; struct gapped gapped; boxed_alias alias;
