/* Calls the library built from kinds.py. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "kinds.h"

typedef kinds_Circle_or_str_or_int_or_None Given;
typedef kinds_Circle_or_str_or_int_or_float_or_None Got;

static kinds_library *library;

static int is_value_error(kinds_status status) {
    return status == KINDS_EXCEPTION && !strcmp(kinds_error_class(library), "ValueError");
}

static void enums(void) {
    kinds_Colour colour;
    kinds_Access access;
    assert(!kinds_Colour_other(library, kinds_Colour_RED, &colour) && colour == kinds_Colour_GREEN);
    assert(is_value_error(kinds_Colour_other(library, 2, &colour)));
    assert(!kinds_widen(library, kinds_Access_READ, &access) && access == kinds_Access_HUGE + 1);
}

static void unions(void) {
    Given given = {kinds_Circle_or_str_or_int_or_None_is_Circle, {{2.5, kinds_Colour_RED}}};
    Got got;
    assert(!kinds_step(library, &given, &got) && got.as.float_ == 2.5);
    assert(got.tag == kinds_Circle_or_str_or_int_or_float_or_None_is_float);
    given.as.Circle.colour = kinds_Colour_GREEN;
    assert(!kinds_step(library, &given, &got));
    assert(got.tag == kinds_Circle_or_str_or_int_or_float_or_None_is_None);
    given = (Given){kinds_Circle_or_str_or_int_or_None_is_int, {.int_ = -12}};
    assert(!kinds_step(library, &given, &got) && !strcmp(got.as.str.data, "-12"));
    given = (Given){kinds_Circle_or_str_or_int_or_None_is_str, {.str = got.as.str}};
    assert(!kinds_step(library, &given, &got) && got.as.Circle.radius == 3);
    assert(!kinds_step(library, NULL, &got) && got.as.int_ == 7);
    given.tag = 4;
    assert(is_value_error(kinds_step(library, &given, &got)));
}

static void dicts(void) {
    kinds_tuple2_str_int counts[] = {{{"a", 1}, 5}, {{"b", 1}, 6}};
    assert(!kinds_count(library, counts, 2, "b") && counts[0]._1 == 5 && counts[1]._1 == 7);
    assert(is_value_error(kinds_count(library, counts, 2, "new")));

    static const kinds_tuple2_int_str names[] = {{1, {"x", 1}}, {2, {"y", 1}}, {3, {"z", 1}}};
    static const int64_t skipped[] = {2, 2};
    kinds_dict_str_set_int found;
    assert(!kinds_invert(library, names, 3, skipped, 2, &found) && found.count == 2);
    assert(!strcmp(found.items[1]._0.data, "z") && found.items[1]._1.items[0] == 3);
}

static void arrays(void) {
    double row[] = {1, 2, 3};
    static const int16_t scale[2][3] = {{1, 1, 1}, {-1, 0, 2}};
    kinds_float64_array2d got;
    assert(!kinds_outer(library, row, 3, (int16_t *)scale, 2, 3, &got) && row[0] == 14);
    assert(got.shape[0] == 3 && got.shape[1] == 2);
    assert(!memcmp(got.data, (double[]){14, -14, 2, 0, 3, 6}, 6 * sizeof(double)));
    assert(is_value_error(kinds_outer(library, row, -1, NULL, 0, 0, &got)));
    assert(is_value_error(kinds_outer(library, NULL, 3, NULL, 0, 0, &got)));
}

int main(void) {
    library = kinds_open();
    enums();
    unions();
    dicts();
    arrays();
    kinds_close(library);
    puts("done");
}
