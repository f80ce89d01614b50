/* How a job ends. Whatever happens to it, short of SIGKILL, it sends one reply and exits. */
#ifndef KW_COMPILER_ANSWER_H
#define KW_COMPILER_ANSWER_H

#include "base/text.h"

#include <kernwright/error.h>

/* From now on the reply goes to `fd`, and a crash, a fatal error of LLVM's, or passing the limit on
 * time or memory becomes one. */
void kw_answer_to(int fd);

/* What the job is doing, for the reply to a crash: "optimizing". */
void kw_set_activity(const char *activity);

/* Lets the job improve on the message of a fatal error. `explain` may return NULL. */
typedef kw_error *kw_fatal_explainer(const char *reason, void *context);
void kw_explain_fatal_errors(kw_fatal_explainer *explain, void *context);

/* What LLVM and MLIR have printed since kw_answer_to. */
kw_span kw_printed(void);

_Noreturn void kw_answer(const kw_error *error, kw_span output);

/* From now on, tells the caller of the activity several times a second. */
void kw_report_activities(void);

/* Runs `work` in a child process, which starts with a copy of all that this one has, and answers
 * on `answer` as a job answers the library. */
typedef kw_error *kw_child_job(void *context, kw_text *output);
kw_error *kw_start_child_job(kw_child_job *work, void *context, int *answer);

/* Waits for that answer, and closes it. `output` points into `reply`. */
kw_error *kw_finish_child_job(int answer, kw_text *reply, kw_span *output);

#endif
