/* The instruction forms that calibration can run, and machine code for them.
 *
 * A form is one of LLVM's opcodes: an operation with the kinds and sizes of its operands. */
#ifndef KW_HARDWARE_CALIBRATE_FORMS_H
#define KW_HARDWARE_CALIBRATE_FORMS_H

#include "assembly/model.h"
#include "base/vec.h"
#include "hardware/measure/program.h"
#include "hardware/passes/steps.h"

typedef enum kw_register_kind {
    KW_NO_REGISTER,
    KW_GENERAL_REGISTER,
    KW_VECTOR_REGISTER,
    KW_MASK_REGISTER,
    KW_REGISTER_KINDS
} kw_register_kind;

typedef struct kw_instruction_form {
    uint32_t number;
    kw_mc_opcode opcode;
    kw_register_kind kinds[KW_MC_MOST_OPERANDS]; /* none for the parts of an address */
    kw_model_step listed;                        /* what the model says of it so far */
    uint16_t unnamed;  /* a mask of the general registers that it uses but does not name */
    bool feeds_itself; /* through one of those, or the flags */
    bool writes_flags, uses_xmm0;
    int8_t vector_index; /* the operand of a gather or scatter that holds indexes; or -1 */
} kw_instruction_form;

typedef KW_VEC(kw_piece) kw_pieces;

/* Forms are neither added nor moved once it is made. */
typedef struct kw_form_catalog {
    const kw_hardware *hardware;
    const kw_model *model;
    kw_reader *reader;
    KW_VEC(kw_instruction_form) forms;
} kw_form_catalog;

/* Lists every form that is safe to try, and that no mechanism of the model stands for. This CPU may
 * lack some of them. */
kw_error *kw_form_catalog_init(const kw_model *model, const kw_hardware *hardware,
                               kw_form_catalog *catalog);
void kw_form_catalog_destroy(kw_form_catalog *catalog);

/* NULL if there is none. */
const kw_instruction_form *kw_form_named(const kw_form_catalog *catalog, const char *name);

/* The registers that nothing else may take: the base of each address, and the loop's counter. */
enum { KW_BASE_CODE = 6, KW_COUNTER_CODE = 15 };

/* Results go to a pool of registers by turns, or else to one that is spare. Sources are registers
 * that nothing writes. */
enum { KW_SPARE = -1 };
uint32_t kw_form_pool_size(const kw_instruction_form *form);

typedef struct kw_form_use {
    int result;   /* a place in the pool, or KW_SPARE */
    uint32_t fed; /* the operand that reads an earlier result, counting from 1; or 0 */
    int feeder;   /* that result's place */
} kw_form_use;

/* The instructions that kw_form_emit puts before each of the form's. */
static inline uint32_t kw_form_preparations(const kw_instruction_form *form) {
    return form->vector_index >= 0 ? 2 : form->feeds_itself;
}

static inline bool kw_form_has(const kw_instruction_form *form, kw_register_kind kind) {
    for (uint32_t i = 0; i < form->opcode.slot_count; i++)
        if (form->kinds[i] == kind)
            return true;
    return false;
}

static inline bool kw_form_is_scalar(const kw_instruction_form *form) {
    return !kw_form_has(form, KW_VECTOR_REGISTER) && !kw_form_has(form, KW_MASK_REGISTER);
}

/* Appends an instruction of the form, after any that must prepare its registers. False if it
 * cannot be had with those registers. */
bool kw_form_emit(const kw_form_catalog *catalog, const kw_instruction_form *form, kw_form_use use,
                  kw_pieces *pieces);

#endif
