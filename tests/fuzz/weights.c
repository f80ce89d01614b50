/* The input as a file of weights, as a bundle at the end of an object, and as a table of slots. */
#include "fuzz.h"

#include "engine/weights/supply.h"

#include <stdlib.h>

/* What is accepted must come out again as a bundle that is accepted. */
static void read_and_write(kw_span bytes) {
    kw_text bundle = {0}, again = {0};
    kw_error *error = kw_weights_write(&(kw_weights){.saved = bytes}, &bundle);
    if (!error && bundle.size) {
        kw_bundle_seal(&bundle, 0);
        if (kw_weights_write(&(kw_weights){.saved = kw_text_span(&bundle)}, &again))
            abort();
    }
    kw_error_destroy(error);
    kw_text_destroy(&bundle);
    kw_text_destroy(&again);
}

static void match(kw_span bytes) {
    kw_arena arena = {0};
    kw_stored_tensors tensors = {0};
    kw_error_destroy(kw_safetensors_parse(bytes, bytes.size, "input", &arena, &tensors));
    kw_slot slot = {"a", "tensor<2xf32>", "F32", .shape = {(int64_t[]){2}, 1}, .size = 8};
    KW_EACH (tensor, &tensors)
        kw_error_destroy(kw_slot_check(&slot, tensor, "input"));
    kw_error_destroy(kw_slot_missing(&slot, 0, &tensors, "input"));
    kw_error_destroy(kw_slot_table_decode(bytes, &arena, &(kw_slot_table){0}));
    kw_vec_destroy(&tensors);
    kw_arena_destroy(&arena);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    read_and_write((kw_span){data, size});
    match((kw_span){data, size});
    return 0;
}
