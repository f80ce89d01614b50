#include "explain/code/disassembly.h"

#include "base/error.h"
#include "base/suggest.h"
#include "explain/code/ifuncs.h"
#include "explain/code/names.h"
#include "format/manifest.h"

enum { MOST_NAMES_LISTED = 8, CALL_LEVELS_FOLLOWED = 3 };

typedef KW_VEC(kw_function_body *) worklist;

kw_function_body *kw_disassembly_body_at(const kw_disassembly *disassembly, uint64_t address) {
    const kw_routine *routine = kw_binary_routine_at(&disassembly->binary, address);
    return routine ? &disassembly->bodies.items[routine - disassembly->binary.routines.items]
                   : NULL;
}

static void want(const kw_disassembly *disassembly, kw_function_body *body, worklist *pending) {
    if (!body || body->routine)
        return;
    body->routine = &disassembly->binary.routines.items[body - disassembly->bodies.items];
    kw_vec_push(pending, body);
}

/* Compilers name what they outline after its function: "f.cold", "f._omp_fn.0", "f.product". */
static bool belongs_to(const char *symbol, const char *name) {
    kw_span rest = kw_span_of(symbol);
    kw_span_skip(&rest, KW_RENAMED_PREFIX);
    return strcmp(symbol, name) == 0 ||
           (kw_span_skip(&rest, name) && (rest.size == 0 || rest.data[0] == '.'));
}

/* An address is written with "0x". */
static bool is_address(const char *name, uint64_t *address) {
    char *end;
    *address = strtoull(name, &end, 16);
    return kw_is_among(name, "0x* 0X*") && !*end;
}

static kw_error *refuse_name(const kw_disassembly *disassembly, const char *name) {
    if (is_address(name, &(uint64_t){0}))
        return kw_error_create(KW_ERROR_NOT_FOUND, "no function holds the address %s", name);
    kw_suggestion suggestion = {name};
    kw_text names = {0};
    KW_EACH (routine, &disassembly->binary.routines) {
        kw_suggestion_offer(&suggestion, routine->name);
        if (*routine->name && disassembly->binary.routines.count <= MOST_NAMES_LISTED)
            kw_text_printf(&names, "%s%s", names.size ? ", " : "; there is ", routine->name);
    }
    if (suggestion.nearest) {
        names.size = 0;
        kw_text_printf(&names, "; did you mean '%s'?", suggestion.nearest);
    }
    kw_error *error = kw_error_create(KW_ERROR_NOT_FOUND, "no function is named '%s'%s", name,
                                      kw_text_string(&names));
    kw_text_destroy(&names);
    return error;
}

/* In an object that is not linked, each section may have it. */
static bool want_address(const kw_disassembly *disassembly, uint64_t address, worklist *pending) {
    const kw_binary *binary = &disassembly->binary;
    bool found = false;
    KW_EACH (routine, &binary->routines) {
        if (address - kw_binary_shown_address(binary, routine->address) < routine->code.size) {
            want(disassembly, &disassembly->bodies.items[routine - binary->routines.items],
                 pending);
            found = true;
        }
    }
    return found;
}

static bool want_named(const kw_disassembly *disassembly, const char *name, worklist *pending) {
    const kw_binary *binary = &disassembly->binary;
    uint64_t address;
    if (is_address(name, &address))
        return want_address(disassembly, address, pending);
    bool found = false;
    for (int ifuncs = 1; ifuncs >= 0 && !found; ifuncs--) {
        KW_EACH (label, &binary->labels) {
            if (!label->starts_function || (ifuncs && !label->is_ifunc) ||
                !(belongs_to(label->name, name) || kw_demangles_to(binary, label->name, name)))
                continue;
            address = ifuncs ? kw_resolve_ifunc(binary, label->address) : label->address;
            kw_function_body *body = kw_disassembly_body_at(disassembly, address);
            want(disassembly, body, pending);
            found |= body != NULL;
        }
    }
    return found;
}

typedef KW_VEC(kw_reference) variants; /* from a resolver's address */

static uint64_t variant_of(const kw_binary *binary, uint64_t resolver, variants *known) {
    KW_EACH (variant, known)
        if (variant->address == resolver)
            return variant->target;
    uint64_t variant = kw_resolve_ifunc(binary, resolver);
    kw_vec_push(known, (kw_reference){resolver, .target = variant});
    return variant;
}

static void pass_depth_on(const kw_disassembly *disassembly, const kw_function_body *caller) {
    KW_EACH (node, &caller->graph.nodes) {
        uint32_t depth = caller->depth + (node->cycle ? node->cycle->depth : 0);
        KW_EACH (step, node) {
            kw_function_body *callee = step->transfer == KW_CALLS
                                           ? kw_disassembly_body_at(disassembly, step->target)
                                           : NULL;
            if (callee && callee != caller)
                callee->depth = KW_MAX(callee->depth, depth);
        }
    }
}

kw_error *kw_disassembly_read_body(kw_disassembly *disassembly, kw_function_body *body) {
    body->routine = &disassembly->binary.routines.items[body - disassembly->bodies.items];
    KW_TRY(
        kw_listing_read(&disassembly->binary, body->routine, &disassembly->arena, &body->listing));
    kw_cfg_build(&body->listing, &body->graph);
    disassembly->cycle_count += body->graph.cycles.count;
    return NULL;
}

static kw_error *read_pending(kw_disassembly *disassembly, bool resolves, worklist *pending) {
    variants known = {0};
    kw_error *error = NULL;
    while (pending->count && !error) {
        kw_function_body *body = pending->items[--pending->count];
        error = kw_disassembly_read_body(disassembly, body);
        KW_EACH (step, &body->listing) {
            if (step->targets_ifunc && resolves)
                step->target = variant_of(&disassembly->binary, step->target, &known);
            want(disassembly,
                 step->target ? kw_disassembly_body_at(disassembly, step->target) : NULL, pending);
        }
    }
    kw_vec_destroy(&known);
    for (int level = 0; level < CALL_LEVELS_FOLLOWED; level++)
        KW_EACH (body, &disassembly->bodies)
            pass_depth_on(disassembly, body);
    return error;
}

kw_error *kw_disassembly_read(kw_disassembly *disassembly, kw_names wanted, bool *found) {
    if (disassembly->bodies.count == 0 && !found)
        return kw_error_create(KW_ERROR_INPUT, disassembly->binary.linked
                                                   ? "found no function; are its symbols stripped?"
                                                   : "found no instructions");
    worklist pending = {0};
    kw_error *error = NULL;
    for (size_t i = 0; i < wanted.count && !error; i++) {
        bool has_it = want_named(disassembly, wanted.items[i], &pending);
        if (found)
            found[i] |= has_it;
        else if (!has_it)
            error = refuse_name(disassembly, wanted.items[i]);
    }
    KW_EACH (body, &disassembly->bodies)
        want(disassembly, wanted.count ? NULL : body, &pending);
    error = error ? error : read_pending(disassembly, wanted.count, &pending);
    kw_vec_destroy(&pending);
    return error;
}

void kw_disassembly_open(kw_span image, kw_span debug, kw_tools tools, kw_names wanted,
                         kw_disassembly *disassembly) {
    *disassembly = (kw_disassembly){0};
    kw_binary_open(image, debug, tools, wanted, &disassembly->binary);
    while (disassembly->bodies.count < disassembly->binary.routines.count)
        kw_vec_push(&disassembly->bodies, (kw_function_body){0});
}

void kw_disassembly_destroy(kw_disassembly *disassembly) {
    KW_EACH (body, &disassembly->bodies) {
        kw_cfg_destroy(&body->graph);
        kw_vec_destroy(&body->listing);
    }
    kw_vec_destroy(&disassembly->bodies);
    kw_binary_close(&disassembly->binary);
    kw_arena_destroy(&disassembly->arena);
}

kw_code_step *kw_disassembly_step_at(const kw_disassembly *disassembly, uint64_t address) {
    const kw_function_body *body = kw_disassembly_body_at(disassembly, address);
    return body ? kw_listing_find(&body->listing, address) : NULL;
}
