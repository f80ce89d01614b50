/* Wording that the verdicts, the terminal's report and the page share. Strings are in `arena`. */
#ifndef KW_EXPLAIN_PHRASES_H
#define KW_EXPLAIN_PHRASES_H

#include "base/arena.h"

#include <kernwright/explain.h>

/* To three digits: "0.25", "6", "1250". */
const char *kw_figure(double value, kw_arena *arena);

/* "1 cycle", "2.5 cycles" */
const char *kw_counted(double count, const char *noun, kw_arena *arena);

/* "3 MiB" */
const char *kw_byte_size(uint64_t bytes, kw_arena *arena);

/* "a.mlir:5", or else the function and the address. */
const char *kw_loop_place(const kw_loop *loop, kw_arena *arena);

/* Its function, and its object if that is not what was explained: "deflate of libz.so.1". */
const char *kw_loop_owner(const kw_explanation *explanation, const kw_loop *loop, kw_arena *arena);

/* "accumulate (stl_numeric.h:140) into total (sum.cpp:7)", or "" if it was not inlined. */
const char *kw_loop_inlining(const kw_loop *loop, kw_arena *arena);

/* "8 x f32", "256-bit" or "scalar" */
const char *kw_loop_width(const kw_loop *loop, kw_arena *arena);

/* Its size, vectors, spills and trips, in a sentence. */
const char *kw_loop_summary(const kw_report *report, const kw_loop *loop, kw_arena *arena);

/* What was explained, for which CPU, and how long it took, in a line. */
const char *kw_report_headline(const kw_report *report, kw_arena *arena);

/* Whether the time of a program's loop is a part of another's. */
bool kw_loop_holds(const kw_loop *outer, const kw_loop *inner);

/* The loop of `other` that does the job of the report's loop number `index`, or NULL. */
const kw_loop *kw_loop_counterpart(const kw_report *report, size_t index, const kw_report *other);

#endif
