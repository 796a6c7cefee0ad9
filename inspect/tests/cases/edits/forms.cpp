namespace zoo {
struct Empty {};
struct Animal { virtual ~Animal(); int legs; };
Animal::~Animal() {}
struct Bird : Animal, Empty { char song; long wings; char beak; };
struct Shared : virtual Animal { int share; };
template <class T> class Cage { T &held; int Animal::*field; };
Bird bird; Shared shared;
int open(Cage<Bird> &cage) { return sizeof cage; }
}
