/* Calls the library that is built from sample.py. test_build.py says what it must print. */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "sample.h"

static sample_library *lib;

static int failed(sample_status status) {
    if (status)
        printf("%d %s: %s\n", status, sample_error_class(lib), sample_error_message(lib));
    return status;
}

static void tally(sample_library *which, int64_t n) {
    sample_tuple4_int_int_int_bool t;
    if (!failed(sample_tally(which, n, &t)))
        printf("%" PRId64 " %" PRId64 " %" PRId64 " %d\n", t._0, t._1, t._2, t._3);
}

static void trouble(int64_t kind, int64_t n) {
    int64_t result;
    if (!failed(sample_trouble(lib, kind, n, &result))) printf("%" PRId64 "\n", result);
}

static void spend(sample_Account account, int64_t amount) {
    int64_t left;
    if (!failed(sample_Account_spend(lib, account, amount, &left))) printf("%" PRId64 "\n", left);
}

static void *recurse(void *unused) {
    trouble(2, -1);
    return unused;
}

static void globals(void) {
    sample_library *other = sample_open();
    tally(lib, 4999);
    tally(lib, 4999);
    tally(other, 5);
    sample_close(other);
}

static void values(void) {
    sample_Vec v = {1.5, -2}, bad = {NAN, 0};
    if (!failed(sample_Vec_scaled(lib, &v, 2, &v))) printf("%.1f %.1f\n", v.x, v.y);
    failed(sample_Vec_scaled(lib, &bad, 2, &v));
    failed(sample_Vec_scaled(lib, NULL, 2, &v));

    sample_Entry entry = {true, {"caf\xc3\xa9", 5}, {1, 2}};
    for (int turn = 0; turn < 2; turn++) /* the second call reads the first one's string */
        if (!failed(sample_rename(lib, &entry, "\xf0\x9f\x90\x8d", true, &entry)))
            printf("%d %s %.1f\n", entry.signed_, entry.name.data, entry.place.y);
    failed(sample_rename(lib, &entry, "\xff", true, &entry));

    sample_int_optional at;
    for (int byte = 7; byte < 9; byte++)
        if (!failed(sample_find(lib, (const uint8_t *)"\0\0\7", 3, byte, &at)))
            printf("%d %" PRId64 "\n", at.present, at.value);
}

static void arrays(void) {
    double numbers[] = {1, 2.5};
    if (!failed(sample_double(lib, numbers, 2, false))) printf("%.1f %.1f\n", numbers[0], numbers[1]);
    failed(sample_double(lib, numbers, 2, true));
    failed(sample_double(lib, NULL, 0, false));
    failed(sample_double(lib, numbers, -1, false));

    sample_str words[] = {{"a", 1}, {"three", 5}, {"four", 4}};
    sample_int_optional one = {true, 1};
    sample_str_array found;
    if (!failed(sample_longer(lib, words, 3, &one, &found)))
        printf("%" PRId64 " %s\n", found.count, found.items[1].data);
    if (!failed(sample_longer(lib, words, 3, NULL, &found))) printf("%" PRId64 "\n", found.count);
}

static void handles(void) {
    sample_Account a, b, same, none = {0};
    failed(sample_Account_new(lib, 10, &a));
    failed(sample_Account_new(lib, 1, &b));
    failed(sample_richer(lib, a, b, &same));
    sample_Account_release(lib, a);
    for (int turn = 0; turn < 3; turn++) trouble(3, 1 << 20); /* which collects */
    spend(same, 4);
    spend(same, 9);
    failed(sample_richer(lib, same, none, &b));
    printf("%" PRId64 "\n", b.id);
    failed(sample_Account_new(lib, 99, &b)); /* which takes the place that `a` had */
    sample_Account_release(lib, a);
    spend(a, 1);
    spend(b, 1);
}

static int height(void *self, const sample_Vec *place, double scale, sample_float_optional *result) {
    *result = (sample_float_optional){place->x > 0, (place->x + *(double *)self) * scale};
    return place->x > 3 ? 7 : 0;
}

static int done(void *self, bool well) {
    printf("%d %d\n", well, sample_trouble(lib, 2, 1, NULL));
    return 0;
}

static void protocols(void) {
    double base = 0.25, total;
    sample_Field field = {&base, height, done};
    if (!failed(sample_survey(lib, &field, 3, &total))) printf("%.2f\n", total);
    failed(sample_survey(lib, &field, 5, &total));
    field.done = NULL;
    failed(sample_survey(lib, &field, 3, &total));
}

static void errors(void) {
    trouble(0, 0);
    trouble(1, INT64_MAX);
    trouble(2, -1);
    trouble(3, (int64_t)1 << 50);
    trouble(4, 8);
    trouble(5, 1);
    trouble(5, 0);
    trouble(6, 0);
    trouble(7, 3);
    trouble(7, -1);

    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_create(&thread, &small, recurse, NULL);
    pthread_join(thread, NULL);
    trouble(2, 100);
    printf("[%s]\n", sample_error_message(lib));
}

int main(void) {
    lib = sample_open();
    globals();
    values();
    arrays();
    handles();
    protocols();
    errors();
    sample_close(lib);
    return 0;
}
