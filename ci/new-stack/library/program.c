/* Makes a sum. With an argument it also connects, and gives up. */
#include <toy.h>

int main(int argc, char **argv) {
    int values[] = {1, 2, 3};
    if (toy_sum(values, 3) != 0) return 1;
    if (argc > 1) toy_connect();
    return argc > 1;
}
