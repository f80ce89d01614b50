/* Each entry becomes an inline function that gathers the addresses of its parameters and hands them
 * to the exported file. Each kind of array gets its own struct, so that the C compiler checks
 * element types and ranks, and only sizes are left for the call to check. */
#include "export/header.h"

#include "base/error.h"
#include "base/printable.h"
#include "base/vec.h"

#include <fnmatch.h>
#include <inttypes.h>

extern const char kw_embedded_preamble_h_in[];

static const struct {
    const char *short_name, *c_type; /* complex numbers get a struct, which C++ takes too */
} elements[KW_ELEMENT_COUNT] = {
    [KW_BOOL] = {"bool", "bool"},
    [KW_I8] = {"i8", "int8_t"},
    [KW_I16] = {"i16", "int16_t"},
    [KW_I32] = {"i32", "int32_t"},
    [KW_I64] = {"i64", "int64_t"},
    [KW_U8] = {"u8", "uint8_t"},
    [KW_U16] = {"u16", "uint16_t"},
    [KW_U32] = {"u32", "uint32_t"},
    [KW_U64] = {"u64", "uint64_t"},
    [KW_F16] = {"f16", "uint16_t"},
    [KW_BF16] = {"bf16", "uint16_t"},
    [KW_F32] = {"f32", "float"},
    [KW_F64] = {"f64", "double"},
    [KW_C64] = {"c64"},
    [KW_C128] = {"c128"},
};

/* What a prefix, an underscore and a kernel's name can spell by chance: the header's own names,
 * keywords of C and C++, and names in the standard headers that a caller needs. */
static const char *const own_suffixes[] = {"kw_check", "kw_call",   "kw_cpu",
                                           "KW_CPUS",  "KW_FORMAT", "KW_FEATURES"};
static const char *const reserved[] = {
    "KW_EXPORTED_*_H",
    "@(and|not|or|xor)_eq",
    "@(const|dynamic|reinterpret|static)_cast",
    "co_@(await|return|yield)",
    "@(static_assert|contract_assert|thread_local|typeof_unqual)",
    "@(size|ssize|ptrdiff|wchar|max_align|nullptr|char8|char16|char32|off|fpos|?(l|ll)div)_t",
    "?(u|u_)int?(_least|_fast)@(8|16|32|64|ptr|max)_t",
    "?(U)INT?(_LEAST|_FAST)@(8|16|32|64|PTR|MAX)_@(MIN|MAX|WIDTH|C)",
    "@(PTRDIFF|SIZE|SIG_ATOMIC|WCHAR|WINT|RAND)_@(MIN|MAX|WIDTH)",
    "@(aligned_alloc|posix_memalign|?(at_)quick_exit|on_exit|rand_r|va_list|fd_set)",
    "@(EXIT_SUCCESS|EXIT_FAILURE|SEEK_SET|SEEK_CUR|SEEK_END)",
};

typedef struct header {
    const kw_manifest *manifest;
    const char *prefix;
    uint32_t interface;
    kw_text *out;
    kw_arena arena;
    kw_strings declared; /* the names that are taken so far */
} header;

const char *kw_identifier(kw_span text, kw_arena *arena) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    char *name = kw_arena_string(arena, text);
    for (char *at = name; *(at += strspn(at, allowed));)
        *at = '_';
    return name;
}

/* The source's own words, made unable to end the comment that they stand in. */
static void put_remark(header *h, const char *text) {
    size_t start = h->out->size;
    for (; *text; text++)
        kw_text_repeat(h->out, strchr("/\\\r\n", *text) ? '_' : *text, 1);
    kw_make_printable(h->out->data + start, h->out->size - start);
}

static void put_preamble(header *h, kw_manifests all) {
    const kw_manifest *manifest = h->manifest;
    kw_span rest = kw_span_of(kw_embedded_preamble_h_in), text, field;
    while (kw_span_next(&rest, '@', &text)) {
        kw_text_append(h->out, text.data, text.size);
        if (!kw_span_next(&rest, '@', &field))
            break;
        if (kw_span_is(field, "prefix"))
            kw_text_put(h->out, h->prefix);
        else if (kw_span_is(field, "format"))
            kw_text_printf(h->out, "%d", KW_EXPORT_VERSION);
        else if (kw_span_is(field, "triple"))
            put_remark(h, manifest->triple);
        else if (kw_span_is(field, "cpus"))
            for (size_t i = 0; i < all.count; i++)
                kw_text_printf(h->out, "%s%s", i ? " " : "", all.items[i].cpu);
        else
            for (size_t i = 0; i < manifest->features.count; i++)
                kw_text_printf(h->out, "%s%s", i ? " " : "", manifest->features.items[i]);
    }
}

static bool is_new(header *h, const char *name) {
    KW_EACH (known, &h->declared)
        if (strcmp(*known, name) == 0)
            return false;
    kw_vec_push(&h->declared, name);
    return true;
}

static const char *declare_element(header *h, kw_element element) {
    if (elements[element].c_type)
        return elements[element].c_type;
    const char *name = kw_arena_format(&h->arena, "%s_%s", h->prefix, elements[element].short_name);
    if (is_new(h, name))
        kw_text_printf(h->out, "\ntypedef struct %s {\n    %s real, imaginary;\n} %s;\n", name,
                       element == KW_C64 ? "float" : "double", name);
    return name;
}

/* Gives the type's name in C, and declares it first if need be. */
static const char *declare(header *h, const kw_type *type) {
    if (type->kind == KW_TYPE_POINTER)
        return "void *";
    const char *element = declare_element(h, type->element);
    if (type->kind == KW_TYPE_SCALAR)
        return element;

    bool unranked = type->rank == KW_UNRANKED;
    const char *name = kw_arena_format(&h->arena, unranked ? "%s_%s_nd" : "%s_%s_%dd", h->prefix,
                                       elements[type->element].short_name, type->rank);
    if (!is_new(h, name))
        return name;
    int room = unranked ? KW_MAX_RANK : type->rank;
    kw_text_printf(h->out, "\ntypedef struct %s {\n    %s *data;\n%s", name, element,
                   unranked ? "    int64_t rank;\n" : "");
    if (room)
        kw_text_printf(h->out, "    int64_t shape[%d], strides[%d];\n", room, room);
    kw_text_printf(h->out, "    void *memory;\n} %s;\n", name);
    return name;
}

static const kw_type *parameter(const kw_signature *entry, size_t i) {
    return i < entry->argument_count ? &entry->arguments[i]
                                     : &entry->results[i - entry->argument_count];
}

static void put_signature(header *h, const kw_signature *entry) {
    kw_text_put(h->out, "\n/* @");
    put_remark(h, entry->name);
    for (size_t i = 0; i < entry->argument_count + entry->result_count; i++) {
        bool result = i >= entry->argument_count;
        kw_text_printf(h->out, "\n *   %s%zu: ", result ? "result" : "arg",
                       result ? i - entry->argument_count : i);
        put_remark(h, parameter(entry, i)->text);
        kw_text_put(h->out, !result && parameter(entry, i)->written ? ", written in place" : "");
    }
    kw_text_put(h->out, " */\n");
}

static bool is_reserved(const char *name) {
    for (size_t i = 0; i < KW_COUNT(reserved); i++)
        if (fnmatch(reserved[i], name, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static bool is_another_entry(const header *h, const kw_signature *entry, const char *name) {
    KW_EACH (other, &h->manifest->entries)
        if (other != entry && strcmp(other->name, name) == 0)
            return true;
    return false;
}

/* Two names that differ only in their punctuation are told apart by number. A name that is still
 * taken gets underscores after it. */
static const char *function_name(header *h, const kw_signature *entry) {
    const char *name = kw_identifier(kw_span_of(entry->name), &h->arena);
    bool has_twin = false;
    if (strcmp(name, entry->name) != 0)
        KW_EACH (other, &h->manifest->entries)
            has_twin |= other != entry && strlen(other->name) == strlen(name) &&
                        strcmp(kw_identifier(kw_span_of(other->name), &h->arena), name) == 0;
    if (has_twin)
        name = kw_arena_format(&h->arena, "%s_%td", name, entry - h->manifest->entries.items);
    for (;; name = kw_arena_format(&h->arena, "%s_", name)) {
        const char *full = kw_arena_format(&h->arena, "%s_%s", h->prefix, name);
        if (!is_reserved(full) && !is_another_entry(h, entry, name) && is_new(h, full))
            return full;
    }
}

static bool is_callable(const kw_signature *entry) {
    for (size_t i = 0; i < entry->argument_count + entry->result_count; i++)
        if (parameter(entry, i)->kind == KW_TYPE_OPAQUE)
            return false;
    return true;
}

/* These come before any function, which must yield to their names. */
static void declare_types(header *h) {
    for (size_t i = 0; i < KW_COUNT(own_suffixes); i++)
        kw_vec_push(&h->declared, kw_arena_format(&h->arena, "%s_%s", h->prefix, own_suffixes[i]));
    KW_EACH (entry, &h->manifest->entries) {
        size_t count = is_callable(entry) ? entry->argument_count + entry->result_count : 0;
        for (size_t i = 0; i < count; i++)
            declare(h, parameter(entry, i));
    }
}

/* False if the entry has a type that C cannot pass. */
static bool put_function(header *h, const kw_signature *entry) {
    size_t count = entry->argument_count + entry->result_count;
    if (!is_callable(entry)) {
        put_signature(h, entry);
        kw_text_put(h->out, "/* It has a type that C cannot pass. */\n");
        return false;
    }
    kw_text parameters = {0}, slots = {0};
    for (size_t i = 0; i < count; i++) {
        bool result = i >= entry->argument_count;
        size_t number = result ? i - entry->argument_count : i;
        kw_text_printf(&parameters, "%s%s %s%zu", i ? ", " : "", declare(h, parameter(entry, i)),
                       result ? "*result" : "arg", number);
        kw_text_printf(&slots, "%s%s%zu", i ? ", " : "", result ? "result" : "&arg", number);
    }
    put_signature(h, entry);
    kw_text_printf(h->out,
                   "static inline const char *%s(%s) {\n    void *slots[] = {%s};\n"
                   "    return %s_kw_call(0x%08" PRIx32 "u, %td, slots);\n}\n",
                   function_name(h, entry), count ? parameters.data : "void",
                   count ? slots.data : "NULL", h->prefix, h->interface,
                   entry - h->manifest->entries.items);
    kw_text_destroy(&parameters);
    kw_text_destroy(&slots);
    return true;
}

kw_error *kw_write_header(kw_manifests manifests, const char *prefix, kw_text *out) {
    const kw_manifest *manifest = manifests.items;
    header h = {manifest, prefix, kw_export_interface(manifest), out};
    put_preamble(&h, manifests);
    declare_types(&h);
    bool any = false;
    KW_EACH (entry, &manifest->entries)
        any |= put_function(&h, entry);
    kw_text_put(out, "\n#endif\n");
    kw_vec_destroy(&h.declared);
    kw_arena_destroy(&h.arena);
    return any ? NULL
               : kw_error_create(KW_ERROR_UNSUPPORTED,
                                 "no public function has only scalars, arrays and pointers, so C "
                                 "could call none");
}
