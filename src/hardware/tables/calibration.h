/* A table of what `kernwright calibrate` measured, and its text. docs/calibrate.md has the format.
 */
#ifndef KW_HARDWARE_TABLES_CALIBRATION_H
#define KW_HARDWARE_TABLES_CALIBRATION_H

#include "base/arena.h"
#include "base/text.h"
#include "base/vec.h"
#include "hardware/tables/family.h"

typedef struct kw_measured_use {
    uint32_t units; /* a mask of the family's */
    uint32_t cycles;
} kw_measured_use;

enum { KW_MOST_SOURCES = 6, KW_MOST_PORT_USES = 6 };

/* What an instruction does besides its load and its store. It has no padding, so that equal ones
 * have equal bytes. */
typedef struct kw_measured_form {
    kw_measured_use ports[KW_MOST_PORT_USES]; /* the busiest first; those unused have no cycles */
    float throughput;
    uint16_t slots; /* 0 lets the model work them out */

    /* From each register that it names as a source. One alone stands for all, and none keeps
     * LLVM's. */
    uint8_t latencies[KW_MOST_SOURCES];
    uint16_t false_dependency; /* the latency from a destination that it does not read; or 0 */
    uint16_t hidden_limit; /* neither ports nor slots explain its throughput, as with a divider */
} kw_measured_form;

/* The longest. */
uint8_t kw_measured_latency(const kw_measured_form *row);

/* One CPU among those that LLVM gives the same name. */
typedef struct kw_processor {
    char model[48];     /* "AuthenticAMD-26-2-1": its vendor, family, model and stepping */
    char microcode[24]; /* "0x1000065" */
} kw_processor;

/* Lines of names. Nine in ten start with a V, so a search for any other can skip most lines. */
typedef struct kw_form_list {
    kw_span names;
    uint32_t row; /* counting from 1 */
    bool has_vex, has_others;
} kw_form_list;

typedef struct kw_calibration {
    const char *cpu;
    const kw_cpu_family *family;
    kw_processor processor;
    double chained_arithmetic; /* cycles for each of many short chains' operations; or 0 */
    KW_VEC(kw_measured_form) rows;
    KW_VEC(kw_form_list) lists;
    size_t form_count;
    kw_arena arena;
} kw_calibration;

/* The table needs the text. Destroy it even after an error, which names the line at fault. */
kw_error *kw_calibration_parse(kw_source text, kw_calibration *table);
void kw_calibration_destroy(kw_calibration *table);

/* The number of the form's row, counting from 1; or 0. */
uint32_t kw_calibration_find(const kw_calibration *table, const char *form);

/* For free(). The heading's own rows do not count. It leaves out the forms that have no throughput.
 */
char *kw_calibration_print(const kw_calibration *heading, const char *const *forms,
                           const kw_measured_form *rows, size_t count);

#endif
