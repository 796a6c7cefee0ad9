// Boost's intrusive and multi-index containers.
#include "common.h"
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index/ordered_index.hpp>
#include <boost/multi_index_container.hpp>
namespace bi = boost::intrusive;
namespace mi = boost::multi_index;
struct Job : bi::list_base_hook<> {
    long id[5];
};
struct Timer {
    long due[3];
    bi::set_member_hook<> hook;
    bool operator<(const Timer &other) const { return due[0] < other.due[0]; }
};
struct Row {
    long id, score, more[4];
};
struct Key {
    long id, more[8];
};
bi::list<Job> jobs;
bi::set<Timer, bi::member_hook<Timer, bi::set_member_hook<>, &Timer::hook>> timers;
mi::multi_index_container<Row, mi::indexed_by<mi::ordered_unique<mi::member<Row, long, &Row::id>>,
                                              mi::hashed_non_unique<mi::member<Row, long, &Row::score>>>>
    rows;
mi::multi_index_container<Key, mi::indexed_by<mi::hashed_unique<mi::member<Key, long, &Key::id>>>> keys;
int main() {
    for (long i = 0; i < 300; i++) {
        jobs.push_back(*new Job());
        timers.insert(*new Timer{{i}});
        rows.insert({i, i % 7});
        keys.insert({i});
    }
    SAY("\"Job\":300,\"Timer\":300,\"Row\":300,\"Key\":300");
    WAIT();
    _exit(0);
}
