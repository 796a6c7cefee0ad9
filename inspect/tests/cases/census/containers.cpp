// Each of libstdc++'s containers, with a type of its own. It prints its true counts and waits on standard input.
#include <cstdio>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

struct InDeque { long a[5]; };
struct InForward { int a[3]; };
struct InHash { long a[4]; std::string note; };
struct InSet { long key; bool operator<(const InSet &other) const { return key < other.key; } };
struct alignas(16) Aligned { long a[2]; };
struct InNested { short a[3]; };
struct Made { long a[6]; };
struct Adopted { long a[7]; };
struct Expired { long a[8]; };
struct Maybe { long a[9]; };
struct Either { long a[10]; };
struct Counted { std::string name; };
struct Listener { virtual ~Listener() = default; long id = 0; };
struct Named { virtual ~Named() = default; std::string name; };
struct Button : Named, Listener { long state[3] = {}; };
struct Slider : Listener { long range[9] = {}; };
template <class T, unsigned long N> struct Gauge : Listener { T values[N] = {}; };
struct Hidden : Listener { long secret[13] = {}; };

struct Inherited { long a[14]; };
struct Shared { std::vector<Inherited> rows{33}; };
struct Diamond : virtual Shared { long own = 0; };

struct Everything {
    std::unique_ptr<Diamond> diamond = std::make_unique<Diamond>();
    std::deque<InDeque> deque;
    std::forward_list<InForward> forward;
    std::unordered_map<std::string, InHash> hash;
    std::set<InSet> set;
    std::list<Aligned> aligned;
    std::map<int, std::vector<InNested>> nested;
    std::vector<std::shared_ptr<Made>> made;
    std::unordered_set<std::shared_ptr<Adopted>> adopted;
    std::vector<std::weak_ptr<Expired>> expired;
    std::vector<std::optional<std::unique_ptr<Maybe>>> maybe;
    std::vector<std::variant<long, std::unique_ptr<Either>>> either;
    std::vector<Listener *> buttons;
    std::vector<std::shared_ptr<Listener>> sliders;
    std::unique_ptr<Listener> gauge;
    std::unique_ptr<Counted[]> counted;
    std::vector<void *> hidden;
};

int main() {
    auto all = std::make_unique<Everything>();
    for (int i = 0; i < 500; i++) all->deque.push_back({});
    for (int i = 0; i < 130; i++) all->deque.pop_front();
    for (int i = 0; i < 100; i++) {
        all->forward.push_front({});
        all->hash["a key that is too long to be inline " + std::to_string(i)].note.assign(i, 'x');
        all->set.insert({i});
        all->aligned.push_back({});
        all->nested[i].resize(i % 4);
        all->made.push_back(std::make_shared<Made>());
        all->made.push_back(all->made.back());
        all->adopted.emplace(new Adopted);
        all->expired.push_back(std::make_shared<Expired>());
        all->maybe.emplace_back(std::make_unique<Maybe>());
        all->either.emplace_back(std::make_unique<Either>());
        if (i % 4 == 0) all->maybe.back().reset(), all->either.back() = 1L;
        all->buttons.push_back(new Button);
        all->sliders.push_back(std::make_shared<Slider>());
        all->hidden.push_back(new Hidden);
    }
    all->gauge = std::make_unique<Gauge<int, 3>>();
    all->counted.reset(new Counted[17]);
    std::printf("{\"types\": {\"InDeque\": 370, \"InForward\": 100, \"InHash\": 100, \"InSet\": 100, \"Aligned\": 100, "
                "\"InNested\": 150, \"Made\": 100, \"Adopted\": 100, \"Expired\": 0, \"Maybe\": 75, \"Either\": 75, "
                "\"Button\": 100, \"Slider\": 100, \"Hidden\": 100, \"Counted\": 17, \"Listener\": 0, "
                "\"Inherited\": 33, \"Everything\": 1}}\n");
    std::fflush(stdout);
    for (char byte; read(0, &byte, 1) > 0;) {}
}
