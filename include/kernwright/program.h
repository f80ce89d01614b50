/* Sampling any program, with its threads, children and libraries. It needs no privileges.
 *
 *     kw_record_program((char *[]){"gzip", "-k", "big.tar", NULL}, NULL, &recording);
 *     kw_explain_recording(recording, NULL, &explanation);
 *     kw_recording_destroy(recording);
 *
 * Safe from any thread, though one recording is for one thread at a time. */
#ifndef KERNWRIGHT_PROGRAM_H
#define KERNWRIGHT_PROGRAM_H

#include <kernwright/explain.h>
#include <kernwright/profile.h>

/* Where a run's time went. It keeps the files of the code open. */
typedef struct kw_recording kw_recording;

/* When zeroed: the program shares the caller's standard streams. */
typedef struct kw_record_options {
    double seconds;     /* the most; 0 for 30 with a program, and 3 with a process */
    uint32_t frequency; /* samples in a second of each thread's time; 0 for 800 */
    bool stacks;        /* also record each sample's callers, by frame pointers */
    int output;         /* a descriptor for the program's standard output; 0 for the caller's */

    /* May be NULL. It is asked some ten times a second, and true ends the recording. */
    bool (*gives_up)(void *context, double seconds);
    void *context;
} kw_record_options;

/* Runs the command, which ends with NULL and is looked for as a shell does. A program that fails or
 * crashes is no error. Once the time is up, or if the caller dies, the program and all that it
 * started are ended. `options` may be NULL. */
KW_API kw_error *kw_record_program(char *const *command, const kw_record_options *options,
                                   kw_recording **recording);

/* Samples a process that is running, and leaves it so. */
KW_API kw_error *kw_record_process(int pid, const kw_record_options *options,
                                   kw_recording **recording);

/* Reads the file or folder that `perf record` wrote, for its first event. */
KW_API kw_error *kw_recording_read(const char *path, kw_recording **recording);

/* Accepts NULL. */
KW_API void kw_recording_destroy(kw_recording *recording);

/* The options that concern a kernel do not count, but `module.compile.entries` picks functions. The
 * explanation does not need the recording. */
KW_API kw_error *kw_explain_recording(const kw_recording *recording,
                                      const kw_explain_options *options,
                                      kw_explanation **explanation);

/* Shares are of all samples. */
typedef struct kw_program_profile {
    const char *name;
    kw_hotspots functions;    /* whose origin has the path of the ELF file, and no location */
    kw_hotspots lines;        /* the user's own, as in a kw_loop */
    kw_hotspots instructions; /* with an address in their file, and their text for a `stack` */
    kw_hotspots stacks;
    double seconds, unplaced_share; /* by the wall's clock, or 0; and the share with no line */
    uint64_t samples;
    uint32_t threads;
    kw_names notes;
} kw_program_profile;

/* The profile lives as long as the recording. Of the options, which may be NULL, only
 * `debug_folder` counts. */
KW_API kw_error *kw_profile_recording(kw_recording *recording, const kw_explain_options *options,
                                      const kw_program_profile **profile);

#endif
