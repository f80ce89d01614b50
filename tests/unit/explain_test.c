/* Explanations through the C API, and of code and objects that are damaged at random. */
#include "unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "explain/analysis.h"

#include <kernwright/explain.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define MAY_LEAK(call) (__lsan_disable(), (call), __lsan_enable())
#else
#define MAY_LEAK(call) (call)
#endif

static const char kernel[] = "func.func @total(%a: memref<4096xf32>) -> f32 {\n"
                             "  %zero = arith.constant 0.0 : f32\n"
                             "  %r = affine.for %i = 0 to 4096 iter_args(%s = %zero) -> f32 {\n"
                             "    %x = affine.load %a[%i] : memref<4096xf32>\n"
                             "    %t = arith.addf %s, %x : f32\n"
                             "    affine.yield %t : f32\n"
                             "  }\n"
                             "  return %r : f32\n"
                             "}\n";

static void render(const kw_explanation *explanation, const char *expected) {
    char *forms[] = {kw_explanation_text(explanation, &(kw_text_style){true, 1, 3, true}),
                     kw_explanation_json(explanation), kw_explanation_html(explanation)};
    for (size_t i = 0; i < KW_COUNT(forms); i++) {
        assert_non_null(strstr(forms[i], expected));
        free(forms[i]);
    }
}

TEST(an_explanation_outlives_its_source) {
    char *name = kw_strdup("total.mlir"), *text = kw_strdup(kernel);
    const char *const cpus[] = {"skylake", "neoverse-n1"};
    kw_explain_options options = {.targets = {cpus, KW_COUNT(cpus)}, .no_run = true};
    kw_explanation *explanation;
    assert_ok(kw_explain((kw_source){name, kw_span_of(text)}, &options, &explanation));
    free(name);
    free(text);

    assert_int_equal(explanation->report_count, 2);
    for (size_t i = 0; i < explanation->report_count; i++) {
        const kw_loop *loop = &explanation->reports[i].loops[0];
        assert_string_equal(loop->location.file, "total.mlir");
        assert_int_equal(loop->location.line, 3);
        assert_int_equal(loop->prediction->bottleneck, KW_LIMIT_CHAIN);
        assert_int_equal(loop->bytes_loaded, 4 * loop->flops);
    }
    render(explanation, "total.mlir");
    kw_explanation_destroy(explanation);
}

TEST(a_run_takes_the_callers_arguments) {
    static float elements[4096];
    kw_value array = {KW_VALUE_ARRAY,
                      .array = kw_array_view(KW_F32, 1, (int64_t[]){4096}, elements)};
    kw_explain_options options = {.arguments = &array, .argument_count = 1, .seconds = 0.05};
    kw_source source = {"total.mlir", kw_span_of(kernel)};
    kw_explanation *explanation;
    assert_ok(kw_explain(source, &options, &explanation));
    assert_string_equal(explanation->reports->entry, "total");
#ifdef __x86_64__
    const kw_loop *loop = explanation->reports->loops;
    assert_int_equal(loop->iterations * loop->flops, 4096);
#endif
    kw_explanation_destroy(explanation);

    array.array.shape[0] = 5;
    assert_error(kw_explain(source, &options, &explanation), KW_ERROR_ARGUMENT, "argument 1");
    assert_null(explanation);
}

/* A loop of 64 bytes and 2 cycles that has been seen to take 20, in a kernel of 1 GiB. */
static kw_loop judge(kw_loop loop, kw_arena *arena) {
    static const kw_prediction prediction = {.cycles = 2, .bottleneck = KW_LIMIT_CHAIN};
    kw_report report = {.array_bytes = 1 << 30,
                        .roofs = {{"L1", 32 << 10, 64}, {"main memory", 0, 4}},
                        .roof_count = 2};
    loop.prediction = &prediction;
    loop.cycles_in_kernel = 20;
    kw_finding finding = {loop, .bytes = 64};
    kw_judge(&report, &finding, arena);
    return finding.loop;
}

TEST(what_surrounds_a_slow_loop_is_told_apart) {
    static const struct {
        kw_loop loop;
        kw_bound bound;
        const char *words;
    } cases[] = {
        {{.trips = 2}, KW_BOUND_OVERHEAD, "it ends after 2 iterations"},
        {{.trips = 1000, .kind = KW_LOOP_OUTER}, KW_BOUND_OVERHEAD, "the loops inside it"},
        {{.trips = 1000, .branches = true}, KW_BOUND_BRANCHES, "guesses wrong"},
        {{.trips = 1000}, KW_BOUND_MEMORY, "1 GiB of arrays overflow L1"},
        {{.trips = 1000, .branches = true, .stride = 4096}, KW_BOUND_MEMORY, "steps 4 KiB"},
    };
    kw_arena arena = {0};
    for (size_t i = 0; i < KW_COUNT(cases); i++) {
        kw_loop judged = judge(cases[i].loop, &arena);
        assert_int_equal(judged.bound, cases[i].bound);
        assert_non_null(strstr(judged.bottleneck, cases[i].words));
        assert_true(judged.speedup == 10);
    }
    kw_arena_destroy(&arena);
}

/* Tells whether there was an explanation. */
static bool explain_or_refuse(kw_source source) {
    kw_explanation *explanation;
    kw_error *error = kw_explain(source, &(kw_explain_options){.no_run = true}, &explanation);
    assert_true(!error != !explanation);
    bool explained = explanation != NULL;
    if (explained)
        render(explanation, source.name);
    kw_explanation_destroy(explanation);
    kw_error_destroy(error);
    return explained;
}

static unsigned rounds(void) {
    const char *asked = getenv("KW_ROUNDS");
    return asked ? strtoul(asked, NULL, 10) : 20;
}

TEST(any_control_flow_has_an_answer) {
    static const char *const forms[] = {"jne l%d", "jne l%d", "jmp l%d",    "call l%d",
                                        "ret",     "nop",     "jmp *%%rax", "addq $%d, %%rax"};
    unsigned seed = 1;
    for (unsigned round = 0; round < rounds(); round++) {
        kw_text text = {0};
        int count = 1 + rand_r(&seed) % 40;
        kw_text_put(&text, "incq %rax\n");
        for (int line = 0; line < count; line++) {
            kw_text_printf(&text, "l%d: ", line);
            const char *form = forms[rand_r(&seed) % KW_COUNT(forms)];
            kw_text_printf(&text, form, rand_r(&seed) % count);
            kw_text_put(&text, "\n");
        }
        assert_true(explain_or_refuse((kw_source){"tangle.s", kw_text_span(&text)}));
        kw_text_destroy(&text);
    }
}

TEST(damaged_objects_are_explained_or_refused) {
    static const char *const targets[] = {"-mtriple=x86_64-linux-gnu", "-mtriple=aarch64-linux-gnu",
                                          "-mtriple=riscv64-linux-gnu -mcpu=sifive-p670"};
    unsigned seed = 1;
    for (size_t i = 0; i < 2 * KW_COUNT(targets); i++) {
        char *object;
        size_t size;
        assert_ok(kw_compile((kw_source){"total.mlir", kw_span_of(kernel)},
                             &(kw_module_options){.compile.target = targets[i / 2]},
                             i % 2 ? "shared" : "object", &object, &size));
        assert_true(explain_or_refuse((kw_source){"a.o", {object, size}}));
        for (unsigned round = 0; round < rounds(); round++) {
            char *copy = memcpy(kw_alloc(size, 1), object, size);
            for (int flips = 1 + rand_r(&seed) % 24; flips; flips--) {
                size_t at = rand_r(&seed) % size;
                copy[at] = (char)rand_r(&seed);
            }
            /* What LLVM holds at a fatal error is lost. */
            MAY_LEAK(explain_or_refuse((kw_source){"a.o", {copy, size}}));
            free(copy);
        }
        free(object);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_explanation_outlives_its_source),
        cmocka_unit_test(a_run_takes_the_callers_arguments),
        cmocka_unit_test(what_surrounds_a_slow_loop_is_told_apart),
        cmocka_unit_test(any_control_flow_has_an_answer),
        cmocka_unit_test(damaged_objects_are_explained_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
