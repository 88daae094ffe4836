/* Runs two workloads, each from a library of its own, at the sizes on the command line. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "raytrace.h"
#include "trees.h"

int main(int argc, char **argv) {
    raytrace_library *rays = raytrace_open();
    trees_library *trees = trees_open();
    double light;
    int64_t checksum;
    if (argc != 3 || raytrace_run(rays, atoi(argv[1]), &light)) return 1;
    if (trees_run(trees, atoi(argv[2]), &checksum)) return 1;
    printf("%.17g\n%" PRId64 "\n", light, checksum);
    raytrace_close(rays);
    trees_close(trees);
    return 0;
}
