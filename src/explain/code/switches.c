/* A jump through a table takes one of these forms, the last two perhaps by way of a register:
 *
 *     lea rdx, [rip + table]    movsxd rax, dword ptr [rdx + 4*rax]    add rax, rdx    jmp rax
 *     lea rdx, [rip + table]    jmp qword ptr [rdx + 8*rax]
 *                               jmp qword ptr [8*rax + table]
 *
 * Nothing says how long a table is. It ends at the next one, or with the first entry that leads to
 * no instruction of a function. */
#include "explain/code/switches.h"

enum { REACH = 12, MOST_CASES = 1 << 14, DISPLACEMENT = 4 };

typedef struct table {
    kw_code_step *jump;
    uint64_t address;
    size_t entry_size;
} table;

/* What the 32 bits at the end of an instruction refer to. */
static uint64_t referred_by(const kw_binary *binary, const kw_code_step *step, bool from_end) {
    uint64_t end = step->address + step->bytes.size;
    const kw_reference *relocation = kw_binary_pointer_at(binary, end - DISPLACEMENT);
    if (!binary->linked)
        return relocation ? relocation->target + (from_end ? DISPLACEMENT : 0) : 0;
    int32_t number = 0;
    if (step->bytes.size > sizeof number)
        memcpy(&number, step->bytes.data + step->bytes.size - sizeof number, sizeof number);
    return number + (from_end ? end : 0);
}

/* 0 if there is no such entry. */
static uint64_t read_entry(const kw_binary *binary, const table *t, size_t index) {
    uint64_t at = t->address + index * t->entry_size, whole = 0;
    const kw_reference *relocation = kw_binary_pointer_at(binary, at);
    if (relocation)
        return relocation->target - (t->entry_size == sizeof whole ? 0 : at - t->address);
    if (!binary->linked || !kw_binary_read(binary, at, &whole, t->entry_size))
        return 0;
    return t->entry_size == sizeof whole ? whole : t->address + (int32_t)whole;
}

/* A case may be in the function's cold part, which is a routine of its own. */
static bool is_case(const kw_binary *binary, const kw_listing *listing, uint64_t address) {
    const kw_code_step *step = kw_listing_find(listing, address);
    return step ? step->address == address : kw_binary_routine_at(binary, address) != NULL;
}

/* The `lea` may be far off, before a loop. The nearest before the load is the likeliest. */
static uint64_t find_base(const kw_binary *binary, const kw_listing *listing,
                          const kw_code_step *load, kw_span name, table t) {
    char *wanted = kw_format("lea\t%.*s, [rip", KW_SPAN_ARGS(name));
    size_t from = load - listing->items;
    for (size_t back = 1; back < listing->count && !t.address; back++) {
        const kw_code_step *step = &listing->items[(from + listing->count - back) % listing->count];
        if (!kw_span_starts_with(kw_span_of(step->text), wanted))
            continue;
        t.address = referred_by(binary, step, true);
        t.address = is_case(binary, listing, read_entry(binary, &t, 0)) ? t.address : 0;
    }
    free(wanted);
    return t.address;
}

static table find_table(const kw_binary *binary, const kw_listing *listing, kw_code_step *jump) {
    for (const kw_code_step *step = jump; step >= listing->items && jump - step < REACH; step--) {
        const char *inside = strchr(step->text, '[');
        if (step != jump && step->transfer != KW_GOES_ON)
            break;
        bool is_distance = strcmp(step->mnemonic, "movsxd") == 0 && inside && strstr(inside, "4*");
        bool is_address = inside && strstr(step->text, "qword ptr [") && strstr(inside, "8*");
        if (!is_distance && !is_address)
            continue;
        table t = {jump, .entry_size = is_distance ? sizeof(int32_t) : sizeof(uint64_t)};
        kw_span base = {inside + 1, strcspn(inside + 1, " ]")};
        t.address = *base.data == '8' ? referred_by(binary, step, false)
                                      : find_base(binary, listing, step, base, t);
        if (t.address)
            return t;
    }
    return (table){0};
}

void kw_read_switches(const kw_binary *binary, kw_arena *arena, kw_listing *listing) {
    KW_VEC(table) tables = {0};
    KW_VEC(uint64_t) cases = {0};
    KW_EACH (step, listing) {
        table t = step->transfer == KW_SWITCHES ? find_table(binary, listing, step) : (table){0};
        if (t.address)
            kw_vec_push(&tables, t);
    }
    KW_EACH (t, &tables) {
        size_t most = MOST_CASES;
        KW_EACH (other, &tables)
            if (other->address > t->address)
                most = KW_MIN(most, (other->address - t->address) / t->entry_size);
        cases.count = 0;
        for (size_t i = 0; i < most && is_case(binary, listing, read_entry(binary, t, i)); i++)
            if (kw_listing_find(listing, read_entry(binary, t, i)))
                kw_vec_push(&cases, read_entry(binary, t, i));
        t->jump->case_count = cases.count;
        if (cases.count)
            t->jump->cases = kw_arena_copy(arena, cases.items, cases.count, sizeof(uint64_t));
    }
    kw_vec_destroy(&tables);
    kw_vec_destroy(&cases);
}
