#include "engine/key.h"

#include "base/error.h"
#include "engine/client.h"

#include <sys/auxv.h>

#if defined(__x86_64__)
#include <sys/platform/x86.h>

/* cpuid traps in a virtual machine, but glibc has already asked, and keeps the answers. */
static void describe_cpu(kw_text *out) {
    for (unsigned leaf = CPUID_INDEX_1; leaf <= CPUID_INDEX_14_ECX_0; leaf++) {
        struct cpuid_feature answer = *__x86_get_cpuid_feature_leaf(leaf);
        if (leaf == CPUID_INDEX_1)
            answer.cpuid_array[cpuid_register_index_ebx] = 0; /* the number of this core */
        kw_text_append(out, &answer, sizeof answer);
    }
    uint32_t enabled_state = 0, high;
    if (CPU_FEATURE_PRESENT(OSXSAVE))
        __asm__("xgetbv" : "=a"(enabled_state), "=d"(high) : "c"(0));
    kw_text_append(out, &enabled_state, sizeof enabled_state);
}
#else
static void describe_cpu(kw_text *out) {
    uint64_t words[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2), 0};
    if (words[0] & HWCAP_CPUID)
        __asm__("mrs %0, midr_el1" : "=r"(words[2]));
    kw_text_append(out, words, sizeof words);
}
#endif

kw_error *kw_key_of_job(const kw_job *job, const kw_watched_file *source, kw_key *key) {
    kw_text context = {0};
    kw_error *error = kw_compiler_identity(&context);
    describe_cpu(&context);
    kw_job_encode(job, &context);
    *key = kw_key_of_bytes(kw_text_span(&context), (kw_key){0});
    if (!source)
        *key = kw_key_of_bytes(job->source.bytes, *key);
    else if (!error && !kw_key_of_file(source->fd, source->size, *key, key))
        error = kw_error_from_errno("cannot read %s", job->source.name);
    kw_text_destroy(&context);
    return error;
}
