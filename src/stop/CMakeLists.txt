# Stopping a running kernel. Exported kernels do not carry this.
target_sources(kw_core PRIVATE hook.c interrupt.c preempt.c watchdog.c)
