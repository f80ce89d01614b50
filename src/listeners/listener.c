/* Who listens, and what is loaded. */
#include "listeners/listener.h"

#include "base/error.h"
#include "loader/lock.h"

#include <ctype.h>

/* A listener that the build left out is named, but has no address. */
static const struct builtin {
    const char *name;
    const kw_builtin_listener *built;
} builtins[] = {
    {"gdb",
#ifdef KW_LISTENER_GDB
     &kw_gdb_listener
#endif
    },
    {"jitdump",
#ifdef KW_LISTENER_JITDUMP
     &kw_jitdump_listener
#endif
    },
    {"perfmap",
#ifdef KW_LISTENER_PERFMAP
     &kw_perfmap_listener
#endif
    },
    {"vtune",
#ifdef KW_LISTENER_VTUNE
     &kw_vtune_listener
#endif
    },
    {"oprofile",
#ifdef KW_LISTENER_OPROFILE
     &kw_oprofile_listener
#endif
    },
};

static KW_VEC(const kw_listener *) listeners;
static kw_loaded_code *oldest, *newest;

static const kw_lines *lines_of(const kw_code *code) {
    return &((const kw_loaded_code *)code)->lines;
}

kw_code_function kw_code_function_at(const kw_code *code, size_t function) {
    kw_code_function found = kw_lines_function_at(lines_of(code), function);
    /* Listeners read a function's bytes, so one that a damaged table puts elsewhere has none. */
    if (!kw_image_at(((const kw_loaded_code *)code)->image, found.address, found.size, 1))
        found.size = found.line_count = 0;
    found.address += found.name ? code->base : 0;
    return found;
}

kw_code_line kw_code_line_at(const kw_code *code, size_t function, size_t line) {
    kw_code_line found = kw_lines_line_at(lines_of(code), function, line);
    found.address += found.origin.function ? code->base : 0;
    return found;
}

size_t kw_code_locate(const kw_code *code, uintptr_t address, kw_origin *origins, size_t capacity) {
    return kw_lines_locate(lines_of(code), address - code->base, origins, capacity);
}

size_t kw_code_locate_nearby(const kw_code *code, uintptr_t address, kw_origin *origins,
                             size_t capacity) {
    size_t count = 0;
    for (size_t found; (found = kw_code_locate(code, address, origins, capacity)); address--) {
        count = found;
        if (origins->location.line)
            break;
    }
    return count;
}

/* What the compiler made of a function's own code, such as "matmul.tiles", is not another's. */
static const char *owner_of(kw_code_line line, const char *function) {
    kw_span name = kw_span_of(line.origin.function);
    bool own = kw_span_skip(&name, function) && (name.size == 0 || *name.data == '.');
    return own ? function : line.origin.function;
}

bool kw_code_next_piece(const kw_code *code, size_t function, kw_code_piece *piece) {
    kw_code_function whole = kw_code_function_at(code, function);
    uintptr_t start = piece->name ? piece->address + piece->size : whole.address;
    uintptr_t end = whole.address + whole.size;
    if (start >= end)
        return false;
    *piece = (kw_code_piece){whole.name, start, end - start, piece->first_line + piece->line_count};
    for (; piece->first_line + piece->line_count < whole.line_count; piece->line_count++) {
        kw_code_line line = kw_code_line_at(code, function, piece->first_line + piece->line_count);
        const char *owner = owner_of(line, whole.name);
        if (piece->line_count == 0) {
            piece->name = owner;
        } else if (strcmp(owner, piece->name) != 0) {
            piece->size = line.address - start;
            break;
        }
    }
    piece->inlined = piece->name != whole.name;
    return true;
}

void kw_code_register(kw_loaded_code *loaded, const char *name, kw_span object, kw_image *image) {
    kw_lines lines = kw_lines_of(object);
    kw_loader_lock();
    *loaded = (kw_loaded_code){
        {name ? name : "", (uintptr_t)image->base, image->size, object, lines.functions.count},
        lines,
        image,
        newest};
    *(newest ? &newest->newer : &oldest) = loaded;
    newest = loaded;
    image->code = &loaded->code;
    KW_EACH (each, &listeners)
        if ((*each)->loaded)
            (*each)->loaded((*each)->context, &loaded->code);
    kw_loader_unlock();
}

void kw_code_unregister(kw_loaded_code *loaded) {
    kw_loader_lock();
    KW_EACH (each, &listeners)
        if ((*each)->unloading)
            (*each)->unloading((*each)->context, &loaded->code);
    *(loaded->older ? &loaded->older->newer : &oldest) = loaded->newer;
    *(loaded->newer ? &loaded->newer->older : &newest) = loaded->older;
    kw_loader_unlock();
}

static const kw_listener **find_listener(const kw_listener *listener) {
    KW_EACH (each, &listeners)
        if (*each == listener)
            return each;
    return NULL;
}

void kw_listener_add(const kw_listener *listener) {
    kw_loader_lock();
    if (!find_listener(listener)) {
        kw_vec_push(&listeners, listener);
        for (const kw_loaded_code *each = oldest; each && listener->loaded; each = each->newer)
            listener->loaded(listener->context, &each->code);
    }
    kw_loader_unlock();
}

void kw_listener_remove(const kw_listener *listener) {
    kw_loader_lock();
    const kw_listener **place = find_listener(listener);
    if (place) {
        memmove(place, place + 1, (listeners.items + --listeners.count - place) * sizeof *place);
        for (const kw_loaded_code *each = newest; each && listener->unloading; each = each->older)
            listener->unloading(listener->context, &each->code);
    }
    kw_loader_unlock();
}

/* People also write "perf-map" and "VTune". */
static bool spells(kw_span given, const char *name) {
    for (const char *letter = given.data; letter < given.data + given.size; letter++) {
        if (*letter == '-' || *letter == '_')
            continue;
        if (!*name || tolower((unsigned char)*letter) != *name)
            return false;
        name++;
    }
    return !*name;
}

static kw_error *turn_on(kw_span name) {
    const struct builtin *found = NULL;
    for (const struct builtin *each = builtins; each < builtins + KW_COUNT(builtins); each++) {
        if (spells(name, each->name))
            found = each;
        if (spells(name, "none") && each->built)
            kw_listener_remove(&each->built->listener);
    }
    if (!found && (name.size == 0 || spells(name, "none")))
        return NULL;
    if (!found)
        return kw_error_create(KW_ERROR_USAGE,
                               "no listener is named '%.*s'; there are gdb, jitdump, perfmap, "
                               "vtune, oprofile and none",
                               KW_SPAN_ARGS(name));
    if (!found->built)
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "the %s listener was left out of this build by a CMake option",
                               found->name);
    if (found->built->start)
        KW_TRY(found->built->start());
    kw_listener_add(&found->built->listener);
    return NULL;
}

static kw_error *turn_on_each(const char *names) {
    for (kw_span rest = kw_span_of(names), name; kw_span_next(&rest, ',', &name);)
        KW_TRY(turn_on(kw_span_trim(name)));
    return NULL;
}

static kw_error *apply_defaults(void) {
    kw_error_destroy(turn_on_each("gdb"));
    if (secure_getenv(KW_VTUNE_VARIABLE))
        kw_error_destroy(turn_on_each("vtune"));
    const char *names = secure_getenv("KERNWRIGHT_LISTEN");
    kw_error *cause = names ? turn_on_each(names) : NULL;
    kw_error *error =
        cause ? kw_error_create(cause->kind, "KERNWRIGHT_LISTEN: %s", cause->message) : NULL;
    kw_error_destroy(cause);
    return error;
}

kw_error *kw_listeners_start(void) {
    static bool started;
    kw_loader_lock();
    kw_error *error = started ? NULL : apply_defaults();
    started = !error;
    kw_loader_unlock();
    return error;
}

kw_error *kw_listen(const char *names) {
    KW_TRY(kw_listeners_start());
    kw_loader_lock();
    kw_error *error = turn_on_each(names);
    kw_loader_unlock();
    return error;
}
