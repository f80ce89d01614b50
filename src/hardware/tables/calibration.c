#include "hardware/tables/calibration.h"

#include "base/bits.h"
#include "base/error.h"

#include <kernwright/calibrate.h>

#include <ctype.h>
#include <stdio.h>

enum { FORMAT = 1, MOST_FORMS = 1 << 20, MOST_ROWS = 1 << 14, USUAL_ROWS = 1024 };
enum { MOST_CYCLES = 1000, LONGEST_NAME = 64, COLUMNS = 100 };

static const char magic[] = "kernwright-calibration";

uint8_t kw_measured_latency(const kw_measured_form *row) {
    uint8_t longest = 0;
    for (size_t i = 0; i < KW_COUNT(row->latencies); i++)
        longest = KW_MAX(longest, row->latencies[i]);
    return longest;
}

/* A process asks for few forms, and for each once. An index would take longer than these searches.
 */
uint32_t kw_calibration_find(const kw_calibration *table, const char *form) {
    size_t size = strlen(form);
    KW_EACH (list, &table->lists) {
        const char *end = list->names.data + list->names.size;
        if (!(*form == 'V' ? list->has_vex : list->has_others))
            continue;
        for (const char *at = list->names.data; (at = memmem(at, end - at, form, size)); at++)
            if (at[-1] == ' ' && (at + size == end || at[size] <= ' '))
                return list->row;
    }
    return 0;
}

static kw_error *refuse(const char *what, kw_span word) {
    return kw_error_create(KW_ERROR_INPUT, "'%.*s' is not %s", (int)KW_MIN(word.size, LONGEST_NAME),
                           word.data, what);
}

/* strtod would follow the caller's locale. */
static kw_error *parse_number(kw_span word, bool whole, double most, double *number) {
    double scale = 0;
    *number = 0;
    size_t at = 0;
    for (; at < word.size; at++) {
        unsigned digit = (unsigned)(word.data[at] - '0');
        if (digit < 10 && scale > 0)
            *number += digit * (scale /= 10);
        else if (digit < 10)
            *number = *number * 10 + digit;
        else if (word.data[at] == '.' && !whole && scale == 0)
            scale = 1;
        else
            break;
    }
    if (at == word.size && *number > 0 && *number <= most)
        return NULL;
    char what[LONGEST_NAME];
    snprintf(what, sizeof what, "a %snumber above 0 and up to %.0f", whole ? "whole " : "", most);
    return refuse(what, word);
}

static kw_error *parse_use(const kw_cpu_family *family, kw_span word, kw_measured_use *use) {
    kw_span names = word;
    double cycles = 1;
    kw_span_next(&word, '*', &names);
    if (word.size)
        KW_TRY(parse_number(word, true, MOST_CYCLES, &cycles));
    use->cycles = (uint32_t)cycles;
    for (kw_span name; kw_span_next(&names, '/', &name);) {
        unsigned unit = 0;
        while (family->units[unit].name && !kw_span_is(name, family->units[unit].name))
            unit++;
        if (!family->units[unit].name)
            return kw_error_create(KW_ERROR_INPUT, "%s has no port named '%.*s'", family->name,
                                   (int)KW_MIN(name.size, LONGEST_NAME), name.data);
        use->units |= kw_bit(unit);
    }
    return use->units ? NULL : kw_error_create(KW_ERROR_INPUT, "the name of a port is missing");
}

static kw_error *parse_field(const kw_cpu_family *family, kw_span word, kw_measured_form *row) {
    double number;
    kw_span item;
    if (kw_span_skip(&word, "latency=")) {
        for (size_t i = 0; i < KW_MOST_SOURCES && kw_span_next(&word, ',', &item); i++) {
            KW_TRY(parse_number(item, true, UINT8_MAX, &number));
            row->latencies[i] = (uint8_t)number;
        }
        return word.size ? refuse("a source's: the list is too long", word) : NULL;
    }
    if (kw_span_skip(&word, "ports=")) {
        for (size_t i = 0; i < KW_MOST_PORT_USES && kw_span_next(&word, ',', &item); i++)
            KW_TRY(parse_use(family, item, &row->ports[i]));
        return word.size ? refuse("a port's: the list is too long", word) : NULL;
    }
    if (kw_span_skip(&word, "throughput=")) {
        KW_TRY(parse_number(word, false, UINT16_MAX, &number));
        row->throughput = (float)number;
    } else if (kw_span_skip(&word, "slots=")) {
        KW_TRY(parse_number(word, true, UINT16_MAX, &number));
        row->slots = (uint16_t)number;
    } else if (kw_span_skip(&word, "false-dependency=")) {
        KW_TRY(parse_number(word, true, UINT8_MAX, &number));
        row->false_dependency = (uint16_t)number;
    } else if (kw_span_is(word, "hidden-limit")) {
        row->hidden_limit = true;
    } else if (word.size) {
        return refuse("a field of a row", word);
    }
    return NULL;
}

static kw_error *parse_row(kw_calibration *table, kw_span line) {
    if (!table->cpu || !table->family)
        return kw_error_create(KW_ERROR_INPUT, "the lines `cpu` and `family` must come first");
    if (table->rows.count == MOST_ROWS)
        return kw_error_create(KW_ERROR_LIMIT, "a table has at most %d rows", MOST_ROWS);
    kw_measured_form row = {0};
    for (kw_span word; kw_span_next(&line, ' ', &word);)
        KW_TRY(parse_field(table->family, word, &row));
    if (row.throughput == 0)
        return kw_error_create(KW_ERROR_INPUT, "the row has no throughput");
    kw_vec_push(&table->rows, row);
    return NULL;
}

/* A name that this LLVM does not know is never looked up, and so does no harm. */
static kw_error *parse_forms(kw_calibration *table, kw_span line) {
    uint32_t count = 0, with_v = 0;
    for (size_t i = 1; i < line.size; i++) {
        count += (line.data[i - 1] == ' ') & (line.data[i] != ' ');
        with_v += (line.data[i - 1] == ' ') & (line.data[i] == 'V');
    }
    if (count && !table->rows.count)
        return refuse("under a row", kw_span_trim(line));
    table->form_count += count;
    kw_form_list list = {line, table->rows.count, with_v > 0, with_v < count};
    kw_form_list *last = table->lists.count ? &table->lists.items[table->lists.count - 1] : &list;
    if (last->names.data + last->names.size + 1 == line.data && last->has_vex == list.has_vex &&
        last->has_others == list.has_others)
        last->names.size += 1 + line.size;
    else
        kw_vec_push(&table->lists, list);
    return NULL;
}

/* These become parts of a file's name. */
static kw_error *parse_name(kw_span word, char *name, size_t room) {
    snprintf(name, room, "%.*s", (int)KW_MIN(word.size, room - 1), word.data);
    size_t plain = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");
    return plain && plain == word.size ? NULL : refuse("a short, plain name", word);
}

static kw_error *parse_line(kw_calibration *table, kw_span line) {
    if (*line.data == ' ')
        return parse_forms(table, line);
    if (kw_span_skip(&line, "cpu ")) {
        char *name = kw_arena_alloc(&table->arena, LONGEST_NAME, 1);
        table->cpu = name;
        return parse_name(line, name, LONGEST_NAME);
    }
    if (!table->family && kw_span_skip(&line, "family ")) {
        table->family = kw_family_named(line);
        return table->family ? NULL : refuse("a family of CPUs that this version knows", line);
    }
    if (kw_span_skip(&line, "processor "))
        return parse_name(line, table->processor.model, sizeof table->processor.model);
    if (kw_span_skip(&line, "microcode "))
        return parse_name(line, table->processor.microcode, sizeof table->processor.microcode);
    if (kw_span_skip(&line, "chained-arithmetic "))
        return parse_number(line, false, 1, &table->chained_arithmetic);
    return parse_row(table, line);
}

static kw_error *parse_version(kw_span line) {
    double version;
    if (!kw_span_skip(&line, magic) || !kw_span_skip(&line, " "))
        return kw_error_create(KW_ERROR_INPUT, "this is no table of `kernwright calibrate`");
    KW_TRY(parse_number(line, true, UINT16_MAX, &version));
    return version == FORMAT
               ? NULL
               : kw_error_create(KW_ERROR_UNSUPPORTED,
                                 "the table has format %.0f, and this version reads only %d; "
                                 "`kernwright calibrate` makes a new one",
                                 version, FORMAT);
}

static kw_error *parse_end(const kw_calibration *table, kw_span count, kw_span rest) {
    double forms;
    KW_TRY(parse_number(count, true, MOST_FORMS, &forms));
    if ((size_t)forms != table->form_count)
        return kw_error_create(KW_ERROR_INPUT, "the table should list %.0f forms, but has %zu",
                               forms, table->form_count);
    return kw_span_trim(rest).size ? kw_error_create(KW_ERROR_INPUT, "text follows the table's end")
                                   : NULL;
}

kw_error *kw_calibration_parse(kw_source text, kw_calibration *table) {
    *table = (kw_calibration){0};
    if (text.bytes.size > KW_CALIBRATION_SIZE_LIMIT)
        return kw_error_create_at(KW_ERROR_LIMIT, (kw_location){text.name},
                                  "a table has at most %d MiB", KW_CALIBRATION_SIZE_LIMIT >> 20);
    kw_vec_reserve(&table->rows, USUAL_ROWS);
    kw_span rest = kw_span_without_bom(text.bytes), line = {"", 0};
    kw_location at = {text.name, 1};
    kw_span_next(&rest, '\n', &line);
    KW_TRY(kw_error_locate(parse_version(kw_span_trim(line)), at));
    while (kw_span_next(&rest, '\n', &line)) {
        at.line++;
        while (line.size && isspace((unsigned char)line.data[line.size - 1]))
            line.size--;
        if (kw_span_skip(&line, "end "))
            return kw_error_locate(parse_end(table, line, rest), at);
        if (line.size && *line.data != '#' && rest.size)
            KW_TRY(kw_error_locate(parse_line(table, line), at));
    }
    return kw_error_create_at(KW_ERROR_INPUT, at, "the table is cut short");
}

void kw_calibration_destroy(kw_calibration *table) {
    kw_vec_destroy(&table->rows);
    kw_vec_destroy(&table->lists);
    kw_arena_destroy(&table->arena);
}

static void print_row(const kw_cpu_family *family, const kw_measured_form *row, kw_text *text) {
    unsigned hundredths = (unsigned)(100 * row->throughput + 0.5F);
    kw_text_printf(text, "throughput=%u.%02u", hundredths / 100, hundredths % 100);
    for (size_t i = 0; i < KW_MOST_SOURCES && row->latencies[i]; i++)
        kw_text_printf(text, "%s%u", i ? "," : " latency=", row->latencies[i]);
    if (row->slots)
        kw_text_printf(text, " slots=%u", row->slots);
    for (size_t i = 0; i < KW_MOST_PORT_USES && row->ports[i].cycles; i++) {
        kw_text_put(text, i ? "," : " ports=");
        KW_EACH_BIT (unit, row->ports[i].units)
            kw_text_printf(text, "%s%s", unit == kw_lowest_bit(row->ports[i].units) ? "" : "/",
                           family->units[unit].name);
        if (row->ports[i].cycles > 1)
            kw_text_printf(text, "*%u", row->ports[i].cycles);
    }
    kw_text_put(text, row->hidden_limit ? " hidden-limit" : "");
    if (row->false_dependency)
        kw_text_printf(text, " false-dependency=%u", row->false_dependency);
}

char *kw_calibration_print(const kw_calibration *heading, const char *const *forms,
                           const kw_measured_form *rows, size_t count) {
    kw_text text = {0};
    kw_text_printf(&text,
                   "%s %d\n# Measured by `kernwright calibrate`. A row gives cycles, for the forms "
                   "under it.\ncpu %s\nfamily %s\nprocessor %s\nmicrocode %s\n",
                   magic, FORMAT, heading->cpu, heading->family->name, heading->processor.model,
                   heading->processor.microcode);
    if (heading->chained_arithmetic > 0)
        kw_text_printf(&text, "chained-arithmetic 0.%03u\n",
                       (unsigned)(1000 * heading->chained_arithmetic));
    bool *printed = kw_alloc(count, sizeof *printed);
    size_t total = 0;
    for (size_t first = 0; first < count; first++) {
        if (printed[first] || rows[first].throughput == 0)
            continue;
        kw_text_put(&text, "\n");
        print_row(heading->family, &rows[first], &text);
        for (size_t i = first, column = COLUMNS; i < count; i++) {
            // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): rows have no padding
            if (memcmp(&rows[i], &rows[first], sizeof *rows) != 0)
                continue;
            size_t width = 1 + strlen(forms[i]);
            kw_text_printf(&text, "%s %s", column + width > COLUMNS ? "\n " : "", forms[i]);
            column = (column + width > COLUMNS ? 1 : column) + width;
            printed[i] = true;
            total++;
        }
    }
    kw_text_printf(&text, "\n\nend %zu\n", total);
    free(printed);
    return text.data;
}
