// Objects that a pointer's type does not describe. It prints the true counts, as disguises.c does.
#include <cstdio>
#include <functional>
#include <memory>
#include <unistd.h>
#include <vector>

struct Listener { virtual ~Listener() {} long events; };
struct Widget { Listener listener; long id; };
struct Head { long a, b; };
struct Packet { Head head; long body; };
struct Base { long a, b; };
struct Derived : Base { long c; };
struct Erased { long a[5]; };
struct Captured { long a[3]; };
struct Element { long a, b; };

std::vector<Listener *> listeners;
std::vector<std::unique_ptr<Widget>> widgets;
std::vector<std::shared_ptr<Head>> heads;
std::vector<std::shared_ptr<Base>> bases;
std::vector<std::shared_ptr<void>> erased;
std::vector<std::function<void()>> calls;
std::shared_ptr<Element[]> elements;

int main() {
    for (int i = 0; i < 100; i++) {
        widgets.push_back(std::make_unique<Widget>());
        listeners.push_back(&widgets.back()->listener);
        auto packet = std::make_shared<Packet>();
        heads.emplace_back(packet, &packet->head);
        bases.push_back(std::make_shared<Derived>());
        erased.push_back(std::make_shared<Erased>());
        calls.push_back([captured = std::make_shared<Captured>()] {});
    }
    elements.reset(new Element[30]);
    std::puts(R"({"types": {"Widget": 100, "Listener": 0, "Packet": 100, "Head": 0, "Derived": 100, "Base": 0, )"
              R"("Erased": 100, "Captured": 100}, "hidden": {"Element": 30}})");
    std::fflush(stdout);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
