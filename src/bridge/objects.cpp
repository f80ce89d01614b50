#include "bridge/objects.h"
#include "bridge/mc.h"

#include <llvm/DebugInfo/DWARF/DWARFCompileUnit.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/Object/Archive.h>
#include <llvm/Object/BuildID.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/CRC.h>

#include <zstd.h>

using namespace llvm;

struct kw_mc_dwarf {
    std::unique_ptr<object::ObjectFile> file;
    std::unique_ptr<DWARFContext> context;
};

namespace {

kw_error *run_assembler(const kw_mc_cpu &cpu, kw_source source, const kw_mc_visitor &visitor,
                        raw_pwrite_stream &output) {
    MCTargetOptions options;
    options.MCSaveTempLabels = true;
    kw::Scope scope(cpu, visitor, &options);
    StringRef text(source.bytes.data, source.bytes.size);
    scope.sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(text, source.name), SMLoc());
    scope.context.setGenDwarfForAssembly(true);
    scope.context.setGenDwarfRootFile(source.name, text);

    std::unique_ptr<MCAsmBackend> backend(
        cpu.backend->createMCAsmBackend(*cpu.subtarget, *cpu.registers, options));
    auto writer = backend->createObjectWriter(output);
    std::unique_ptr<MCCodeEmitter> encoder(
        cpu.backend->createMCCodeEmitter(*cpu.opcodes, scope.context));
    std::unique_ptr<MCStreamer> streamer(
        cpu.backend->createMCObjectStreamer(cpu.triple, scope.context, std::move(backend),
                                            std::move(writer), std::move(encoder), *cpu.subtarget));
    std::unique_ptr<MCAsmParser> parser(
        createMCAsmParser(scope.sources, scope.context, *streamer, *cpu.syntax));
    std::unique_ptr<MCTargetAsmParser> target(
        cpu.backend->createMCAsmParser(*cpu.subtarget, *parser, *cpu.opcodes, options));
    parser->setTargetParser(*target);
    kw::run(*parser);
    return nullptr;
}

/* One directive can ask for any number of bytes. */
struct Output final : raw_pwrite_stream {
    kw_text &bytes;

    explicit Output(kw_text &bytes) : raw_pwrite_stream(true), bytes(bytes) {}

    void write_impl(const char *data, size_t size) override {
        if (bytes.size + size > size_t(512) << 20)
            report_fatal_error("it assembles to more than 512 MiB");
        kw_text_append(&bytes, data, size);
    }
    void pwrite_impl(const char *data, size_t size, uint64_t offset) override {
        memcpy(bytes.data + offset, data, size);
    }
    uint64_t current_pos() const override {
        return bytes.size;
    }
};

kw_error *assemble(const kw_mc_cpu *cpu, kw_source source, const kw_mc_visitor *visitor,
                   kw_text *object) {
    Output output(*object);
    return kw::guarded([&] { return run_assembler(*cpu, source, *visitor, output); });
}

ArrayRef<uint8_t> bytes_of(kw_span code) {
    return {reinterpret_cast<const uint8_t *>(code.data), code.size};
}

void read_flow(const MCInstrAnalysis &analysis, const MCInst &source, kw_mc_decoded &plain) {
    plain.is_branch = analysis.isBranch(source);
    plain.is_conditional = analysis.isConditionalBranch(source);
    plain.is_call = analysis.isCall(source);
    plain.is_return = analysis.isReturn(source);
    plain.has_target = (plain.is_branch || plain.is_call) &&
                       analysis.evaluateBranch(source, plain.address, plain.size, plain.target);
}

kw_error *disassemble(const kw_mc_cpu *cpu, kw_span code, uint64_t address,
                      void (*visit)(void *, const kw_mc_decoded *), void *context) {
    return kw::guarded([&] {
        const Target &backend = *cpu->backend;
        kw::Scope scope(*cpu, {.on_message = [](auto...) {}});
        scope.decoder.reset(backend.createMCDisassembler(*cpu->subtarget, scope.context));
        std::unique_ptr<MCInstPrinter> printer(backend.createMCInstPrinter(
            cpu->triple, cpu->triple.isX86(), *cpu->syntax, *cpu->opcodes, *cpu->registers));
        /* RISC-V's follows registers from one instruction to the next, so it cannot be shared. */
        std::unique_ptr<MCInstrAnalysis> analysis(
            backend.createMCInstrAnalysis(cpu->opcodes.get()));
        raw_null_ostream nowhere;
        for (ArrayRef<uint8_t> rest = bytes_of(code); !rest.empty();) {
            MCInst source;
            SmallString<64> text;
            raw_svector_ostream stream(text);
            kw_mc_decoded plain = {address};
            if (scope.decoder->getInstruction(source, plain.size, rest, address, nowhere)) {
                printer->printInst(&source, address, "", *cpu->subtarget, stream);
                read_flow(*analysis, source, plain);
                analysis->updateState(source, address);
            }
            plain.size = std::clamp<uint64_t>(plain.size, 1, rest.size());
            plain.text = kw::span_of(text.str().trim());
            visit(context, &plain);
            rest = rest.drop_front(plain.size);
            address += plain.size;
        }
        return nullptr;
    });
}

void find_stubs(const kw_mc_cpu *cpu, kw_span code, uint64_t address,
                void (*visit)(void *, uint64_t, uint64_t), void *context) {
    for (auto [stub, slot] :
         cpu->analysis->findPltEntries(address, bytes_of(code), *cpu->subtarget))
        visit(context, stub, slot);
}

struct SpreadSections final : LoadedObjectInfoHelper<SpreadSections> {
    uint64_t getSectionLoadAddress(const object::SectionRef &section) const override {
        return section.isText() ? section.getIndex() << KW_SECTION_SHIFT : 0;
    }
};

kw_mc_dwarf *dwarf_open(kw_span object) {
    auto file = expectedToOptional(
        object::ObjectFile::createELFObjectFile({StringRef(object.data, object.size), ""}));
    kw_mc_dwarf *dwarf = nullptr;
    kw_error_destroy(kw::guarded([&] {
        if (!file)
            return nullptr;
        static const SpreadSections layout;
        auto context = DWARFContext::create(**file, DWARFContext::ProcessDebugRelocations::Process,
                                            (*file)->isRelocatableObject() ? &layout : nullptr, "",
                                            consumeError, consumeError);
        dwarf = new kw_mc_dwarf{std::move(*file), std::move(context)};
        return nullptr;
    }));
    return dwarf;
}

void locate_in(DWARFUnit &unit, const DWARFDebugLine::LineTable &table, uint32_t row,
               uint64_t address, void (*visit)(void *, const kw_mc_frame *), void *context) {
    using Kind = DILineInfoSpecifier::FileLineInfoKind;
    SmallVector<DWARFDie, 4> chain;
    /* Assembly has no functions, and LLVM would search for some anew at each look-up. */
    if (dwarf::toUnsigned(unit.getUnitDIE().find(dwarf::DW_AT_language)) !=
        dwarf::DW_LANG_Mips_Assembler)
        unit.getInlinedChainForAddress(address, chain);
    const char *producer = dwarf::toString(unit.getUnitDIE().find(dwarf::DW_AT_producer), "");
    uint32_t file = table.Rows[row].File, line = table.Rows[row].Line, column, discriminator;
    for (size_t i = 0; i == 0 || i < chain.size(); i++) {
        std::string name, path;
        table.getFileNameByIndex(file, unit.getCompilationDir(), Kind::RelativeFilePath, name);
        table.getFileNameByIndex(file, unit.getCompilationDir(), Kind::AbsoluteFilePath, path);
        const char *function = chain.empty() ? "" : chain[i].getShortName();
        kw_mc_frame frame = {function ? function : "", name.c_str(), path.c_str(), producer, line};
        visit(context, &frame);
        if (!chain.empty())
            chain[i].getCallerFrame(file, line, column, discriminator);
    }
}

void locate(kw_mc_dwarf *dwarf, uint64_t address, void (*visit)(void *, const kw_mc_frame *),
            void *context) {
    auto look_in = [&](DWARFUnit *unit) {
        const auto *table = unit ? dwarf->context->getLineTableForUnit(unit) : nullptr;
        uint32_t row = table ? table->lookupAddress({address, address >> KW_SECTION_SHIFT}) : 0;
        if (!table || row == table->UnknownRowIndex)
            return false;
        locate_in(*unit, *table, row, address, visit, context);
        return true;
    };
    kw_error_destroy(kw::guarded([&] {
        /* LLVM does not relocate the index of units by address. */
        if (dwarf && dwarf->file->isRelocatableObject())
            any_of(dwarf->context->compile_units(), [&](auto &unit) { return look_in(&*unit); });
        else if (dwarf)
            look_in(dwarf->context->getCompileUnitForCodeAddress(address));
        return nullptr;
    }));
}

kw_span build_id(kw_span object) {
    auto file = expectedToOptional(
        object::ObjectFile::createELFObjectFile({StringRef(object.data, object.size), ""}));
    return file ? kw::span_of(toStringRef(object::getBuildID(file->get()))) : kw_span{};
}

kw_error *read_archive(kw_source source, void (*visit)(void *, kw_span, kw_span), void *context) {
    auto archive =
        object::Archive::create({StringRef(source.bytes.data, source.bytes.size), source.name});
    Error error = archive.takeError();
    if (!error) {
        for (const object::Archive::Child &member : (*archive)->children(error))
            if (auto bytes = expectedToOptional(member.getMemoryBufferRef()))
                visit(context, kw::span_of(bytes->getBufferIdentifier()),
                      kw::span_of(bytes->getBuffer()));
    }
    return error ? kw_error_create(KW_ERROR_INPUT, "%s", toString(std::move(error)).c_str())
                 : nullptr;
}

bool zstd_expand(kw_mc_zstd *stream, kw_span *input, char *output, size_t room, size_t *made) {
    ZSTD_inBuffer from = {input->data, input->size, 0};
    ZSTD_outBuffer to = {output, room, 0};
    bool failed = ZSTD_isError(ZSTD_decompressStream(stream, &to, &from));
    *input = {input->data + from.pos, input->size - from.pos};
    *made = to.pos;
    return !failed;
}

} // namespace

KW_API constexpr kw_mc_objects kw_llvm_objects = {
    assemble,
    disassemble,
    find_stubs,
    [](const char *name, kw_arena *arena) { return kw::keep(arena, demangle(name)); },
    dwarf_open,
    [](kw_mc_dwarf *dwarf) { delete dwarf; },
    locate,
    build_id,
    [](kw_span bytes) { return crc32(bytes_of(bytes)); },
    read_archive,
    ZSTD_createDStream,
    ZSTD_freeDStream,
    zstd_expand,
};
