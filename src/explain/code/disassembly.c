#include "explain/code/disassembly.h"

#include "base/error.h"
#include "base/suggest.h"
#include "format/manifest.h"

enum { MOST_NAMES_LISTED = 8, CALL_LEVELS_FOLLOWED = 3 };

typedef KW_VEC(kw_function_body *) worklist;

static kw_function_body *body_at(const kw_disassembly *disassembly, uint64_t address) {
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

/* "ns::dot" names "ns::dot(float const*, int)" and "float ns::dot<float>(...)". */
static bool demangles_to(const kw_disassembly *disassembly, const char *symbol, const char *name) {
    if (!kw_span_starts_with(kw_span_of(symbol), "_Z"))
        return false;
    kw_arena arena = {0};
    const char *plain = disassembly->binary.tools.llvm->demangle(symbol, &arena);
    const char *found = strstr(plain, name);
    bool matches = found && found <= plain + strcspn(plain, "(") &&
                   (found == plain || strchr(" :", found[-1])) && strchr("(<", found[strlen(name)]);
    kw_arena_destroy(&arena);
    return matches;
}

static kw_error *refuse_name(const kw_disassembly *disassembly, const char *name) {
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

static bool want_named(const kw_disassembly *disassembly, const char *name, worklist *pending) {
    bool found = false;
    KW_EACH (label, &disassembly->binary.labels) {
        kw_function_body *body =
            label->starts_function ? body_at(disassembly, label->address) : NULL;
        if (body &&
            (belongs_to(label->name, name) || demangles_to(disassembly, label->name, name))) {
            want(disassembly, body, pending);
            found = true;
        }
    }
    return found;
}

static void pass_depth_on(const kw_disassembly *disassembly, const kw_function_body *caller) {
    KW_EACH (node, &caller->graph.nodes) {
        uint32_t depth = caller->depth + (node->cycle ? node->cycle->depth : 0);
        KW_EACH (step, node) {
            kw_function_body *callee =
                step->transfer == KW_CALLS ? body_at(disassembly, step->target) : NULL;
            if (callee && callee != caller)
                callee->depth = KW_MAX(callee->depth, depth);
        }
    }
}

static kw_error *read_bodies(kw_disassembly *disassembly, kw_names wanted, worklist *pending) {
    KW_EACH (name, &wanted)
        if (!want_named(disassembly, *name, pending))
            return refuse_name(disassembly, *name);
    KW_EACH (body, &disassembly->bodies)
        want(disassembly, wanted.count ? NULL : body, pending);

    while (pending->count) {
        kw_function_body *body = pending->items[--pending->count];
        KW_TRY(kw_listing_read(&disassembly->binary, body->routine, &disassembly->arena,
                               &body->listing));
        kw_cfg_build(&body->listing, &body->graph);
        disassembly->cycle_count += body->graph.cycles.count;
        KW_EACH (step, &body->listing)
            want(disassembly, step->target ? body_at(disassembly, step->target) : NULL, pending);
    }
    for (int level = 0; level < CALL_LEVELS_FOLLOWED; level++)
        KW_EACH (body, &disassembly->bodies)
            pass_depth_on(disassembly, body);
    return NULL;
}

kw_error *kw_disassembly_read(kw_span image, kw_tools tools, kw_names wanted,
                              kw_disassembly *disassembly) {
    *disassembly = (kw_disassembly){0};
    kw_binary_open(image, tools, wanted, &disassembly->binary);
    while (disassembly->bodies.count < disassembly->binary.routines.count)
        kw_vec_push(&disassembly->bodies, (kw_function_body){0});
    if (disassembly->bodies.count == 0)
        return kw_error_create(KW_ERROR_INPUT, disassembly->binary.linked
                                                   ? "found no function; are its symbols stripped?"
                                                   : "found no instructions");
    worklist pending = {0};
    kw_error *error = read_bodies(disassembly, wanted, &pending);
    kw_vec_destroy(&pending);
    return error;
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
    const kw_function_body *body = body_at(disassembly, address);
    return body ? kw_listing_find(&body->listing, address) : NULL;
}
