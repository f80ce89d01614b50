/* Reads what LLVM's tables, and its InstrBuilder, say of one instruction on one CPU. */
#include "bridge/mc.h"

#include <llvm/MC/MCSymbol.h>
#include <llvm/MC/MCValue.h>
#include <llvm/Support/DJB.h>

using namespace llvm;
using kw::keep;

namespace {

/* InstrBuilder prints a warning at the first call and return, unless these private flags are off.
 * An explicit instantiation may name them. */
void silence(mca::InstrBuilder &builder);
template <auto calls, auto returns> struct Silencer {
    friend void silence(mca::InstrBuilder &builder) {
        builder.*calls = builder.*returns = false;
    }
};
template struct Silencer<&mca::InstrBuilder::FirstCallInst, &mca::InstrBuilder::FirstReturnInst>;

void read_operands(const MCInst &source, const MCInstrDesc &opcode, kw_arena *arena,
                   kw_instruction &plain) {
    auto *operands = kw::allocate<kw_mc_operand>(arena, source.size());
    plain.operands = operands;
    for (const MCOperand &operand : source) {
        unsigned i = plain.operand_count++;
        if (operand.isReg())
            operands[i] = {KW_MC_REGISTER, false, operand.getReg().id()};
        else if (operand.isImm())
            operands[i] = {KW_MC_IMMEDIATE, false, operand.getImm()};
        else if (MCValue place; operand.isExpr() &&
                                operand.getExpr()->evaluateAsRelocatable(place, nullptr) &&
                                place.getAddSym())
            operands[i] = {KW_MC_SYMBOL, false,
                           (int64_t(djbHash(place.getAddSym()->getName())) << 24) +
                               int32_t(place.getConstant())};
        operands[i].in_address =
            i < opcode.getNumOperands() && opcode.operands()[i].OperandType == MCOI::OPERAND_MEMORY;
    }
}

void read_table(const kw_mc_cpu &cpu, const MCSchedClassDesc &row, kw_arena *arena,
                kw_instruction &plain) {
    const MCSubtargetInfo &subtarget = *cpu.subtarget;
    auto &table = plain.table;
    table.micro_ops = row.NumMicroOps;
    table.latency = MCSchedModel::computeInstrLatency(subtarget, row) +
                    MCSchedModel::getForwardingDelayCycles(subtarget.getReadAdvanceEntries(row));
    table.bypass_latency = table.latency - MCSchedModel::getBypassDelayCycles(subtarget, row);
    table.reciprocal_throughput = MCSchedModel::getReciprocalThroughput(subtarget, row);

    auto *uses = kw::allocate<kw_table_use>(arena, row.NumWriteProcResEntries);
    table.uses = uses;
    for (const auto &use :
         ArrayRef(subtarget.getWriteProcResBegin(&row), row.NumWriteProcResEntries))
        uses[table.use_count++] = {cpu.resources[use.ProcResourceIdx], use.AcquireAtCycle,
                                   use.ReleaseAtCycle};
}

kw_register_read plain_read(const MCSubtargetInfo &subtarget, const mca::ReadState &read,
                            kw_arena *arena) {
    const auto &row = *subtarget.getSchedModel().getSchedClassDesc(read.getSchedClass());
    SmallVector<kw_bypass, 16> bypasses;
    for (const MCReadAdvanceEntry &entry : subtarget.getReadAdvanceEntries(row))
        if (entry.UseIdx == read.getDescriptor().UseIndex)
            bypasses.push_back({entry.WriteResourceID, entry.Cycles});
    void *kept = bypasses.empty()
                     ? nullptr
                     : kw_arena_copy(arena, bypasses.data(), bypasses.size(), sizeof(kw_bypass));
    return {read.getRegisterID(), read.isIndependentFromDef(), uint32_t(bypasses.size()),
            static_cast<kw_bypass *>(kept)};
}

/* Not every in-order back end can print a register on its own. */
const char *register_name(kw_mc_reader &reader, unsigned number, kw_arena *arena) {
    if (!number || !reader.cpu.subtarget->getSchedModel().isOutOfOrder())
        return nullptr;
    std::string &name = reader.register_names[number];
    if (name.empty()) {
        raw_string_ostream stream(name);
        reader.printer->printRegName(stream, number);
    }
    return keep(arena, name);
}

void read_behaviour(kw_mc_reader &reader, const mca::Instruction &built, kw_arena *arena,
                    kw_instruction &plain) {
    const mca::InstrDesc &shape = built.getDesc();
    plain.micro_ops = shape.NumMicroOps;
    plain.latency = shape.MaxLatency;
    plain.groups = shape.UsedProcResGroups;
    plain.buffers = shape.UsedBuffers;
    plain.issues_at_dispatch = shape.MustIssueImmediately || shape.isZeroLatency();
    plain.loads = built.getMayLoad();
    plain.stores = built.getMayStore();
    plain.has_side_effects = built.getHasSideEffects();
    plain.load_barrier = built.isALoadBarrier();
    plain.store_barrier = built.isAStoreBarrier();
    plain.begins_group = built.getBeginGroup();
    plain.ends_group = built.getEndGroup();
    plain.retires_out_of_order = built.getRetireOOO();
    plain.is_move = built.isOptimizableMove();

    plain.uses = kw::allocate<kw_resource_use>(arena, shape.Resources.size());
    for (const auto &[mask, use] : shape.Resources)
        plain.uses[plain.use_count++] = {uint8_t(Log2_64(mask)), uint8_t(use.NumUnits),
                                         use.isReserved(), use.size()};
    plain.reads = kw::allocate<kw_register_read>(arena, built.getUses().size());
    for (const mca::ReadState &read : built.getUses())
        plain.reads[plain.read_count++] = plain_read(*reader.cpu.subtarget, read, arena);
    plain.writes = kw::allocate<kw_register_write>(arena, built.getDefs().size());
    for (const mca::WriteState &write : built.getDefs()) {
        plain.is_zero_idiom = write.isWriteZero();
        plain.writes[plain.write_count++] = {write.getRegisterID(), write.clearsSuperRegisters(),
                                             write.getLatency(), write.getWriteResourceID(),
                                             register_name(reader, write.getRegisterID(), arena)};
    }
}

kw_span encode(kw_mc_reader &reader, const MCInst &source, kw_arena *arena) {
    auto &encoder = reader.scope->encoder;
    if (!encoder)
        encoder.reset(
            reader.cpu.backend->createMCCodeEmitter(*reader.cpu.opcodes, reader.scope->context));
    SmallString<32> bytes;
    SmallVector<MCFixup, 2> fixups;
    encoder->encodeInstruction(source, bytes, fixups, *reader.cpu.subtarget);
    return {keep(arena, bytes), bytes.size()};
}

/* For a RISC-V vector load or store, LLVM divides by the element width that the instruments give,
 * and by the size of the register group that follows from it. Either can be 0. */
bool lacks_vector_type(StringRef opcode, ArrayRef<mca::Instrument *> instruments) {
    unsigned eighths = 0, width = 0, data_width = 8;
    for (const mca::Instrument *instrument : instruments) {
        StringRef data = instrument->getData();
        if (instrument->getDesc() == "RISCV-LMUL")
            eighths = data.starts_with("MF") ? 8 / (data.back() - '0') : 8 * (data.back() - '0');
        else if (instrument->getDesc() == "RISCV-SEW")
            data.drop_front().getAsInteger(10, width);
    }
    if (!eighths || !(opcode.consume_front("VL") || opcode.consume_front("VS")))
        return false;
    if (opcode.starts_with("OX") || opcode.starts_with("UX"))
        return !width;
    opcode.consume_front("S");
    if (opcode.consume_front("E") ? opcode.consumeInteger(10, data_width)
                                  : !opcode.consume_front("M"))
        return false;
    return opcode == "_V" && (!width || data_width * eighths < width);
}

kw_error *read_instruction(kw_mc_reader &reader, const MCInst &source,
                           const SmallVector<mca::Instrument *> &instruments, kw_arena *arena,
                           kw_instruction &plain) {
    const kw_mc_cpu &cpu = reader.cpu;
    SmallString<128> text;
    raw_svector_ostream stream(text);
    reader.printer->printInst(&source, 0, "", *cpu.subtarget, stream);
    StringRef name = cpu.opcodes->getName(source.getOpcode());
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): LLVM's table holds C strings
    plain = {keep(arena, text.str().ltrim()), name.data(), source.getOpcode()};

    const MCInstrDesc &opcode = cpu.opcodes->get(source.getOpcode());

    if (source.size() < opcode.getNumOperands())
        return kw_error_create(KW_ERROR_UNSUPPORTED, "LLVM left out some of its operands");
    if (lacks_vector_type(name, instruments))
        return kw_error_create(KW_ERROR_UNSUPPORTED, "it needs a valid LMUL and SEW");
    auto built = reader.builder->createInstruction(source, instruments);
    if (!built)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "%s", toString(built.takeError()).c_str());
    /* LLVM's stack engine removes a write from each push and pop, even one that has none. */
    bool is_bare_push =
        (*built)->getDefs().empty() && (name.starts_with("PUSH") || name.starts_with("POP"));
    if (reader.quirks && !is_bare_push)
        reader.quirks->postProcessInstruction(**built, source);

    plain.target_flags = opcode.TSFlags;
    plain.is_branch = cpu.analysis->isBranch(source);
    plain.is_call = cpu.analysis->isCall(source);
    plain.is_return = cpu.analysis->isReturn(source);
    if (reader.options.encode && !reader.scope->decoder)
        plain.encoding = encode(reader, source, arena);
    read_operands(source, opcode, arena, plain);
    const MCSchedModel &model = cpu.subtarget->getSchedModel();
    read_table(cpu, *model.getSchedClassDesc((*built)->getDesc().SchedClassID), arena, plain);
    read_behaviour(reader, **built, arena, plain);
    return nullptr;
}

} // namespace

void kw::begin_block(kw_mc_reader *reader) {
    reader->builder->clear();
    silence(*reader->builder);
    if (reader->quirks)
        reader->quirks->resetState();
}

kw_error *kw::describe(kw_mc_reader *reader, size_t number, const uint32_t *instruments,
                       size_t instrument_count, kw_arena *arena, kw_instruction *instruction) {
    SmallVector<mca::Instrument *> active;
    for (uint32_t instrument : ArrayRef(instruments, instrument_count))
        active.push_back(reader->instruments[instrument].get());
    return guarded([&] {
        return read_instruction(*reader, reader->instructions[number], active, arena, *instruction);
    });
}

bool kw::read_opcode(const kw_mc_cpu *cpu, uint32_t number, kw_mc_opcode *plain) {
    if (number >= cpu->opcodes->getNumOpcodes())
        return false;
    const MCInstrDesc &opcode = cpu->opcodes->get(number);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): LLVM's table holds C strings
    *plain = {cpu->opcodes->getName(number).data(), opcode.TSFlags, opcode.isPseudo(),
              opcode.isBranch() || opcode.isCall() || opcode.isReturn(), opcode.getNumDefs()};
    unsigned mode = cpu->subtarget->getHwMode(MCSubtargetInfo::HwMode_RegInfo);
    for (unsigned i = 0; i < opcode.NumOperands && opcode.NumOperands <= KW_MC_MOST_OPERANDS; i++) {
        const MCOperandInfo &operand = opcode.operands()[i];
        kw_mc_slot &slot = plain->slots[plain->slot_count++];
        slot.in_address = operand.OperandType == MCOI::OPERAND_MEMORY;
        slot.tied_to = int8_t(opcode.getOperandConstraint(i, MCOI::TIED_TO));
        if (int kind = cpu->opcodes->getOpRegClassID(operand, mode); kind >= 0) {
            slot.registers = cpu->registers->getRegClass(kind).begin();
            slot.register_count = cpu->registers->getRegClass(kind).getNumRegs();
        }
    }
    return true;
}

kw_error *kw::encode(kw_mc_reader *reader, uint32_t opcode, const kw_mc_operand *operands,
                     size_t count, kw_arena *arena, kw_span *bytes) {
    MCInst source;
    source.setOpcode(opcode);
    for (const kw_mc_operand &operand : ArrayRef(operands, count))
        source.addOperand(operand.kind == KW_MC_REGISTER ? MCOperand::createReg(operand.value)
                                                         : MCOperand::createImm(operand.value));
    return guarded([&] {
        *bytes = ::encode(*reader, source, arena);
        return nullptr;
    });
}
