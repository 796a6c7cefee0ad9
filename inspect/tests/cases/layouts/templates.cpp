// Every kind of template argument, for names with and without -gsimple-template-names.
template <class T, int N> struct Remote { Remote(); T items[N]; };

#ifdef SECOND_UNIT
template <class T, int N> Remote<T, N>::Remote() {}
template struct Remote<long, 4>;
template struct Remote<char, 2>;
#else
#include <functional>
#include <map>
#include <string>
#include <tuple>

extern template struct Remote<long, 4>;
extern template struct Remote<char, 2>;
struct Holder { Remote<long, 4> wide; Remote<char, 2> narrow; } holder;

template <class T, int N> struct Stack { char top; T items[N]; struct Inner { T item; } inner; };
Stack<long, 3> wide;
Stack<short, 5> narrow;

enum Colour { RED };
enum class Shade : short { DARK = -2 };
namespace { struct Hidden { int a; }; }
template <class... T> struct Types { int a; };
template <auto... V> struct Values { int a; };
template <template <class...> class T> struct Templates { int a; };

Types<> none;
Types<void, const void *, const char *const, int *const *, volatile int &, const volatile int &&> pointers;
Types<int[3], const int[2][4], int[], int (*)[3], int *[3], int (&)[2]> arrays;
Types<void(), int(char, ...), void (*)(int), int *(*const)(long), void (*[2])(), void (*(int))()> functions;
Types<int Holder::*, void (Holder::*)(int) const, decltype(nullptr)> members;
Types<Colour, Types<Types<int>>, Stack<long, 3>::Inner, unsigned long> names;
Values<true, -1, 2u, 3L, 4uL, -5LL, 6uLL, (short)-7, (unsigned short)8> numbers;
Values<'a', '\n', '\'', '\1', (signed char)'b', (unsigned char)200, RED, Shade::DARK> letters;
Templates<Types> templates;

template <class T> int local(T) { struct Local { T a; } kept{}; return kept.a; }
int use() { Types<Hidden> hidden{}; return local(1) + local('c') + hidden.a; }

std::map<std::string, std::tuple<int, std::function<void(int)>>> library;
#endif
