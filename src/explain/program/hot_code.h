/* The code of one file that a recording's samples fell in. */
#ifndef KW_EXPLAIN_PROGRAM_HOT_CODE_H
#define KW_EXPLAIN_PROGRAM_HOT_CODE_H

#include "explain/code/disassembly.h"
#include "explain/record/recording.h"

/* Why the file's code cannot be read, in words that follow its name; or NULL. */
const char *kw_unreadable_because(const kw_sampled_file *file, const kw_mc_objects *llvm,
                                  uint16_t elf_machine);

/* Reads each function that has `least_share` of the samples, and gives it and its steps their
 * shares. The disassembly is of the recording's file of that number. */
kw_error *kw_read_hot_code(const kw_recording *recording, uint32_t file, double least_share,
                           kw_disassembly *code);

/* trips.c: gives the cycles of x86-64 code the trips and iterations that the samples' registers
 * tell. False if no cycle got iterations. */
bool kw_estimate_trips(const kw_recording *recording, uint32_t file, const kw_disassembly *code);

#endif
