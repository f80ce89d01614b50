/* A model's layers, as a table and as JSON. */
#include "explain/report/layers.h"

#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/vec.h"
#include "explain/report/phrases.h"

/* Those from OPERATION on are text, and are aligned to the left. */
typedef enum column { LINE, TIME, SHARE, PEAK, OPERATION, SHAPES, WEIGHT, COLUMN_COUNT } column;

typedef struct row {
    const char *cells[COLUMN_COUNT];
} row;

static const char *percent(double share, int decimals, kw_arena *arena) {
    return share > 0 ? kw_arena_format(arena, "%.*f%%", decimals, 100 * share) : "";
}

/* A file is named only where it is not the first layer's. */
static row row_of(const kw_layer *layer, const kw_layer *first, kw_arena *arena) {
    kw_location at = layer->location;
    bool elsewhere = at.file && first->location.file && strcmp(at.file, first->location.file) != 0;
    const char *operation = layer->operation;
    if (layer->fused)
        operation = kw_arena_format(arena, "%s +%u", operation, layer->fused);
    if (layer->runs > 1)
        operation =
            kw_arena_format(arena, "%s, %s", operation, kw_counted(layer->runs, "run", arena));
    return (row){{elsewhere ? kw_arena_format(arena, "%s:%u", basename(at.file), at.line)
                  : at.line ? kw_arena_format(arena, "%u", at.line)
                            : "",
                  kw_duration(layer->seconds, arena), percent(layer->share, 1, arena),
                  percent(layer->share_of_peak, 0, arena), operation, layer->shapes,
                  layer->weight}};
}

static row sum_of(const kw_layer *layers, size_t count, double peak, const char *title,
                  kw_arena *arena) {
    kw_layer sum = {.operation = title, .weight = "", .shapes = ""};
    for (const kw_layer *layer = layers; layer < layers + count; layer++) {
        sum.seconds += layer->seconds;
        sum.share += layer->share;
        sum.flops += layer->flops;
    }
    sum.share_of_peak = sum.seconds > 0 && peak > 0 ? sum.flops / sum.seconds / peak : 0;
    return row_of(&sum, &sum, arena);
}

static void put_rows(kw_text *text, const row *rows, size_t count) {
    int widths[COLUMN_COUNT] = {0};
    for (const row *r = rows; r < rows + count; r++)
        for (column c = 0; c < COLUMN_COUNT; c++)
            widths[c] = KW_MAX(widths[c], (int)strlen(r->cells[c]));
    for (const row *r = rows; r < rows + count; r++) {
        size_t start = text->size;
        for (column c = 0; c < COLUMN_COUNT; c++)
            kw_text_printf(text, "  %*s", c < OPERATION ? widths[c] : -widths[c], r->cells[c]);
        for (char *c = text->data + start; (c = strpbrk(c, "\t\r\n"));)
            *c = ' ';
        while (text->size > start && text->data[text->size - 1] == ' ')
            text->size--;
        kw_text_put(text, "\n");
    }
}

static int slowest_first(const void *left, const void *right) {
    double x = ((const kw_layer *)left)->seconds, y = ((const kw_layer *)right)->seconds;
    return (x < y) - (x > y);
}

char *kw_layers_text(const kw_layers *layers, size_t most) {
    size_t count = layers->count, shown = most ? KW_MIN(most, count) : count;
    if (count == 0)
        return kw_strdup("");
    kw_arena arena = {0};
    kw_layer *order = kw_arena_copy(&arena, layers->items, count, sizeof *order);
    if (most)
        qsort(order, count, sizeof *order, slowest_first);
    KW_VEC(row) rows = {0};
    kw_vec_push(&rows, (row){{"Line", "Time", "Share", "Of peak", "Operation", "Shapes", ""}});
    for (size_t i = 0; i < shown; i++) {
        kw_vec_push(&rows, row_of(&order[i], layers->items, &arena));
        rows.items->cells[WEIGHT] = *order[i].weight ? "Weight" : rows.items->cells[WEIGHT];
    }
    double peak = layers->peak_flops_per_second;
    if (shown < count)
        kw_vec_push(&rows, sum_of(order + shown, count - shown, peak,
                                  kw_counted((double)(count - shown), "other", &arena), &arena));
    kw_vec_push(&rows, sum_of(order, count, peak, "all", &arena));

    kw_text text = {0};
    kw_text_printf(&text, "%s of %s", kw_counted((double)count, "layer", &arena),
                   layers->items->location.file ? layers->items->location.file : "the model");
    if (peak > 0)
        kw_text_printf(&text, "; the peak is %s GFLOP/s", kw_figure(peak / 1e9, &arena));
    kw_text_put(&text, "\n");
    put_rows(&text, rows.items, rows.count);
    kw_make_printable(text.data, text.size);
    kw_vec_destroy(&rows);
    kw_arena_destroy(&arena);
    return text.data;
}

json_t *kw_layers_array(const kw_layers *layers) {
    json_t *array = json_array();
    KW_EACH (layer, layers)
        json_array_append_new(
            array,
            json_pack("{so sI so so so sI sb sf sf sf sf sf}", "file",
                      kw_json_text(layer->location.file), "line", (json_int_t)layer->location.line,
                      "operation", kw_json_text(layer->operation), "weight",
                      kw_json_text(layer->weight), "shapes", kw_json_text(layer->shapes), "fused",
                      (json_int_t)layer->fused, "shares_code", layer->shares_code, "runs",
                      layer->runs, "seconds", layer->seconds, "share", layer->share, "flops",
                      layer->flops, "share_of_peak", layer->share_of_peak));
    return array;
}

char *kw_layers_json(const kw_layers *layers) {
    json_t *array = kw_layers_array(layers);
    char *text = json_dumps(array, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(array);
    return text;
}
