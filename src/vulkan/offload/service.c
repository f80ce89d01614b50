#include "vulkan/offload/service.h"

#include "vulkan/device.h"
#include "vulkan/offload/host.h"
#include "vulkan/offload/kept.h"
#include "vulkan/offload/session.h"
#include "vulkan/offload/shared.h"

const kw_vulkan_service kw_vulkan_exports = {
    .host = &kw_host,
    .list = kw_adapter_list,
    .keep = kw_kept_store,
    .fetch = kw_kept_fetch,
    .forget = kw_kept_forget,
    .keep_results = kw_session_keep_results,
    .read_usage = kw_shared_read_usage,
    .take_times = kw_shared_take_times,
};
