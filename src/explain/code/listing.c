#include "explain/code/listing.h"

#include "base/error.h"
#include "explain/code/isa.h"
#include "explain/code/switches.h"

enum { LARGEST_ROUTINE = 16 << 20 };

static const char traps[] = "ud2 ud1 int3 hlt brk udf unimp ebreak";

/* Whatever follows a call of one of these is another path's code, and may well jump back. */
static const char dead_ends[] =
    "abort exit _exit __assert_fail __stack_chk_fail __cxa_throw "
    "__cxa_rethrow _Unwind_Resume longjmp _ZSt17__throw_* _ZSt19__throw_* _ZSt20__throw_* "
    "_ZSt24__throw_* _ZSt28__throw_* _ZN4core9panicking*";

typedef struct lister {
    const kw_binary *binary;
    const kw_routine *routine;
    kw_arena *arena;
    kw_listing *listing;
} lister;

static kw_transfer transfer_of(const kw_mc_decoded *decoded, const char *mnemonic) {
    if (decoded->is_return || kw_is_among(mnemonic, traps))
        return KW_STOPS;
    if (decoded->is_conditional)
        return KW_BRANCHES;
    if (decoded->is_branch)
        return decoded->has_target ? KW_JUMPS : KW_SWITCHES;
    return decoded->is_call ? KW_CALLS : KW_GOES_ON;
}

/* Until an object is linked, its relocations know better than its instructions. */
static void resolve(const lister *l, kw_code_step *step) {
    uint64_t start = step->address, end = start + step->bytes.size;
    const kw_code_step *previous =
        l->listing->count ? &l->listing->items[l->listing->count - 1] : NULL;
    if (previous && strcmp(previous->mnemonic, "auipc") == 0)
        start = previous->address;
    const kw_reference *reference = kw_binary_reference_in(l->binary, start, end);
    if (reference && !l->binary->linked) {
        /* Only on x86 is the field inside the instruction, and there it counts from the end. */
        bool inside = reference->address > step->address;
        step->target = reference->target && inside ? reference->target + (end - reference->address)
                                                   : reference->target;
        if (step->transfer == KW_SWITCHES)
            step->transfer = KW_JUMPS;
    }
    const kw_label *label = kw_binary_label_at(l->binary, step->target);
    step->target_name = label && *label->name ? label->name : NULL;
    if (label && label->leads_to) {
        step->target = label->leads_to;
        step->targets_ifunc = label->is_ifunc;
    }
    if (!step->target_name && reference && *reference->name &&
        (!step->target || *reference->name != '.'))
        step->target_name = reference->name;
    if (step->transfer == KW_CALLS && step->target_name &&
        kw_is_among(step->target_name, dead_ends))
        step->transfer = KW_STOPS;
}

static void add_step(void *context, const kw_mc_decoded *decoded) {
    const lister *l = context;
    const char *text = kw_arena_string(l->arena, decoded->text);
    const char *mnemonic = kw_arena_string(l->arena, (kw_span){text, strcspn(text, " \t")});
    kw_code_step step = {
        .address = decoded->address,
        .bytes = {l->routine->code.data + (decoded->address - l->routine->address), decoded->size},
        .text = text,
        .mnemonic = mnemonic,
        .transfer = transfer_of(decoded, mnemonic),
        .target = decoded->has_target ? decoded->target : 0,
    };
    if (step.transfer != KW_GOES_ON && step.transfer != KW_STOPS)
        resolve(l, &step);
    kw_vec_push(l->listing, step);
}

kw_error *kw_listing_read(const kw_binary *binary, const kw_routine *routine, kw_arena *arena,
                          kw_listing *listing) {
    if (routine->code.size > LARGEST_ROUTINE)
        return kw_error_create(KW_ERROR_LIMIT, "a function has %zu MiB of code; the limit is %d",
                               routine->code.size >> 20, LARGEST_ROUTINE >> 20);
    KW_TRY(binary->tools.llvm->disassemble(binary->tools.cpu, routine->code, routine->address,
                                           add_step, &(lister){binary, routine, arena, listing}));
    kw_read_switches(binary, arena, listing);
    return NULL;
}

static int holds(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const kw_code_step *step = item;
    return address < step->address ? -1 : address - step->address >= step->bytes.size;
}

kw_code_step *kw_listing_find(const kw_listing *listing, uint64_t address) {
    return listing->count
               ? bsearch(&address, listing->items, listing->count, sizeof(kw_code_step), holds)
               : NULL;
}

bool kw_step_is_padding(const kw_code_step *step) {
    return strstr(step->text, "nop") || strcmp(step->mnemonic, "data16") == 0;
}
