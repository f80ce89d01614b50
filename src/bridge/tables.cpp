/* Reads triples and subtarget tables from LLVM's MC layer. It builds against LLVM 14 to 22. */
#include "bridge/tables.h"
#include "bridge/backends.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#if LLVM_VERSION_MAJOR >= 16
#include <llvm/TargetParser/Host.h>
#else
#include <llvm/Support/Host.h>
#endif
#if LLVM_VERSION_MAJOR == 19
#include <llvm/TargetParser/AArch64TargetParser.h>
#endif

#include <cstring>
#include <pthread.h>

using namespace llvm;

namespace {

/* Older LLVMs have no accessors for these tables, and none has one for the aliases. An explicit
 * instantiation may name a private member, and its friend hands that member out. */
template <typename Tag, auto member> struct Expose {
    friend const auto &table(const MCSubtargetInfo &subtarget, Tag) {
        return subtarget.*member;
    }
};
#define EXPOSE(Member)                                                                             \
    struct Member {};                                                                              \
    const auto &table(const MCSubtargetInfo &, Member);                                            \
    template struct Expose<Member, &MCSubtargetInfo::Member>

EXPOSE(ProcFeatures);
EXPOSE(ProcDesc);
#if LLVM_VERSION_MAJOR >= 20
EXPOSE(ProcNames);
#endif

#if LLVM_VERSION_MAJOR >= 22
Triple as_argument(const Triple &triple) {
    return triple;
}
#else
std::string as_argument(const Triple &triple) {
    return triple.str();
}
#endif

std::unique_ptr<MCSubtargetInfo> create_subtarget(const char *text, const char *cpu,
                                                  const char *features) {
    Triple triple(text);
    const Target *backend = kw::find_backend(triple, kw::Need::tables);
    return std::unique_ptr<MCSubtargetInfo>(
        backend->createMCSubtargetInfo(as_argument(triple), cpu, features));
}

kw_feature_set plain_set(const FeatureBitset &bits) {
    static_assert(sizeof bits == MAX_SUBTARGET_WORDS * sizeof(uint64_t) &&
                  sizeof bits <= sizeof(kw_feature_set));
    kw_feature_set set = {};
    std::memcpy(set.words, &bits, sizeof bits);
    return set;
}

char *plain_string(StringRef string) {
    return strdup(string.str().c_str());
}

void parse_triple(const char *text, kw_triple *plain) {
    static_assert(int(Triple::LastArchType) < KW_ARCHITECTURE_LIMIT);
    Triple triple(Triple::normalize(text));
    *plain = {plain_string(triple.str()),
              {triple.getArch(), triple.getVendor(), triple.getOS(), triple.getEnvironment()},
              kw::find_backend(triple, kw::Need::name) != nullptr};
}

template <typename Part> const char *name_of(StringRef name(Part), unsigned number, Part last) {
    return number <= last ? name(Part(number)).data() : nullptr;
}

const char *part_name(kw_triple_part part, unsigned number) {
    switch (part) {
    case KW_TRIPLE_ARCHITECTURE:
        return name_of(Triple::getArchTypeName, number, Triple::LastArchType);
    case KW_TRIPLE_VENDOR:
        return name_of(Triple::getVendorTypeName, number, Triple::LastVendorType);
    case KW_TRIPLE_SYSTEM:
        return name_of(Triple::getOSTypeName, number, Triple::LastOSType);
    default:
        return name_of(Triple::getEnvironmentTypeName, number, Triple::LastEnvironmentType);
    }
}

void read_rows(const char *triple, kw_table_rows *rows) {
    *rows = {};
    auto subtarget = create_subtarget(triple, "", "");
    if (!subtarget)
        return;
    auto features = table(*subtarget, ProcFeatures());
    rows->features =
        static_cast<kw_feature_row *>(safe_calloc(features.size(), sizeof(kw_feature_row)));
    for (const SubtargetFeatureKV &feature : features)
        rows->features[rows->feature_count++] = {feature.Key, feature.Desc, feature.Value,
                                                 plain_set(feature.Implies.getAsBitset())};

    auto cpus = table(*subtarget, ProcDesc());
#if LLVM_VERSION_MAJOR >= 20
    auto names = table(*subtarget, ProcNames());
#else
    std::vector<StringRef> names;
#endif
#if LLVM_VERSION_MAJOR == 19
    if (Triple(triple).isAArch64())
        for (const AArch64::Alias &alias : AArch64::CpuAliases)
            names.push_back(alias.AltName);
#endif
    rows->cpus =
        static_cast<kw_cpu_row *>(safe_calloc(cpus.size() + names.size(), sizeof(kw_cpu_row)));
    for (const SubtargetSubTypeKV &cpu : cpus)
        rows->cpus[rows->cpu_count++] = {cpu.Key, false, plain_set(cpu.Implies.getAsBitset()),
                                         plain_set(cpu.TuneImplies.getAsBitset())};
    for (StringRef name : names) /* each is a whole literal, so it ends in a NUL */
        if (auto cpu = lower_bound(cpus, name); cpu == cpus.end() || name != cpu->Key)
            rows->cpus[rows->cpu_count++] = {name.begin(), true, {}, {}};
}

char *evaluate(const char *triple, const char *cpu, const char *features, kw_feature_set *enabled) {
    /* These two back ends fill in defaults in their target machines, above the MC layer. */
    Triple parsed(triple);
    std::string all = parsed.isPPC64() ? std::string("+64bit,") + features : features;
    if (parsed.getArch() == Triple::avr && !cpu[0])
        cpu = "avr2";
    auto subtarget = create_subtarget(triple, cpu, all.c_str());
    *enabled = subtarget ? plain_set(subtarget->getFeatureBits()) : kw_feature_set{};
    return plain_string(subtarget ? subtarget->getCPU() : cpu);
}

char *host_triple() {
    return plain_string(sys::getProcessTriple());
}

char *host_cpu() {
    return plain_string(sys::getHostCPUName());
}

void host_features(kw_host_feature_visitor *visit, void *context) {
#if LLVM_VERSION_MAJOR >= 19
    StringMap<bool> features = sys::getHostCPUFeatures();
#else
    StringMap<bool> features;
    sys::getHostCPUFeatures(features);
#endif
    for (const auto &feature : features)
        visit(context, feature.getKeyData(), feature.getValue());
}

void register_backends() {
    for (size_t i = 0; i < kw_backend_count; i++)
        kw_backends[i].start_info();
}

} // namespace

const Target *kw::find_backend(const Triple &triple, Need need) {
    /* Unlike a mutex, pthread_once recovers when a fork catches another thread inside it. */
    static pthread_once_t registered;
    static struct {
        pthread_once_t tables, assembly;
    } started[KW_ARCHITECTURE_LIMIT];

    pthread_once(&registered, register_backends);
    std::string reason;
    const Target *target = TargetRegistry::lookupTarget(as_argument(triple), reason);
    if (!target || need == Need::name)
        return target;

    /* Only PowerPC registers under another name than that of its library. */
    StringRef name = triple.isPPC() ? "PowerPC" : target->getBackendName();
    for (size_t i = 0; i < kw_backend_count; i++) {
        if (!name.equals_insensitive(kw_backends[i].name))
            continue;
        pthread_once(&started[i].tables, kw_backends[i].start_tables);
        if (need == Need::assembly)
            pthread_once(&started[i].assembly, kw_backends[i].start_assembly);
    }
    return target;
}

KW_API const kw_tables kw_llvm_tables = {LLVM_VERSION_STRING, LLVM_VERSION_MAJOR, parse_triple,
                                         part_name,           read_rows,          evaluate,
                                         host_triple,         host_cpu,           host_features};
