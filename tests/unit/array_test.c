#include "unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "runtime/helpers/half.h"

#include <kernwright/value.h>

#include <math.h>
#include <stdio.h>

static unsigned below(unsigned *seed, unsigned limit) {
    return rand_r(seed) % limit;
}

/* A view with its axes permuted, stepped and reversed at random, over memory of its own. */
static kw_array scattered(kw_element element, int32_t rank, const int64_t *shape, unsigned *seed) {
    kw_array array = kw_array_view(element, rank, shape, NULL);
    int64_t span = 1, start = 0;
    for (int32_t i = 0, first = rank ? (int32_t)below(seed, rank) : 0; i < rank; i++) {
        int32_t axis = rank - 1 - (first + i) % rank;
        int64_t stride = span * (1 + (below(seed, 4) == 0));
        span = stride * KW_MAX(shape[axis], 1);
        array.strides[axis] = below(seed, 4) ? stride : -stride;
        start += array.strides[axis] < 0 ? span - stride : 0;
    }
    size_t size = kw_element_size(element);
    array.memory = kw_alloc(span, size);
    array.data = (char *)array.memory + start * size;
    for (size_t i = 0; i < span * size; i++)
        ((char *)array.memory)[i] = (char)below(seed, 256);
    return array;
}

static const char *element_at(const kw_array *array, int64_t index) {
    int64_t offset = 0;
    for (int32_t i = array->rank; i-- > 0; index /= array->shape[i])
        offset += index % array->shape[i] * array->strides[i];
    return (const char *)array->data + offset * (int64_t)kw_element_size(array->element);
}

TEST(copies_between_any_layouts) {
    static const int64_t sizes[] = {0, 1, 1, 2, 3, 3, 5, 37};
    unsigned seed = 1;
    for (int round = 0; round < 400; round++) {
        kw_element element = below(&seed, KW_ELEMENT_COUNT);
        int32_t rank = (int32_t)below(&seed, 5);
        int64_t shape[4];
        for (int32_t i = 0; i < rank; i++)
            shape[i] = sizes[below(&seed, KW_COUNT(sizes) - (i > 1))];
        kw_array from = scattered(element, rank, shape, &seed);
        kw_array to = scattered(element, rank, shape, &seed);
        kw_array_copy(&from, &to);
        for (int64_t i = 0; i < kw_array_count(&from); i++)
            assert_memory_equal(element_at(&from, i), element_at(&to, i), kw_element_size(element));
        kw_array_destroy(&from);
        kw_array_destroy(&to);
    }
}

TEST(refuses_impossible_shapes) {
    kw_array array;
    assert_error(kw_array_create(KW_F32, 2, (int64_t[]){1LL << 40, 1LL << 40}, &array),
                 KW_ERROR_LIMIT, "1099511627776x1099511627776 float32");
    assert_error(kw_array_create(KW_F32, 1, (int64_t[]){-1}, &array), KW_ERROR_LIMIT, "-1");
    assert_error(kw_array_create(KW_F32, 33, NULL, &array), KW_ERROR_ARGUMENT, "32 dimensions");
}

/* Every value survives widening, and those between two neighbours go to the nearer or the even. */
static void check_half(float (*widen)(uint16_t), uint16_t (*narrow)(double), uint16_t infinity) {
    for (uint16_t bits = 0; bits < infinity; bits++) {
        double low = widen(bits), high = widen(bits + 1);
        double middle = isinf(high) ? low + (low - widen(bits - 1)) / 2 : (low + high) / 2;
        assert_true(low < high);
        assert_int_equal(narrow(low), bits);
        assert_int_equal(narrow(-low), bits | 0x8000);
        assert_int_equal(narrow(nextafter(middle, 0)), bits);
        assert_int_equal(narrow(middle), bits + bits % 2);
        assert_int_equal(narrow(nextafter(middle, INFINITY)), bits + 1);
    }
    assert_int_equal(narrow(INFINITY), infinity);
    assert_true(isnan(widen(narrow(NAN))));
}

TEST(rounds_halves_to_nearest_even) {
    assert_true(kw_rt_f16_to_float(1) == 0x1p-24F && kw_rt_f16_to_float(0x7bff) == 65504);
    check_half(kw_rt_f16_to_float, kw_rt_f16_from_double, 0x7c00);
    check_half(kw_rt_bf16_to_float, kw_rt_bf16_from_double, 0x7f80);
}

TEST(parses_numbers_that_fit) {
    static const struct {
        kw_element element;
        bool signless;
        const char *text, *shown; /* NULL if it is refused */
    } cases[] = {
        {KW_I8, false, "-128", "-128"},
        {KW_I8, false, "128", NULL},
        {KW_I8, true, "255", "-1"},
        {KW_I8, true, "256", NULL},
        {KW_U8, false, "-1", NULL},
        {KW_I32, true, "010", "10"},
        {KW_I32, true, "0x10", "16"},
        {KW_I32, true, "1.5", NULL},
        {KW_I64, false, "-9223372036854775808", "-9223372036854775808"},
        {KW_U64, false, "18446744073709551615", "18446744073709551615"},
        {KW_U64, false, "18446744073709551616", NULL},
        {KW_BOOL, false, "True", "true"},
        {KW_BOOL, false, "2", NULL},
        {KW_F16, false, "0.1", "9.997559e-02"},
        {KW_F16, false, "70000", NULL},
        {KW_F32, false, "1e39", NULL},
        {KW_F32, false, "-inf", "-inf"},
        {KW_F64, false, "1,5", NULL},
        {KW_C64, false, "0.1-2j", "0.1-2j"},
        {KW_C128, false, "3j", "0+3j"},
    };
    for (size_t i = 0; i < KW_COUNT(cases); i++) {
        const kw_type type = {KW_TYPE_SCALAR, cases[i].element, .signless = cases[i].signless};
        kw_value value;
        kw_error *error = kw_value_parse(cases[i].text, &type, 0, &value);
        if (!cases[i].shown) {
            assert_error(error, KW_ERROR_ARGUMENT, cases[i].text);
            continue;
        }
        assert_ok(error);
        char *shown = kw_value_format(&value, 0);
        assert_string_equal(shown, cases[i].shown);
        free(shown);
    }
}

TEST(shortens_large_arrays) {
    int32_t data[16];
    for (int i = 0; i < 16; i++)
        data[i] = i;
    kw_value value = {KW_VALUE_ARRAY, .array = kw_array_view(KW_I32, 2, (int64_t[]){2, 8}, data)};
    char *whole = kw_value_format(&value, 16), *corners = kw_value_format(&value, 15);
    assert_string_equal(whole, "[[0, 1, 2, 3, 4, 5, 6, 7],\n [8, 9, 10, 11, 12, 13, 14, 15]]");
    assert_string_equal(corners,
                        "[[0, 1, 2, ..., 5, 6, 7],\n [8, 9, 10, ..., 13, 14, 15]] (2x8 int32)");
    free(whole);
    free(corners);
}

static kw_error *parse_npy(const char *header, size_t data_size, size_t cut, kw_array *array) {
    kw_text file = {0};
    kw_text_printf(&file, "\x93NUMPY\1%c%c%c%s", 0, (char)strlen(header), 0, header);
    kw_text_repeat(&file, 1, data_size);
    kw_error *error = kw_npy_parse((kw_span){file.data, file.size - cut}, "a.npy", array);
    kw_text_destroy(&file);
    return error;
}

TEST(reads_headers_as_other_writers_spell_them) {
    kw_array array;
    assert_ok(
        parse_npy("{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\"i2\"}", 12, 0, &array));
    assert_true(array.element == KW_I16 && array.shape[1] == 3 && array.strides[1] == 2);
    kw_array_destroy(&array);
}

TEST(refuses_every_truncation) {
    const char *header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n";
    kw_array array;
    size_t size = 10 + strlen(header) + 8;
    for (size_t cut = 1; cut < size; cut++)
        assert_error(parse_npy(header, 8, cut, &array), KW_ERROR_INPUT, "a.npy is truncated");
    assert_error(parse_npy(header, 8, size, &array), KW_ERROR_INPUT, "a.npy is empty");
    assert_error(
        parse_npy("{'descr':'<f8','fortran_order':False,'shape':(999999999999999,)}", 8, 0, &array),
        KW_ERROR_INPUT, "truncated");
    assert_error(parse_npy("{'descr': '<f4', 'shape': ()}", 4, 0, &array), KW_ERROR_INPUT,
                 "header");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_between_any_layouts),
        cmocka_unit_test(refuses_impossible_shapes),
        cmocka_unit_test(rounds_halves_to_nearest_even),
        cmocka_unit_test(parses_numbers_that_fit),
        cmocka_unit_test(shortens_large_arrays),
        cmocka_unit_test(reads_headers_as_other_writers_spell_them),
        cmocka_unit_test(refuses_every_truncation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
