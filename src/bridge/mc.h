/* What stands behind the handles of assembler.h. For its C++ files only. */
#ifndef KW_BRIDGE_MC_H
#define KW_BRIDGE_MC_H

#include "bridge/assembler.h"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/MCA/InstrBuilder.h>
#include <llvm/Support/SourceMgr.h>

#include <deque>

struct kw_mc_cpu {
    const llvm::Target *backend;
    llvm::Triple triple;
    std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
    std::unique_ptr<llvm::MCRegisterInfo> registers;
    std::unique_ptr<llvm::MCAsmInfo> syntax;
    std::unique_ptr<llvm::MCInstrInfo> opcodes;
    std::unique_ptr<llvm::MCInstrAnalysis> analysis;
    uint8_t resources[KW_MAX_RESOURCES + 1]; /* our number for each of LLVM's */
};

namespace kw {

/* What the expressions in instructions live in. */
struct Scope {
    Scope(const kw_mc_cpu &cpu, const kw_mc_visitor &visitor,
          const llvm::MCTargetOptions *options = nullptr);
    llvm::SourceMgr sources;
    llvm::MCContext context;
    std::unique_ptr<llvm::MCObjectFileInfo> sections;
    std::unique_ptr<llvm::MCCodeEmitter> encoder;
    std::unique_ptr<llvm::MCDisassembler> decoder;
};

/* Runs `work`. If LLVM calls a fatal error inside it, returns that, and leaks what
 * LLVM's own frames held. */
kw_error *guarded(llvm::function_ref<kw_error *()> work);

/* Runs the parser, inside `guarded`. A division that traps is a fatal error at its line. */
void run(llvm::MCAsmParser &parser);

llvm::MCTargetOptions target_options();

inline kw_span span_of(llvm::StringRef text) {
    return {text.data(), text.size()};
}

inline const char *keep(kw_arena *arena, llvm::StringRef text) {
    return kw_arena_string(arena, span_of(text));
}

template <typename Item> Item *allocate(kw_arena *arena, size_t count) {
    return static_cast<Item *>(kw_arena_alloc(arena, count, sizeof(Item)));
}

kw_error *cpu_create(const kw_mc_spec *spec, kw_arena *arena, kw_cpu *plain, kw_mc_details *details,
                     kw_mc_cpu **created);
size_t related(const kw_mc_cpu *cpu, uint16_t number, kw_mc_relation relation, uint16_t *registers);
void begin_block(kw_mc_reader *reader);
kw_error *describe(kw_mc_reader *reader, size_t number, const uint32_t *instruments,
                   size_t instrument_count, kw_arena *arena, kw_instruction *instruction);
bool read_opcode(const kw_mc_cpu *cpu, uint32_t number, kw_mc_opcode *plain);
kw_error *encode(kw_mc_reader *reader, uint32_t opcode, const kw_mc_operand *operands, size_t count,
                 kw_arena *arena, kw_span *bytes);

} // namespace kw

struct kw_mc_reader {
    const kw_mc_cpu &cpu;
    kw_reader_options options;
    std::unique_ptr<llvm::mca::InstrumentManager> manager;
    std::unique_ptr<llvm::mca::InstrPostProcess> quirks;
    std::unique_ptr<llvm::mca::InstrBuilder> builder;

    std::unique_ptr<llvm::MCInstPrinter> printer;
    unsigned syntax;
    llvm::DenseMap<unsigned, std::string> register_names{0}; /* in that syntax */

    std::unique_ptr<kw::Scope> scope;
    std::deque<llvm::MCInst> instructions;
    std::vector<llvm::mca::UniqueInstrument> instruments;
};

#endif
