/* Runs two workloads, each from a library of its own, at the sizes on the command line.
   For each it prints the result, and the least processor time of as many runs as are asked for. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "raytrace.h"
#include "trees.h"

static double least(double seconds, clock_t start) {
    double taken = (double)(clock() - start) / CLOCKS_PER_SEC;
    return taken < seconds ? taken : seconds;
}

int main(int argc, char **argv) {
    raytrace_library *rays = raytrace_open();
    trees_library *trees = trees_open();
    double light = 0, ray_seconds = 1e9, tree_seconds = 1e9;
    int64_t checksum = 0;
    if (argc != 4) return 1;
    for (int run = 0; run < atoi(argv[3]); run++) {
        clock_t start = clock();
        if (raytrace_run(rays, atoi(argv[1]), &light)) return 1;
        ray_seconds = least(ray_seconds, start);
        start = clock();
        if (trees_run(trees, atoi(argv[2]), &checksum)) return 1;
        tree_seconds = least(tree_seconds, start);
    }
    printf("%.17g %g\n%" PRId64 " %g\n", light, ray_seconds, checksum, tree_seconds);
    raytrace_close(rays);
    trees_close(trees);
    return 0;
}
