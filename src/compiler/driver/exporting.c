#include "compiler/driver/exporting.h"

#include "compiler/answer.h"
#include "compiler/driver/compile.h"
#include "compiler/llvm/export/export.h"
#include "format/export.h"

bool kw_job_exports(const kw_job *job) {
    return job->emit && kw_is_among(job->emit, KW_EXPORT_LIBRARY "* " KW_EXPORT_OBJECT "*");
}

static kw_error *compile(void *job, kw_text *output) {
    return kw_compile_job(job, output);
}

/* A compile leaves its options and its memory behind, so each of several has a process. They take
 * turns, since one already uses every core, and holds all the weights. */
static kw_error *compile_apart(kw_job *job, const char *cpu, kw_text *reply, kw_span *output) {
    int answer;
    kw_set_activity(kw_format("compiling for %s", cpu));
    KW_TRY(kw_start_child_job(compile, job, &answer));
    return kw_finish_child_job(answer, reply, output);
}

kw_error *kw_export_job(const kw_job *job, kw_text *output) {
    kw_targets targets = {0};
    char *runtime;
    KW_TRY(kw_export_targets(job->options.target, &targets));
    KW_TRY(kw_find_export_runtime(targets.items[0], &runtime));

    kw_export_parts parts = {0};
    KW_EACH (target, &targets) {
        const kw_target_info *info = kw_target_describe(*target);
        kw_job variant = *job;
        variant.emit = KW_VARIANT_STAGE;
        variant.options.target = info->text;
        kw_text reply = {0};
        kw_span made;
        if (targets.count > 1) {
            KW_TRY(compile_apart(&variant, info->cpu, &reply, &made));
        } else {
            KW_TRY(kw_compile_job(&variant, &reply));
            made = kw_text_span(&reply);
        }
        KW_TRY(kw_add_variant(&parts, *target, made));
        kw_text_destroy(&reply);
    }
    return kw_link_export(job, &parts, runtime, output);
}
