/* The input as a table of `kernwright calibrate`. With any that is accepted, the model must answer.
 */
#include "fuzz.h"

#include "base/file.h"
#include "base/memory.h"
#include "hardware/tables/calibration.h"

#include <kernwright/calibrate.h>

#include <stdlib.h>

/* blsr, imul from memory, vdivps, vpternlogd, and a store. */
static const char code[] = "\xc4\xe2\xf8\xf3\xc8\x48\x0f\xaf\x07\xc5\xfc\x5e\xc1"
                           "\x62\xf3\x75\x48\x25\xc2\x01\xc5\xfc\x11\x07";

static void predict(const kw_predictor *predictor) {
    kw_reader *reader;
    kw_block *block;
    kw_prediction *prediction;
    if (kw_reader_create(kw_predictor_model(predictor), NULL, &reader) ||
        kw_reader_decode(reader, kw_span_of(code), &block) ||
        kw_predict(predictor, block, NULL, &prediction) || !(prediction->cycles > 0))
        abort();
    kw_prediction_destroy(prediction);
    kw_block_destroy(block);
    kw_reader_destroy(reader);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    static kw_target *target;
    kw_calibration table;
    kw_error *error = kw_calibration_parse((kw_source){"input", {data, size}}, &table);
    kw_calibration_destroy(&table);
    kw_error_destroy(error);
    if (error)
        return 0;
    if ((!target && kw_target_create("x86_64 -mcpu=znver5", &target)) ||
        kw_file_write("table.txt", 0666, (kw_span){data, size}))
        abort();
    kw_predictor *predictor;
    kw_error_destroy(kw_predictor_create_calibrated(target, "table.txt", &predictor));
    if (predictor)
        predict(predictor);
    kw_predictor_destroy(predictor);
    return 0;
}
