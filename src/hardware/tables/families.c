/* The families. Where one is `checked`, its latencies and stalls were fitted to the measurements
 * that its `evidence` names, and the others take those of their nearest checked kin. Widths and the
 * sizes of buffers are the figures commonly quoted; only those that the measurements reach are
 * confirmed. */
#include "hardware/tables/family.h"

#include "base/memory.h"
#include "base/text.h"
#include "hardware/tables/pattern.h"
#include "hardware/tables/traits.h"

// clang-format off
#define PORT(number, role) {'0' + (number), "p" #number, "*Port{,0}" #number, KW_UNIT_##role}
#define EIGHT_PORTS \
    PORT(0, INTEGER), PORT(1, INTEGER), PORT(2, MEMORY), PORT(3, MEMORY), \
    PORT(4, MEMORY), PORT(5, INTEGER), PORT(6, INTEGER), PORT(7, MEMORY)
#define DIVIDERS \
    {'d', "divider", "*{SB,HW,BW,SKL,SKX,ICX}Divider", KW_UNIT_SIDE}, \
    {'f', "fp-divider", "*FPDivider", KW_UNIT_SIDE}
#define COMMIT(halves) {'c', "store-commit", NULL, KW_UNIT_SIDE, halves}

static const kw_execution_unit ivy_bridge[] = {
    PORT(0, INTEGER), PORT(1, INTEGER),
    {'2', "p2", "*Port23", KW_UNIT_MEMORY}, {'3', "p3", "*Port23", KW_UNIT_MEMORY},
    PORT(4, MEMORY), PORT(5, INTEGER), DIVIDERS, {0}};
static const kw_execution_unit haswell[] = {EIGHT_PORTS, DIVIDERS, {0}};
static const kw_execution_unit ice_lake[] = {
    EIGHT_PORTS, PORT(8, MEMORY), PORT(9, MEMORY), DIVIDERS, COMMIT(2), {0}};
static const kw_execution_unit golden_cove[] = {
    EIGHT_PORTS, PORT(8, MEMORY), PORT(9, MEMORY),
    {'A', "p10", "*Port10", KW_UNIT_MEMORY}, {'B', "p11", "*Port11"}, DIVIDERS, COMMIT(2),
    {'k', "cache-bank", NULL, KW_UNIT_SIDE, 2}, {0}};

#define FP(number) {'0' + (number), "fp" #number, "*FP{,U}" #number, KW_UNIT_VECTOR}
#define ZEN_UNITS(addresses, stores) \
    {'a', "alu0", "*ALU0"}, {'b', "alu1", "*ALU1"}, {'e', "alu2", "*ALU2"}, {'g', "alu3", "*ALU3"}, \
    FP(0), FP(1), FP(2), FP(3), \
    {'d', "divider", "*Divider", KW_UNIT_SIDE}, \
    {'x', "agu", "*{AGU?,LSU,Load,Store,FPSt}", KW_UNIT_MEMORY, addresses}, \
    {'s', "store", NULL, KW_UNIT_MEMORY, stores}
#define LATE_ZEN_UNITS(stores) \
    {'j', "branch", "*BRU1"}, {'4', "fp-store", "*FP45", KW_UNIT_VECTOR, stores}, \
    {'v', "fp-load", NULL, KW_UNIT_SIDE, 2}

static const kw_execution_unit zen[] = {ZEN_UNITS(2, 1), {0}};
static const kw_execution_unit zen_2[] = {ZEN_UNITS(3, 1), {'l', "load", NULL, KW_UNIT_SIDE, 2}, {0}};
static const kw_execution_unit zen_3[] = {ZEN_UNITS(3, 2), LATE_ZEN_UNITS(1), COMMIT(1), {0}};
static const kw_execution_unit zen_5[] = {
    ZEN_UNITS(4, 2), LATE_ZEN_UNITS(2), {'h', "alu4", "*ALU2"}, {'i', "alu5", "*ALU3"}, {0}};

static const kw_shortcut golden_shortcuts[] = {
    {KW_TRAIT_FLOAT_SUM, {KW_TRAIT_FLOAT_SUM, 1}}, {KW_TRAIT_WHOLE_SHIFT, {KW_TRAIT_FOLDS, -2}}, {0}};
static const kw_shortcut zen_shortcuts[] = {
    {KW_TRAIT_FLOATING, {KW_TRAIT_INTEGRAL, -1}}, {KW_TRAIT_INTEGRAL, {KW_TRAIT_FLOATING, -1}}, {0}};
static const kw_shortcut zen_5_shortcuts[] = {{KW_TRAIT_FLOAT_SUM, {KW_TRAIT_FLOAT_SUM, 1}}, {0}};

enum {
    MOVES = KW_TRAIT_MOVE | KW_TRAIT_VECTOR_MOVE,
    INTEL_MOVES = MOVES | KW_TRAIT_BYTE_MOVE,
    COMPARISONS = KW_TRAIT_TEST | KW_TRAIT_COMPARE,
    INTEL_FUSES = COMPARISONS | KW_TRAIT_AND | KW_TRAIT_ADD | KW_TRAIT_SUBTRACT | KW_TRAIT_STEP,
};

enum { ANY_CONDITION = 0xffff, ON_SEVERAL_FLAGS = 0xf0c0 };
#define LATE_CMOV(conditions) .flags_to_cmov = {.cycles = -1}, .late_conditions = (conditions)

#define ON_BHIVE(cpu) \
    .checked = true, .evidence = "hardware model, checked against BHive's measurements of " cpu
#define ON_MEASURE(cpu) \
    .checked = true, .evidence = "hardware model, checked against `kernwright measure` on " cpu
#define UNCHECKED .evidence = "hardware model, not checked against measurements"

#define INTEL_DECODERS(bytes, count, micro_ops) \
    .window = (bytes), .window_holds = (bytes) == 16 ? 5 : 0, .prefix_stall = 3, \
    .decoders = (count), .decoded = (micro_ops), .one_complex_decoder = true, \
    .longest_decoded = 4, .microcode_switch = 2
#define FOUR_ALUS .arithmetic = "0156", .branch = "06", .taken_branch = "6"
#define CORE_LATENCIES(forwarded) \
    .wide_bytes = 32, .load_latency = 5, .chased_load_latency = 4, .vector_load_latency = 6, \
    .wide_load_latency = 7, .forwarding = (forwarded), .vector_forwarding = (forwarded) + 1, \
    .wide_forwarding = (forwarded) + 2, .failed_forwarding = 15
#define HASWELL_PIPES .load = "23", .store_address = "237", .indexed_address = "23", .store = "4"
#define HASWELL \
    .units = haswell, FOUR_ALUS, .reorder_buffer = 192, .scheduler = 60, \
    .front_end = {INTEL_DECODERS(16, 4, 4), .defers_fusible = true, .pops_r12_alone = true, \
                  .cache_width = 4, .cache_size = 1536, .loop_buffer = 56}, \
    .renamer = {4, INTEL_MOVES, INTEL_FUSES}, \
    .memory = {HASWELL_PIPES, CORE_LATENCIES(5), .drain = 19}
#define COVE_MEMORY \
    .store_address = "78", .store = "49", .wide_store = "4 +9", .commit = "c", .granule = 64, \
    .longest_run = 2, .wide_bytes = 64, .load_latency = 5, .vector_load_latency = 7, \
    .wide_load_latency = 8, .forwarding = 5, .renames = KW_RENAMES_MEMORY, .drain = 19
#define GOLDEN_COVE(moves) \
    .with_second_fma = "*rapids*", .varies = true, .lent_to_wide = "1", \
    .units = golden_cove, .arithmetic = "0156B", .branch = "06", .taken_branch = "06", \
    .reorder_buffer = 512, .scheduler = 97, .listed_loads = {7, 8}, \
    .front_end = {INTEL_DECODERS(32, 6, 6), .cache_width = 8, .cache_size = 4096, \
                  .loop_buffer = 144}, \
    .renamer = {6, INTEL_MOVES | KW_TRAIT_FOLDS, INTEL_FUSES, .splitters = 3, .fuses_moves = (moves)}, \
    .memory = {.load = "23A", .wide_load = "23", .bank = "k", COVE_MEMORY, \
               .vector_forwarding = 5, .wide_forwarding = 7, .failed_forwarding = 20}, \
    .shortcuts = golden_shortcuts

#define ZEN_FRONT_END(width, size) \
    .front_end = {.window = 16, .decoders = 4, .decoded = 8, .longest_decoded = 2, \
                  .cache_width = (width), .cache_size = (size), .cache_by_lines = true}
#define ZEN_LATENCIES \
    .load_latency = 4, .scaled_load_latency = 5, .vector_load_latency = 8, .forwarding = 6, \
    .vector_forwarding = 9, .wide_forwarding = 10, .failed_forwarding = 18, .drain = 7
#define EARLY_ZEN_CORE \
    .arithmetic = "abeg", .branch = "ag", .taken_branch = "ag", .listed_loads = {7, 7}, \
    .vector_scheduler = 100, .vector_registers = 128, \
    .renamer = {5, MOVES, COMPARISONS, .fuses_any = true, .macro_ops = true}
#define EARLY_ZEN_MEMORY \
    .store_address = "x", .store = "s", .vector_store = "2 +s", .wide_bytes = 32, ZEN_LATENCIES
#define LATE_ZEN_RENAMER MOVES, INTEL_FUSES | KW_TRAIT_OR, .fuses_any = true, .macro_ops = true
#define LATE_ZEN_PIPES \
    .load = "x", .vector_load = "x +v", .store_address = "x", .store = "s", .vector_store = "4 +s"
#define ZEN_3_CORE \
    .units = zen_3, .arithmetic = "abeg", .branch = "aj", .taken_branch = "aj", \
    .scheduler = 96, .vector_scheduler = 64, .shortcuts = zen_shortcuts, \
    .renamer = {6, LATE_ZEN_RENAMER}
#define ZEN_3_MEMORY \
    LATE_ZEN_PIPES, .commit = "c", .granule = 32, .narrow_commit = 5, \
    .renames = KW_RENAMES_STACK, ZEN_LATENCIES

static const kw_cpu_family families[] = {
    {KW_IVY_BRIDGE, "Ivy Bridge", "ivybridge core-avx-i core_3rd_gen_avx", ON_BHIVE("Ivy Bridge"),
     .units = ivy_bridge, .arithmetic = "015", .branch = "5", .taken_branch = "5",
     .reorder_buffer = 168, .scheduler = 54,
     .front_end = {INTEL_DECODERS(16, 4, 4), .defers_fusible = true, .pops_r12_alone = true,
                   .cache_width = 4, .cache_size = 1536, .loop_buffer = 56,
                   .whole_cycle_loops = true},
     .renamer = {4, INTEL_MOVES, INTEL_FUSES, .unfuses_all_indexed = true}, LATE_CMOV(ANY_CONDITION),
     .memory = {.load = "23", .wide_load = "23*2", .store_address = "23", .store = "4",
                .wide_store = "4*2", CORE_LATENCIES(5), .drain = 22}},

    {KW_HASWELL, "Haswell", "haswell core-avx2 core_4th_gen_avx*", ON_BHIVE("Haswell"), HASWELL,
     LATE_CMOV(ANY_CONDITION)},

    {KW_BROADWELL, "Broadwell", "broadwell core_5th_gen_avx*", UNCHECKED, HASWELL},

    {KW_SKYLAKE, "Skylake", "skylake{,?avx512} skx cascadelake cooperlake cannonlake",
     .with_second_fma = "skylake?avx512 skx cascadelake cooperlake", .varies = true,
     .lent_to_wide = "1", ON_BHIVE("client Skylake, which has no AVX-512"),
     .units = haswell, FOUR_ALUS, .reorder_buffer = 224, .scheduler = 97,
     .front_end = {INTEL_DECODERS(16, 4, 5), .cache_width = 6, .cache_size = 1536,
                   .jump_erratum = true},
     .renamer = {4, INTEL_MOVES, INTEL_FUSES},
     .memory = {HASWELL_PIPES, CORE_LATENCIES(4), .drain = 18}},

    {KW_ICE_LAKE, "Ice Lake", "icelake?{client,server} rocketlake tigerlake",
     .with_second_fma = "icelake?server", .varies = true, .lent_to_wide = "1",
     .evidence = "hardware model, fitted to four measured loops but not checked on others",
     .units = ice_lake, FOUR_ALUS, .reorder_buffer = 352, .scheduler = 80,
     .front_end = {INTEL_DECODERS(16, 4, 5), .cache_width = 6, .cache_size = 2304,
                   .loop_buffer = 70},
     .renamer = {5, KW_TRAIT_VECTOR_MOVE, INTEL_FUSES},
     .memory = {.load = "23", COVE_MEMORY, .vector_forwarding = 6, .wide_forwarding = 10,
                .failed_forwarding = 18, .renamed_forwarding = 1}},

    {KW_GOLDEN_COVE, "Golden Cove", "{alder,raptor}lake {sapphire,emerald}rapids",
     .evidence = "hardware model, checked only on its successor, Granite Rapids", GOLDEN_COVE(false)},

    {KW_REDWOOD_COVE, "Redwood Cove", "meteorlake graniterapids*",
     ON_MEASURE("a Granite Rapids Xeon"), GOLDEN_COVE(true)},

    {KW_ZEN, "Zen", "znver1", UNCHECKED,
     .units = zen, EARLY_ZEN_CORE, .reorder_buffer = 192, .scheduler = 84, ZEN_FRONT_END(8, 2048),
     .memory = {.load = "x", .wide_load = "x*2", .wide_store = "2*2 +s*2", EARLY_ZEN_MEMORY}},

    {KW_ZEN_2, "Zen 2", "znver2", UNCHECKED,
     .units = zen_2, EARLY_ZEN_CORE, .reorder_buffer = 224, .scheduler = 92, ZEN_FRONT_END(8, 4096),
     .memory = {.load = "x +l", .renames = KW_RENAMES_MEMORY, EARLY_ZEN_MEMORY}},

    {KW_ZEN_3, "Zen 3", "znver3",
     ON_MEASURE("an EPYC"),
     ZEN_3_CORE, ZEN_FRONT_END(8, 4096), .reorder_buffer = 256, .vector_registers = 128,
     .memory = {ZEN_3_MEMORY, .wide_bytes = 32},
     .crowding = {0.45F, 0.137F, 0.22F}},

    {KW_ZEN_4, "Zen 4", "znver4", UNCHECKED,
     ZEN_3_CORE, ZEN_FRONT_END(9, 6912), .reorder_buffer = 320, .vector_registers = 160,
     .memory = {ZEN_3_MEMORY, .wide_bytes = 64, .wide_load = "x +v*2", .wide_store = "4*2"}},

    /* Its instructions are in measured/znver5.txt. */
    {KW_ZEN_5, "Zen 5", "znver5", ON_MEASURE("an EPYC"),
     .units = zen_5, .arithmetic = "abeghi", .branch = "ajg", .taken_branch = "aj",
     .front_end = {.window = 32, .decoders = 4, .decoded = 8, .longest_decoded = 2,
                   .cache_size = 6144, .fetch_holds = 12, .takes_two_jumps = true},
     .renamer = {8, LATE_ZEN_RENAMER, .fuses_moves = true},
     .reorder_buffer = 448, .scheduler = 144, .vector_scheduler = 114, .vector_registers = 352,
     .memory = {LATE_ZEN_PIPES, .wide_store = "4*2 +s*2 +v", .wide_bytes = 64, .load_latency = 4,
                .scaled_load_latency = 5, .vector_load_latency = 8, .forwarding = 6,
                .vector_forwarding = 9, .wide_forwarding = 11, .renames = KW_RENAMES_UPDATES,
                .failed_forwarding = 14, .drain = 20},
     .shortcuts = zen_5_shortcuts,
     .least_vector_latency = 2, LATE_CMOV(ON_SEVERAL_FLAGS), .halves_wide_work = true},
};
// clang-format on

const kw_cpu_family *kw_family_of(const char *cpu) {
    for (size_t i = 0; i < KW_COUNT(families); i++)
        if (kw_pattern_matches(families[i].cpus, cpu))
            return &families[i];
    return NULL;
}

const kw_cpu_family *kw_family_named(kw_span name) {
    for (size_t i = 0; i < KW_COUNT(families); i++)
        if (kw_span_is(name, families[i].name))
            return &families[i];
    return NULL;
}

kw_variant kw_variant_usual(const kw_cpu_family *family, const char *cpu) {
    return (kw_variant){kw_pattern_matches(family->with_second_fma, cpu),
                        family->renamer.eliminates & KW_TRAIT_MOVE};
}
