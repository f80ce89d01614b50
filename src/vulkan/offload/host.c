#include "vulkan/offload/host.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#pragma weak kw_rt_fail
#pragma weak kw_rt_current_call

kw_vulkan_host kw_host = {kw_rt_fail, kw_rt_current_call};

kw_rt_call *kw_host_call(void) {
    return kw_host.current_call ? kw_host.current_call() : NULL;
}

kw_rt_device_options kw_host_device_options(void) {
    const kw_rt_call *call = kw_host_call();
    return call && call->device ? *call->device : (kw_rt_device_options){0};
}

void kw_host_raise(kw_error *error) {
    if (!error)
        return;
    if (!kw_host.fail) {
        fprintf(stderr, "kernwright: %s\n", error->report);
        exit(EXIT_FAILURE);
    }

    /* The host reads these after this frame is gone. */
    static _Thread_local char file[PATH_MAX], text[1024];
    static _Thread_local kw_rt_site site;
    kw_location at = error->location;
    kw_error_kind kind = error->kind;
    snprintf(file, sizeof file, "%s", at.file ? at.file : "");
    snprintf(text, sizeof text, "%s", error->message);
    site = (kw_rt_site){at.file ? file : NULL, text, at.line, at.column, KW_RT_DEVICE};
    kw_error_destroy(error);
    kw_host.fail(&site, kind, 0);
}
