/* Types that pahole prints correctly, with one of each thing that shapes its text. */
typedef unsigned char u8;
typedef unsigned long long u64;
typedef int (*fn_t)(int, char*);
typedef int fnn_t(void);
enum color {RED, GREEN=5};
typedef enum {A1, B1=-1} anon_e;
typedef struct {
    char a;
    long b;
} anon_t;
typedef anon_t anon2_t;
typedef char name_t[8];
struct in {
    char c;
    int i;
    short s;
};
typedef struct in in_t;
typedef struct in *in_p;
union u {
    int a;
    char b[13];
    struct in x;
    struct {
        char p;
        long q;
    };
    unsigned bf:3;
};
struct empty {
};
struct all {
    char a;
    const char *b;
    char *const c;
    const char *const *d;
    volatile int e;
    const volatile int f;
    char *restrict g;
    int (*fp)(int, const char *, ...);
    void (*fv)(void);
    int (*fk)();
    void (**fpp)(int);
    int (*fa[3])(int);
    int (*pa)[4];
    char *(*fr)(struct in *, void (*)(int), enum color, union u*);
    fn_t t;
    fnn_t *tn;
    enum color col;
    anon_e ae;
    anon_t at;
    anon2_t at2[2];
    name_t nm;
    int m[2][3];
    char *ap[2];
    const int ca[2];
    struct in in;
    in_t it;
    in_p ip;
    struct in ia[2];
    union u u;
    struct {
        int x;
        char y;
    } named;
    union {
        int ua;
        struct {
            char s1;
            long s2;
        };
    };
    enum {X,Y} ie;
    struct {
        int z;
        char w;
    } aan[2];
    int (*const cfp)(int);
    struct undefined *ud;
    void *v;
    const void *cv;
    void **vv;
    struct empty em;
    int zero[0];
    _Bool bo;
    _Complex double cd;
    u64 a_very_long_member_name_that_overflows;
    const in_t cit;
    volatile in_t *vit;
    const enum color cec;
    char flex[];
};
struct bits {
    unsigned a:1, b:3;
    char c;
    unsigned d:20;
    unsigned :4;
    unsigned e:2;
    long f:40;
    unsigned :0;
    u8 g:2;
    enum color h:4;
    _Bool i:1;
    int j;
    short k:3;
};
struct __attribute__((packed)) pk {
    char a;
    int b;
    short c:3;
    long d;
};
struct al {
    char a;
    int b __attribute__((aligned(16)));
    char c;
    long d __attribute__((aligned(8)));
} __attribute__((aligned(64)));
struct hasal {
    char a;
    struct al x;
    struct pk p;
    struct {
        char a;
        int b;
    } __attribute__((packed)) q;
    struct {
        int r;
    } __attribute__((aligned(8)));
};
struct pad {
    int a;
    int :32;
    int :32;
};
struct gap {
    int a;
    long :64;
    int b;
};
struct good {
    long a;
    int b;
    char c;
};
struct ro {
    char a;
    long b;
    char c;
    int d;
    char e;
    short f;
    struct in *p;
    in_p q;
    in_t r;
};
typedef int v4 __attribute__((vector_size(16)));
struct vec {
    v4 v;
    int w __attribute__((vector_size(16)));
};
struct cl {
    char a[60];
    struct {
        int a;
        int b;
        char c[64];
        int d;
    } s;
    union {
        char z[200];
        struct {
            char y[100];
            int k;
        };
    };
    int e;
    char f[44];
};
struct b1 {
    unsigned a:32;
    unsigned char b:8;
    unsigned c:1;
    unsigned :0;
    unsigned d:1;
    long e:3;
    int f;
    unsigned g:1;
    long h;
    int i;
    long j:2;
    char k;
    int l:9;
    char m;
    short n:9;
    short o:9;
};
struct b2 {
    char a;
    int :3;
    int b:2;
    int :0;
    char c;
    long :0;
    int d:1;
    int :8;
    int e:3;
    int :20;
    int f:5;
};
struct b3 {
    int :4;
    int a:4;
};
struct b4 {
    long :64;
    int a;
};
struct b5 {
    char a;
    int b:8;
    char c;
    int d:16;
};
struct b6 {
    int a;
    char b:3;
    int c;
};
