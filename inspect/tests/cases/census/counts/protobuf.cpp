// Protocol Buffers' strings and repeated fields. The test generates shop.pb.cc from shop.proto.
#include "common.h"
#include "shop.pb.cc"
Order *orders[200];
int main() {
    for (Order *&order : orders) {
        order = new Order;
        order->set_customer("a customer whose name is too long to be in place");
        for (int i = 0; i < 5; i++) {
            order->add_lines()->set_price(i);
            order->add_weights(i + 0.5);
        }
    }
    SAY("\"Order\":200,\"Line\":1000,\"double\":1000");
    WAIT();
    _exit(0);
}
