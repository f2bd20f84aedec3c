//@ report = "https://tracker.example.org/1"
//@ defect = "A sum of no values segfaults"
//@ broken = "toy-1.0.0"
//@ fixed = "toy-1.1.0"
//@ when.packages.toy = "1.0"
//@ outcome = "crash"
//@ found = { kind = "signal", signal = "SIGSEGV", calls = ["toy_sum"] }
//@ ranks = 1
//@ control.args = ["some"]

#include <stddef.h>
#include <toy.h>

int main(int argc, char **argv) {
    int values[] = {1, 2, 3};
    return argc > 1 ? toy_sum(values, 3) : toy_sum(NULL, 0);
}
