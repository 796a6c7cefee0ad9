// Tail padding that derived classes and neighbours may use. The assertions give the best sizes.
struct Built { Built() {} long a; int b; };
class Private { long a; int b; };
struct Initialised { long a; int b = 0; };
struct Holder { class { long a; } hidden; int b; };
struct Plain { long a; int b; };

#define AFTER(Base) \
    struct After##Base : Base { double d; int x; } after##Base; \
    struct Best##Base : Base { int x; double d; };
AFTER(Built) AFTER(Private) AFTER(Initialised) AFTER(Plain)
static_assert(sizeof(BestBuilt) == 24 && sizeof(BestPrivate) == 24 && sizeof(BestInitialised) == 24);
static_assert(sizeof(BestPlain) == 32);
AFTER(Holder)
static_assert(sizeof(BestHolder) == 24);
struct LongAfterPlain : Plain { double d; short s; double e; short t; } long_after_plain;

struct A { A() {} char a; };
struct B { B() {} double b; };
struct C { C() {} char c; };
struct Three : A, B, C {} three;
struct Sorted : B, A, C {};
static_assert(sizeof(Sorted) == 16);

// `tagged` cannot go first without a gap.
struct Tag {};
struct Tagged : Tag { long a; };
struct Repeats : Tag { char c; Tagged tagged; char d; } repeats;

class Key { double weight; char kind; public: Key() {} };
struct Slot { char state; [[no_unique_address]] Key key; char age; long owner; char hot; } slot;
struct BestSlot { [[no_unique_address]] Key key; char state, age, hot; long owner; };
static_assert(sizeof(BestSlot) == 24);
