#include "engine/weights/weights.h"

#include "base/error.h"
#include "base/suggest.h"
#include "cache/cache.h"
#include "engine/interpreter.h"
#include "engine/weights/slots.h"
#include "format/elf.h"

#include <kernwright/device.h>

#include <pthread.h>

enum { SMALLEST_CACHED = 1 << 20 }; /* less is sooner made again than found */

/* The supplies, the latest first, and the one that each slot with a name takes its weight from. */
typedef struct binding {
    KW_VEC(kw_supply *) supplies;
    size_t *sources;
} binding;

typedef struct loaded_weights {
    kw_call_gate gate; /* first, so that it points at the whole */
    kw_module *module;
    kw_slots slots;
    kw_key code; /* a hash of the object */
    bool no_cache;
    binding bound;
    kw_text interpreted;   /* the bundle that the interpreter gets */
    pthread_rwlock_t lock; /* calls hold it for reading */
    struct loaded_weights *next;
} loaded_weights;

static loaded_weights *weights_of(const kw_module *module) {
    return (loaded_weights *)module->gate;
}

/* A change to the weights, from its start until it succeeds or fails whole. */
typedef struct update {
    loaded_weights *weights;
    binding bound;
    bool *is_new; /* for each supply: it was opened for this update */
    const kw_supply *given;
    kw_pick *picks;
    kw_progress_report progress;
    kw_pages constants, variables;
} update;

/* A slot stays with its supply unless the given one has its name. Were it to fall back on an older
 * one, a weight that a file has lost would go unnoticed. */
static const kw_offer *choose_offer(update *u, size_t number) {
    const char *name = u->weights->slots.table.slots.items[number].name;
    const binding *old = &u->weights->bound;
    size_t *source = &u->bound.sources[number], first = u->given != NULL;
    const kw_offer *offer = u->given ? kw_supply_find(u->given, name) : NULL;
    *source = offer ? 0 : first + (old->sources ? old->sources[number] : 0);
    if (offer || *source == u->bound.supplies.count)
        return offer;
    return kw_supply_find(u->bound.supplies.items[*source], name);
}

static kw_error *pick_offers(update *u) {
    const kw_slot_table *table = &u->weights->slots.table;
    size_t missing = 0, first_missing = 0;
    for (size_t i = 0; i < table->slots.count; i++) {
        const kw_slot *slot = &table->slots.items[i];
        const kw_offer *offer = slot->name ? choose_offer(u, i) : NULL;
        if (slot->name && !offer && !missing++)
            first_missing = i;
        if (!offer)
            continue;
        KW_TRY(kw_offer_check_rival(offer, slot->location));
        KW_TRY(kw_slot_check(slot, &offer->tensor, offer->origin));
        size_t source = u->bound.sources[i];
        if (!slot->is_variable || u->is_new[source] || !u->weights->bound.sources)
            u->picks[i] = (kw_pick){u->bound.supplies.items[source], offer};
    }
    if (!missing)
        return NULL;
    const kw_supply *blamed = u->weights->bound.sources
                                  ? u->bound.supplies.items[u->bound.sources[first_missing]]
                                  : u->given;
    return kw_supply_lacks(blamed, &table->slots.items[first_missing], missing - 1);
}

/* False if a constant comes from an array, which may hold anything at any time. */
static bool key_of_constants(const update *u, kw_key *key) {
    const kw_slot_table *table = &u->weights->slots.table;
    *key = u->weights->code;
    for (size_t i = 0; i < table->slots.count; i++) {
        const kw_offer *offer = u->picks[i].offer;
        if (!offer || table->slots.items[i].is_variable)
            continue;
        if (offer->array)
            return false;
        *key =
            kw_key_of_bytes((kw_span){(const char *)key, sizeof *key},
                            offer->file ? offer->file->identity : u->picks[i].supply->saved.digest);
    }
    return !u->weights->no_cache && u->weights->slots.constants.size >= SMALLEST_CACHED;
}

static bool fetch(update *u) {
    kw_key key;
    return key_of_constants(u, &key) && kw_fetch_constants(&u->weights->slots, key, &u->constants);
}

static kw_error *settle_files(const update *u) {
    for (size_t i = 0; i < u->bound.supplies.count; i++)
        KW_EACH (file, &u->bound.supplies.items[i]->files)
            if (u->is_new[i])
                KW_TRY(kw_watched_settle(*file));
    return NULL;
}

static kw_error *check_files(const update *u) {
    KW_EACH (supply, &u->bound.supplies) {
        const kw_watched_file *changed = kw_supply_changed(*supply);
        if (changed)
            return kw_watched_torn(changed);
    }
    return NULL;
}

/* The first look in the cache is by the files' status, under which only settled ones are stored. */
static kw_error *make_pages(update *u) {
    kw_filling filling = {u->weights->module, &u->weights->slots, u->picks, &u->progress};
    KW_TRY(pick_offers(u));
    bool found = fetch(u);
    if (!found || filling.slots->variables.size)
        KW_TRY(settle_files(u));
    if (!found && !(found = fetch(u)))
        KW_TRY(kw_make_constants(&filling, &u->constants));
    KW_TRY(kw_make_variables(&filling, &u->variables));
    KW_TRY(check_files(u));
    kw_key key;
    if (!found && key_of_constants(u, &key)) {
        KW_TRY(kw_progress_note(&u->progress, "storing the weights"));
        kw_cache_store_weights(key, (kw_span){u->constants.start, u->constants.size});
        fetch(u);
    }
    return NULL;
}

/* A device knows its copy of a constant by the address. */
static void forget_on_device(const loaded_weights *w) {
    for (size_t i = 0; w->module->imports.uses_device && i < w->slots.table.slots.count; i++)
        if (kw_slot_address(&w->slots, i))
            kw_device_forget(kw_slot_address(&w->slots, i));
}

static kw_error *replace_pages(update *u) {
    KW_TRY(make_pages(u));
    KW_TRY(kw_pages_move(&u->constants, u->weights->slots.constants));
    forget_on_device(u->weights);
    return kw_pages_move(&u->variables, u->weights->slots.variables);
}

/* Reading the entries again has the compiler check the weights against the source. */
static kw_error *replace_bundle(update *u) {
    kw_interpreter *interpreter = u->weights->module->interpreter, trial = *interpreter;
    kw_text bundle = {0};
    kw_arena arena = {0};
    kw_error *error = settle_files(u);
    if (!error && u->bound.supplies.count)
        error = kw_supplies_write(u->bound.supplies.items, u->bound.supplies.count, &bundle);
    if (!error)
        error = check_files(u);
    trial.job.weights = kw_text_span(&bundle);
    if (!error && u->weights->bound.sources)
        error = kw_interpreter_read_entries(&trial, &arena, &(kw_manifest){0});
    kw_arena_destroy(&arena);
    kw_text_destroy(error ? &bundle : &u->weights->interpreted);
    if (!error) {
        u->weights->interpreted = bundle;
        interpreter->job.weights = trial.job.weights;
    }
    return error;
}

static bool is_in_use(const update *u, size_t supply) {
    const kw_slot_table *table = &u->weights->slots.table;
    for (size_t i = 0; i < table->slots.count; i++)
        if (table->slots.items[i].name && u->bound.sources[i] == supply)
            return true;
    if (!u->weights->module->interpreter)
        return false;
    KW_EACH (offer, &u->bound.supplies.items[supply]->offers) {
        bool is_hidden = false;
        for (size_t later = 0; later < supply; later++)
            is_hidden |= kw_supply_find(u->bound.supplies.items[later], offer->tensor.name) != NULL;
        if (!is_hidden)
            return true;
    }
    return false;
}

/* Makes the update's binding the module's, and closes the supplies that are no longer needed. */
static void commit(update *u) {
    binding *bound = &u->weights->bound;
    size_t first = u->given != NULL;
    for (size_t i = 0; i < bound->supplies.count; i++)
        if (u->is_new[first + i])
            kw_supply_destroy(bound->supplies.items[i]);
    for (size_t i = u->bound.supplies.count; i-- > 0;) {
        if (is_in_use(u, i))
            continue;
        kw_supply **place = &u->bound.supplies.items[i];
        kw_supply_destroy(*place);
        memmove(place, place + 1, (--u->bound.supplies.count - i) * sizeof *place);
        for (size_t slot = 0; slot < u->weights->slots.table.slots.count; slot++)
            u->bound.sources[slot] -= u->bound.sources[slot] > i;
    }
    binding old = *bound;
    *bound = u->bound;
    u->bound = old;
}

static kw_error *open_supplies(update *u, const kw_weights *given) {
    if (given && !kw_weights_are_empty(given)) {
        kw_supply *supply;
        KW_TRY(kw_supply_open(given, &supply));
        kw_vec_push(&u->bound.supplies, supply);
        u->is_new[0] = true;
        u->given = supply;
    }
    KW_EACH (old, &u->weights->bound.supplies) {
        kw_supply *supply = *old;
        if (kw_supply_changed(supply))
            KW_TRY(kw_supply_reopen(*old, &supply));
        u->is_new[u->bound.supplies.count] = supply != *old;
        kw_vec_push(&u->bound.supplies, supply);
    }
    return NULL;
}

/* With the lock held for writing. */
static kw_error *apply(loaded_weights *w, const kw_weights *given,
                       const kw_module_options *options) {
    size_t count = w->slots.table.slots.count;
    update u = {w,
                {.sources = kw_alloc(count + 1, sizeof(size_t))},
                kw_alloc(w->bound.supplies.count + 1, sizeof(bool)),
                .picks = kw_alloc(count + 1, sizeof(kw_pick)),
                .progress = kw_progress_begin(options)};
    kw_error *error = open_supplies(&u, given);
    if (!error)
        error = w->module->interpreter ? replace_bundle(&u) : replace_pages(&u);
    kw_progress_end(&u.progress);
    for (size_t i = 0; error && i < u.bound.supplies.count; i++)
        if (u.is_new[i])
            kw_supply_destroy(u.bound.supplies.items[i]);
    if (!error)
        commit(&u);
    kw_pages_destroy(&u.constants);
    kw_pages_destroy(&u.variables);
    kw_vec_destroy(&u.bound.supplies);
    free(u.bound.sources);
    free(u.is_new);
    free(u.picks);
    return kw_error_locate(error, (kw_location){w->module->name});
}

static bool is_stale(const loaded_weights *w) {
    KW_EACH (supply, &w->bound.supplies)
        if (kw_supply_changed(*supply))
            return true;
    return false;
}

/* The weights that this thread is calling on, so that a callback which calls again takes no lock.
 */
static _Thread_local const kw_call_gate *innermost;

static kw_error *enter(kw_call_gate *gate, const kw_call_gate **outer) {
    loaded_weights *w = (loaded_weights *)gate;
    if ((*outer = innermost) == gate)
        return NULL;
    pthread_rwlock_rdlock(&w->lock);
    if (is_stale(w)) {
        pthread_rwlock_unlock(&w->lock);
        pthread_rwlock_wrlock(&w->lock);
        kw_error *error = is_stale(w) ? apply(w, NULL, NULL) : NULL;
        pthread_rwlock_unlock(&w->lock);
        KW_TRY(error);
        pthread_rwlock_rdlock(&w->lock);
    }
    innermost = gate;
    return NULL;
}

static void leave(kw_call_gate *gate, const kw_call_gate *outer) {
    if ((innermost = outer) != gate)
        pthread_rwlock_unlock(&((loaded_weights *)gate)->lock);
}

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static loaded_weights *all_loaded;

static void reset_lock(loaded_weights *w) {
    w->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void lock_list(void) {
    pthread_mutex_lock(&list_lock);
}

static void unlock_list(void) {
    pthread_mutex_unlock(&list_lock);
}

/* The threads that held the locks are not in a forked child. */
static void reset_locks(void) {
    for (loaded_weights *w = all_loaded; w; w = w->next) {
        reset_lock(w);
        if (innermost == &w->gate)
            pthread_rwlock_rdlock(&w->lock);
    }
    unlock_list();
}

static void guard_forks(void) {
    pthread_atfork(lock_list, unlock_list, reset_locks);
}

kw_error *kw_loaded_weights_create(kw_module *module) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    kw_span table = {0};
    if (!module->interpreter && !kw_elf_section(module->elf, KW_TABLE_SECTION, &table))
        return NULL;
    loaded_weights *w = kw_arena_alloc(&module->arena, 1, sizeof *w);
    *w = (loaded_weights){{enter, leave}, module};
    module->gate = &w->gate;
    reset_lock(w);
    pthread_once(&once, guard_forks);
    lock_list();
    w->next = all_loaded;
    all_loaded = w;
    unlock_list();
    if (module->interpreter)
        return NULL;

    w->code = kw_key_of_bytes(module->elf, (kw_key){0});
    KW_TRY(kw_slot_table_decode(table, &module->arena, &w->slots.table));
    module->info.has_weights = w->slots.table.slots.count;
    module->info.bare_source = w->slots.table.source;
    return kw_slots_reserve(&w->slots, &module->arena);
}

kw_error *kw_loaded_weights_fill(kw_module *module, const kw_module_options *options) {
    loaded_weights *w = weights_of(module);
    kw_supply *own = NULL;
    if (!w) { /* a file that is wrong is still refused */
        KW_TRY(kw_supply_open(&options->weights, &own));
        kw_supply_destroy(own);
        return NULL;
    }
    KW_TRY(kw_supply_open(&(kw_weights){.saved = module->object.bytes}, &own));
    own->releases_saved = module->object.mapped;
    kw_vec_push(&w->bound.supplies, own);
    w->no_cache = options->no_cache;
    return apply(w, &options->weights, options);
}

void kw_loaded_weights_destroy(kw_module *module) {
    loaded_weights *w = weights_of(module), **link = &all_loaded;
    if (!w)
        return;
    lock_list();
    while (*link != w)
        link = &(*link)->next;
    *link = w->next;
    unlock_list();
    KW_EACH (supply, &w->bound.supplies)
        kw_supply_destroy(*supply);
    kw_vec_destroy(&w->bound.supplies);
    free(w->bound.sources);
    kw_text_destroy(&w->interpreted);
    kw_slots_release(&w->slots);
}

void *kw_loaded_weights_find(const kw_module *module, const char *symbol) {
    kw_span number = kw_span_of(symbol);
    return module->gate && kw_span_skip(&number, KW_SLOT_PREFIX)
               ? kw_slot_address(&weights_of(module)->slots, strtoull(number.data, NULL, 10))
               : NULL;
}

/* A file may hold more than a module needs, but an array that is no weight is a mistake. */
static kw_error *check_name(const loaded_weights *w, const char *name) {
    kw_suggestion suggestion = {name};
    const kw_slot_table *table = w ? &w->slots.table : &(kw_slot_table){0};
    KW_EACH (unused, &table->unused)
        if (strcmp(*unused, name) == 0)
            return NULL;
    KW_EACH (slot, &table->slots) {
        if (slot->name && strcmp(slot->name, name) == 0)
            return NULL;
        if (slot->name)
            kw_suggestion_offer(&suggestion, slot->name);
    }
    if (suggestion.nearest)
        return kw_error_create(KW_ERROR_NOT_FOUND, "there is no weight '%s'; did you mean '%s'?",
                               name, suggestion.nearest);
    return kw_error_create(KW_ERROR_NOT_FOUND, "there is no weight '%s'", name);
}

kw_error *kw_module_set_weights(kw_module *module, const kw_weights *weights) {
    loaded_weights *w = weights_of(module);
    for (size_t i = 0; weights && !module->interpreter && i < weights->array_count; i++)
        if (weights->arrays[i].name)
            KW_TRY(kw_error_locate(check_name(w, weights->arrays[i].name),
                                   (kw_location){module->name}));
    if (!w)
        return !weights || kw_weights_are_empty(weights)
                   ? NULL
                   : kw_error_create_at(KW_ERROR_NOT_FOUND, (kw_location){module->name},
                                        "the module has no weights");
    if (innermost == &w->gate)
        return kw_error_create(KW_ERROR_USAGE,
                               "a module's weights cannot be set inside a call of it");
    pthread_rwlock_wrlock(&w->lock);
    kw_error *error = apply(w, weights, NULL);
    pthread_rwlock_unlock(&w->lock);
    return error;
}

static kw_error *append_bundle(const loaded_weights *w, kw_text *object) {
    kw_picks picks = {0};
    for (size_t i = 0; i < w->slots.table.slots.count; i++) {
        const char *name = w->slots.table.slots.items[i].name;
        const kw_supply *supply = name ? w->bound.supplies.items[w->bound.sources[i]] : NULL;
        const kw_offer *offer = name ? kw_supply_find(supply, name) : NULL;
        KW_EACH (pick, &picks)
            offer = pick->offer == offer ? NULL : offer;
        if (offer)
            kw_vec_push(&picks, (kw_pick){supply, offer});
    }
    size_t start = object->size;
    kw_error *error = kw_picks_write(&picks, object);
    kw_vec_destroy(&picks);
    KW_TRY(error);
    kw_bundle_seal(object, start);
    return check_files(&(update){.bound = w->bound});
}

kw_error *kw_module_save(const kw_module *module, char **bytes, size_t *size) {
    if (module->interpreter)
        return kw_error_create(KW_ERROR_USAGE, "an interpreted module has no object to save");
    const kw_call_gate *outer;
    kw_text object = {0};
    if (module->gate)
        KW_TRY(enter(module->gate, &outer));
    kw_text_append(&object, module->elf.data, module->elf.size);
    kw_error *error = module->gate ? append_bundle(weights_of(module), &object) : NULL;
    if (module->gate)
        leave(module->gate, outer);
    if (error)
        kw_text_destroy(&object);
    *bytes = object.data;
    *size = object.size;
    return error;
}
