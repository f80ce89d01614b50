/* The input as a file of `perf record`. */
#include "fuzz.h"

#include "explain/record/recording.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    kw_recording *recording;
    kw_error_destroy(kw_recording_parse((kw_source){"input", {data, size}}, &recording));
    if (!recording)
        return 0;
    KW_EACH (sample, &recording->samples)
        if (sample->place.file >= recording->files.count ||
            !(sample->share > 0 && sample->share <= 1))
            abort();
    kw_recording_destroy(recording);
    return 0;
}
