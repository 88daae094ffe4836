#include <stdio.h>

#include "parallel.h"

int main(void) {
    for (int round = 0; round < 2; round++) { /* closing a library ends its threads */
        parallel_library *library = parallel_open();
        int64_t total = 0;
        parallel_digits(library, 3000, 7, &total);
        parallel_digits(library, 3000, 0, NULL);
        printf("%ld %s\n", (long)total, parallel_error_class(library));
        parallel_close(library);
    }
}
