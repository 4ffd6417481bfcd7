/* Latency and bandwidth between the first two ranks: the median of many round trips, halved. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE = 4 << 20, MOST_TRIPS = 1000, LAST = 1 };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Rank 0 stops after three seconds, so that a slow or busy machine still ends. */
static double one_way(int rank, char *buffer, int size, int trips) {
    static double times[MOST_TRIPS];
    double begun = MPI_Wtime();
    int done = 0;
    for (int tag = 0; tag != LAST; done++) {
        MPI_Status status;
        double start = MPI_Wtime();
        if (rank == 0) {
            tag = done + 1 == trips || (done > 4 && start - begun > 3) ? LAST : 0;
            MPI_Send(buffer, size, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
            MPI_Recv(buffer, size, MPI_BYTE, 1, tag, MPI_COMM_WORLD, &status);
        } else {
            MPI_Recv(buffer, size, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
            MPI_Send(buffer, size, MPI_BYTE, 0, tag = status.MPI_TAG, MPI_COMM_WORLD);
        }
        times[done] = (MPI_Wtime() - start) / 2;
    }
    qsort(times, done, sizeof *times, ascending);
    return times[done / 2];
}

int main(int argc, char **argv) {
    int rank, ranks;
    char *buffer = malloc(LARGE);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks < 2 || !buffer) {
        fputs("MPI started each task on its own: PMIx did not join them\n", stderr);
        return 1;
    }
    memset(buffer, 1, LARGE);
    if (rank < 2) {
        double latency = one_way(rank, buffer, 1, MOST_TRIPS), large = one_way(rank, buffer, LARGE, 20);
        if (rank == 0) printf("Result: latency %.1f us, bandwidth %.0f MB/s\n", latency * 1e6, LARGE / large / 1e6);
    }
    return MPI_Finalize();
}
