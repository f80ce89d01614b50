/* The line in which the command line and Python show a long compile. It is inline so that the
 * library, which never prints, holds none of it. */
#ifndef KW_BASE_STATUS_LINE_H
#define KW_BASE_STATUS_LINE_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* False also for a job in the background, which would write over another's lines. */
static inline bool kw_has_status_line(void) {
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return false;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground <= 0 || foreground == getpgrp();
}

/* For `shows_progress`. A line that wrapped could not be erased. */
static inline void kw_show_status_line(void *context, const char *activity, double seconds) {
    (void)context;
    char line[128] = "";
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    if (activity)
        snprintf(line, sizeof line, "compiling for %.0f s: %s", seconds, activity);
    dprintf(STDERR_FILENO, "%.*s\033[K\r", window.ws_col - 1, line);
}

#endif
