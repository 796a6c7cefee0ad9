// Objects whose type only a manager function or a vtable knows.
#include "common.h"
#include <any>
#include <functional>
#include <vector>
struct Callback {
    double weights[5];
    double operator()() const { return weights[0]; }
};
struct Setting {
    long values[9];
};
std::vector<std::function<double()>> callbacks;
std::vector<std::any> settings;
int main() {
    for (int i = 0; i < 100; i++)
        callbacks.push_back(Callback{{1, 2, 3}}), settings.push_back(Setting{{i}});
    SAY("\"Callback\":100,\"Setting\":100");
    WAIT();
}
