/* Runs LLVM's assembly parser and disassembler, and keeps the instructions that they find. */
#include "bridge/mc.h"

#include <llvm/MC/MCParser/AsmLexer.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCTargetOptionsCommandFlags.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FormattedStream.h>
#include <llvm/TargetParser/RISCVTargetParser.h>

using namespace llvm;

namespace {

/* LLVM crashes on making instruments of a RISC-V vector type that is reserved. */
bool sets_reserved_vector_type(const kw_mc_cpu &cpu, const MCInst &instruction) {
    StringRef name = cpu.triple.isRISCV() ? cpu.opcodes->getName(instruction.getOpcode()) : "";
    if (name != "VSETVLI" && name != "VSETIVLI")
        return false;
    unsigned type = instruction.getOperand(2).getImm();
    return RISCVVType::getVLMUL(type) == RISCVVType::LMUL_RESERVED || RISCVVType::getSEW(type) > 64;
}

void keep(kw_mc_reader &reader, const MCInst &instruction, const kw_mc_visitor &visitor) {
    const char *at = instruction.getLoc().getPointer();
    reader.instructions.push_back(instruction);
    visitor.on_instruction(visitor.context, at);
    if (sets_reserved_vector_type(reader.cpu, instruction))
        return;
    for (auto &instrument : reader.manager->createInstruments(instruction)) {
        visitor.on_instrument(visitor.context, kw::span_of(instrument->getDesc()),
                              reader.instruments.size());
        reader.instruments.push_back(std::move(instrument));
    }
}

/* Takes instructions and comments from the parser, and drops all else. */
struct Collector final : MCStreamer, AsmCommentConsumer {
    kw_mc_reader &reader;
    const kw_mc_visitor &visitor;

    Collector(kw_mc_reader &reader, const kw_mc_visitor &visitor)
        : MCStreamer(reader.scope->context), reader(reader), visitor(visitor) {}

    void emitInstruction(const MCInst &instruction, const MCSubtargetInfo &) override {
        keep(reader, instruction, visitor);
    }
    void HandleComment(SMLoc at, StringRef text) override {
        visitor.on_comment(visitor.context, at.getPointer(), kw::span_of(text));
    }
    bool emitSymbolAttribute(MCSymbol *, MCSymbolAttr) override {
        return true;
    }
    void emitCommonSymbol(MCSymbol *, uint64_t, Align) override {}
    void emitZerofill(MCSection *, MCSymbol *, uint64_t, Align, SMLoc) override {}
    void emitSubsectionsViaSymbols() override {}
    void beginCOFFSymbolDef(const MCSymbol *) override {}
    void emitCOFFSymbolStorageClass(int) override {}
    void emitCOFFSymbolType(int) override {}
    void endCOFFSymbolDef() override {}
};

void pass_on(const SMDiagnostic &message, const kw_mc_visitor &visitor) {
    std::string file = message.getFilename().str();
    kw_location location = {file.c_str(), uint32_t(std::max(message.getLineNo(), 0)),
                            uint32_t(message.getColumnNo() + 1)};
    kw_mc_severity severity = message.getKind() == SourceMgr::DK_Error     ? KW_MC_ERROR
                              : message.getKind() == SourceMgr::DK_Warning ? KW_MC_WARNING
                                                                           : KW_MC_NOTE;
    visitor.on_message(visitor.context, severity, location, message.getMessage().str().c_str());
}

bool skip_directive(MCAsmParserExtension *extension, StringRef, SMLoc) {
    extension->getParser().eatToEndOfStatement();
    return false;
}

kw_error *choose_printer(kw_mc_reader &reader, unsigned source_syntax) {
    const kw_mc_cpu &cpu = reader.cpu;
    unsigned syntax = reader.options.set_syntax ? reader.options.syntax : source_syntax;
    if (reader.printer && syntax == reader.syntax)
        return nullptr;
    reader.syntax = syntax;
    reader.register_names.clear();
    reader.printer.reset(cpu.backend->createMCInstPrinter(cpu.triple, syntax, *cpu.syntax,
                                                          *cpu.opcodes, *cpu.registers));
    if (!reader.printer)
        return kw_error_create(KW_ERROR_USAGE, "%s has no assembly syntax number %u",
                               cpu.triple.str().c_str(), syntax);
    reader.printer->setPrintImmHex(reader.options.hex_immediates);
    return nullptr;
}

kw_error *reader_create(const kw_mc_cpu *cpu, const kw_reader_options *options,
                        kw_mc_reader **created) {
    auto *reader = *created = new kw_mc_reader{*cpu, *options};
    const MCSubtargetInfo &subtarget = *cpu->subtarget;
    const MCInstrInfo &opcodes = *cpu->opcodes;
    if (!options->no_instruments)
        reader->manager.reset(cpu->backend->createInstrumentManager(subtarget, opcodes));
    if (!reader->manager)
        reader->manager =
            std::make_unique<mca::InstrumentManager>(subtarget, opcodes, !options->no_instruments);
    if (!options->no_target_quirks)
        reader->quirks.reset(cpu->backend->createInstrPostProcess(subtarget, opcodes));
    reader->builder = std::make_unique<mca::InstrBuilder>(subtarget, opcodes, *cpu->registers,
                                                          cpu->analysis.get(), *reader->manager,
                                                          options->call_latency);
    return choose_printer(*reader, 0);
}

kw_error *run_parser(kw_mc_reader &reader, const kw_mc_visitor &visitor) {
    const kw_mc_cpu &cpu = reader.cpu;
    kw::Scope &scope = *reader.scope;
    Collector collector(reader, visitor);

    /* Some directives need a target streamer, which needs somewhere to print. */
    raw_null_ostream nowhere;
    formatted_raw_ostream formatted(nowhere);
    cpu.backend->createAsmTargetStreamer(collector, formatted, reader.printer.get());

    std::unique_ptr<MCAsmParser> parser(
        createMCAsmParser(scope.sources, scope.context, collector, *cpu.syntax));
    parser->getLexer().setCommentConsumer(&collector);
    parser->getLexer().setLexMasmIntegers(!reader.options.local_labels);
    MCTargetOptions options;
    options.PreserveAsmComments = false;
    std::unique_ptr<MCTargetAsmParser> target(
        cpu.backend->createMCAsmParser(*cpu.subtarget, *parser, *cpu.opcodes, options));
    if (!target)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "there is no assembly parser for %s",
                               cpu.triple.str().c_str());
    parser->setTargetParser(*target);
    /* LLVM refuses the line tables that GCC writes, and would print to standard output. */
    for (const char *name : {".file", ".loc", ".print"})
        parser->addDirectiveHandler(name, {target.get(), skip_directive});
    kw::run(*parser);
    return choose_printer(reader, parser->getAssemblerDialect());
}

kw_error *parse(kw_mc_reader *reader, kw_source source, const kw_mc_visitor *visitor) {
    reader->instructions.clear();
    reader->instruments.clear();
    return kw::guarded([&] {
        kw::Scope &scope = *(reader->scope = std::make_unique<kw::Scope>(reader->cpu, *visitor));
        StringRef text(source.bytes.data, source.bytes.size);
        scope.sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(text, source.name), SMLoc());
        return run_parser(*reader, *visitor);
    });
}

kw_error *run_decoder(kw_mc_reader &reader, ArrayRef<uint8_t> code, const kw_mc_visitor &visitor,
                      size_t &offset) {
    const kw_mc_cpu &cpu = reader.cpu;
    if (!reader.scope || !reader.scope->decoder)
        reader.scope = std::make_unique<kw::Scope>(cpu, visitor);

    /* A new one each time, since Thumb's remembers the IT block that it is in. */
    auto &decoder = reader.scope->decoder;
    decoder.reset(cpu.backend->createMCDisassembler(*cpu.subtarget, reader.scope->context));
    if (!decoder)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "there is no disassembler for %s",
                               cpu.triple.str().c_str());
    raw_null_ostream nowhere;
    for (uint64_t size; offset < code.size(); offset += size) {
        MCInst instruction;
        /* AMDGPU's decoder crashes on an instruction that is cut short, so each gets bytes to
         * spare. */
        uint8_t padded[32] = {};
        ArrayRef<uint8_t> rest = code.drop_front(offset).take_front(sizeof padded);
        llvm::copy(rest, padded);
        if (!decoder->getInstruction(instruction, size, padded, offset, nowhere) ||
            size > rest.size())
            break;
        instruction.setLoc(SMLoc::getFromPointer(reinterpret_cast<const char *>(&code[offset])));
        keep(reader, instruction, visitor);
    }
    return choose_printer(reader, cpu.syntax->getAssemblerDialect());
}

kw_error *decode(kw_mc_reader *reader, kw_span code, const kw_mc_visitor *visitor, size_t *size) {
    reader->instructions.clear();
    reader->instruments.clear();
    *size = 0;
    ArrayRef bytes(reinterpret_cast<const uint8_t *>(code.data), code.size);
    return kw::guarded([&] { return run_decoder(*reader, bytes, *visitor, *size); });
}

kw_error *add_instrument(kw_mc_reader *reader, kw_span kind, kw_span data, uint32_t *number) {
    if (!reader->manager->supportsInstrumentType({kind.data, kind.size}))
        return kw_error_create(KW_ERROR_INPUT, "this CPU has no instrument LLVM-MCA-%.*s",
                               int(kind.size), kind.data);
    auto instrument =
        reader->manager->createInstrument({kind.data, kind.size}, {data.data, data.size});
    if (!instrument)
        return kw_error_create(KW_ERROR_INPUT, "'%.*s' is no value for LLVM-MCA-%.*s",
                               int(data.size), data.data, int(kind.size), kind.data);
    *number = reader->instruments.size();
    reader->instruments.push_back(std::move(instrument));
    return nullptr;
}

bool has_option_flags;

kw_error *set_option(const char *const *words, size_t *used) {
    static mc::RegisterMCTargetOptionsFlags flags;
    has_option_flags = true;
    auto [name, value] = StringRef(words[0]).ltrim('-').split('=');
    cl::Option *option = cl::getRegisteredOptions().lookup(name);
    *used = option != nullptr;
    if (option && option->getValueExpectedFlag() == cl::ValueRequired &&
        !StringRef(words[0]).contains('=') && words[1])
        value = words[(*used)++];
    if (option && option->addOccurrence(0, name, value))
        return kw_error_create(KW_ERROR_USAGE, "LLVM refuses %s", words[0]);
    return nullptr;
}

} // namespace

kw::Scope::Scope(const kw_mc_cpu &cpu, const kw_mc_visitor &visitor, const MCTargetOptions *options)
    : context(cpu.triple, cpu.syntax.get(), cpu.registers.get(), cpu.subtarget.get(), &sources,
              options),
      sections(cpu.backend->createMCObjectFileInfo(context, false)) {
    context.setObjectFileInfo(sections.get());
    context.setDiagnosticHandler([visitor](const SMDiagnostic &message, bool, auto &, auto &) {
        pass_on(message, visitor);
    });
}

MCTargetOptions kw::target_options() {
    return has_option_flags ? mc::InitMCTargetOptionsFromFlags() : MCTargetOptions();
}

KW_API constexpr kw_assembler kw_llvm_assembler = {
    kw::cpu_create,
    [](kw_mc_cpu *cpu) { delete cpu; },
    kw::related,
    [](const kw_mc_cpu *cpu, uint16_t number) { return cpu->registers->getName(number); },
    reader_create,
    [](kw_mc_reader *reader) { delete reader; },
    parse,
    decode,
    add_instrument,
    kw::begin_block,
    kw::describe,
    set_option,
    kw::read_opcode,
    kw::encode,
};
