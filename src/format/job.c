#include "format/job.h"

#include "base/vec.h"
#include "format/options.h"

static void describe_option(kw_wire *wire, kw_option_kind kind, void *field) {
    switch (kind) {
    case KW_OPTION_SWITCH:
    case KW_OPTION_OPT_OUT:
        kw_wire_flag(wire, field);
        break;
    case KW_OPTION_LEVEL:
        kw_wire_enum(wire, field, KW_LEVEL_COUNT);
        break;
    case KW_OPTION_TEXT:
        kw_wire_optional_string(wire, field);
        break;
    case KW_OPTION_LIST:
    case KW_OPTION_FUNCTIONS:
    case KW_OPTION_PATHS:
        kw_wire_names(wire, field);
        break;
    case KW_OPTION_THREADS:
        kw_wire_number(wire, (unsigned *)field);
        break;
    case KW_OPTION_SECONDS:
        kw_wire_number(wire, (double *)field);
        break;
    case KW_OPTION_SYMBOLS:
    case KW_OPTION_WEIGHTS:
        abort(); /* addresses mean nothing to another process */
    }
}

static void describe_options(kw_wire *wire, kw_compile_options *options) {
    KW_EACH (option, &kw_options) {
        void *field = kw_option_in_compile(option, options);
        if (field)
            describe_option(wire, option->kind, field);
    }
}

static void describe_job(kw_wire *wire, kw_job *job) {
    kw_wire_optional_string(wire, &job->source.name);
    kw_wire_number(wire, &job->source.bytes.size);
    kw_wire_optional_string(wire, &job->folder);
    describe_options(wire, &job->options);
    kw_wire_optional_string(wire, &job->emit);
    kw_wire_span(wire, &job->request);
    kw_wire_span(wire, &job->weights);
}

void kw_job_encode(const kw_job *job, kw_text *out) {
    kw_job copy = *job;
    /* A target may carry a level of its own; with none, the default shares -O3's cache entry. */
    if (copy.options.level == KW_LEVEL_DEFAULT && !copy.options.target)
        copy.options.level = KW_O3;
    describe_job(&(kw_wire){.out = out}, &copy);
}

bool kw_job_decode(kw_span bytes, kw_arena *arena, kw_job *job) {
    kw_wire wire = {.in = bytes, .arena = arena};
    *job = (kw_job){0};
    describe_job(&wire, job);
    job->source.bytes.data = wire.in.data;
    return !wire.damaged && job->source.bytes.size == wire.in.size;
}

/* A kind of 0 means success. */
static void describe_reply(kw_wire *wire, kw_error *error, uint64_t *output_size) {
    kw_wire_number(wire, output_size);
    kw_wire_enum(wire, &error->kind, KW_ERROR_STOPPED + 1);
    if (error->kind) {
        kw_wire_location(wire, &error->location);
        kw_wire_string(wire, &error->message);
    }
}

void kw_reply_encode(const kw_error *error, uint64_t output_size, kw_text *out) {
    kw_error copy = error ? *error : (kw_error){0};
    describe_reply(&(kw_wire){.out = out}, &copy, &output_size);
}

kw_error *kw_reply_decode(kw_span bytes, kw_span *output) {
    kw_wire wire = {.in = bytes};
    kw_error error = {0};
    uint64_t output_size;
    describe_reply(&wire, &error, &output_size);
    if (wire.damaged || wire.in.size != output_size)
        return kw_error_create(KW_ERROR_INTERNAL, "the compiler was killed before it finished");
    if (error.kind)
        return kw_error_create_at(error.kind, error.location, "%s", error.message);
    *output = wire.in;
    return NULL;
}
