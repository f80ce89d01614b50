/* `kernwright devices`: lists what --device can name. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/output.h"

#include <kernwright/device.h>

static json_t *as_json(const kw_device_info *device, const char *name) {
    return json_pack("{ss sb ss so so ss ss sI sI sI sI}", "device", name, "preferred",
                     device->preferred, "kind", device->kind, "name", kw_json_text(device->name),
                     "driver", kw_json_text(device->driver), "version", device->version, "types",
                     device->types, "memory", (json_int_t)device->memory, "max_array",
                     (json_int_t)device->max_array, "max_workgroup_size",
                     (json_int_t)device->max_workgroup_size, "max_workgroup_memory",
                     (json_int_t)device->max_workgroup_memory);
}

static void print_line(const kw_device_info *device, const char *name) {
    const double mebibyte = 1 << 20;
    printf("%-9s %s (%s%s); %s, Vulkan %s; %.0f MiB, arrays to %.0f MiB; %s\n", name, device->name,
           device->kind, device->preferred ? ", the default" : "", device->driver, device->version,
           (double)device->memory / mebibyte, (double)device->max_array / mebibyte, device->types);
}

kw_error *kw_verb_devices(kw_invocation *invocation) {
    static const kw_flag flags[] = {{"json", NULL, kw_flag_switch, 0, "print JSON"}, {0}};
    bool json = false;
    const kw_command command = {
        "kernwright devices [--json]",
        "Lists the Vulkan devices, one a line, by the names that --device takes. Plain `vulkan`\n"
        "means the default: a discrete GPU if there is one.",
        "kernwright devices\nkernwright run matmul.mlir --device vulkan:0 --in a.npy --in b.npy",
        (kw_flag_group[]){{"Flags", flags, &json}, {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    if (operands.count)
        return kw_error_create(KW_ERROR_USAGE, "devices takes no '%s'", operands.items[0]);

    kw_device_info *devices;
    size_t count;
    KW_TRY(kw_device_list(&devices, &count));
    json_t *list = json ? json_array() : NULL;
    for (const kw_device_info *device = devices; device < devices + count; device++) {
        const char *name = kw_arena_format(&invocation->arena, "vulkan:%u", device->index);
        if (json)
            json_array_append_new(list, as_json(device, name));
        else
            print_line(device, name);
    }
    if (json)
        kw_json_print(list);
    free(devices);
    return NULL;
}
