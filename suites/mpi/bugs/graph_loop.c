//@ report = "https://github.com/open-mpi/ompi/issues/13918"
//@ defect = "`MPI_Dist_graph_create` deadlocks in a loop"
//@ broken = "openmpi-5.0.10+ucx-1.20.1"
//@ fixed = "openmpi-5.0.11"
//@ when.packages.openmpi = "4.1..=5.0.10"
//@ outcome = "hang"
//@ found = { kind = "waiting", calls = ["MPI_Dist_graph_create"] }
//@ attempts = 20
//@ ranks = 4
//@ patience = "3s"
//@ only_on = []
//@ reject_output = ["^wrong"]
//@ control.args = ["4"]

// Creates and frees distributed graphs of a ring.
//
// usage: graph_loop [GRAPHS [ROUNDS]]
//
// A communicator's tags count down through two that graphs use, at its sixth to ninth graph. Whether messages
// then cross is a race, so each of many rounds starts from a new communicator.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// Each rank names only its edge to the next, so MPI must tell it of the edge from the rank before.
static void make_ring(MPI_Comm parent) {
    int rank, size;
    MPI_Comm_rank(parent, &rank);
    MPI_Comm_size(parent, &size);
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    int degree = 1, weight = 1;

    MPI_Comm graph;
    MPI_Dist_graph_create(parent, 1, &rank, &degree, &after, &weight, MPI_INFO_NULL, 0, &graph);
    int source = -1, source_weight, target = -1, target_weight;
    MPI_Dist_graph_neighbors(graph, 1, &source, &source_weight, 1, &target, &target_weight);
    MPI_Comm_free(&graph);

    if (source != before || target != after) {
        printf("wrong neighbours on rank %d: %d and %d\n", rank, source, target);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int graphs = argc > 1 ? atoi(argv[1]) : 12;
    int rounds = argc > 2 ? atoi(argv[2]) : 40;
    for (int round = 0; round < rounds; round++) {
        MPI_Comm parent;
        MPI_Comm_dup(MPI_COMM_WORLD, &parent);
        for (int graph = 0; graph < graphs; graph++) {
            make_ring(parent);
        }
        MPI_Comm_free(&parent);
    }
    MPI_Finalize();
    return 0;
}
