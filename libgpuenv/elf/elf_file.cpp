#include "elf/elf_file.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include <cerrno>

namespace gpuenv {
namespace {

#ifdef __x86_64__
constexpr unsigned own_machine = EM_X86_64;
#else
constexpr unsigned own_machine = EM_AARCH64;
#endif
constexpr unsigned hidden_version = 0x8000;

/// The version tables are chains of offsets. One that stands still or wraps around ends its chain.
int advanced(int offset, std::uint32_t step) {
    return step == 0 || step > static_cast<std::uint32_t>(INT32_MAX - offset) ? -1 : offset + static_cast<int>(step);
}

}  // namespace

ElfFile::ElfFile(const Path& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) {
        if (errno == ENOENT || errno == ENOTDIR) return;
        state = errno == ELOOP ? State::looping : State::unreadable;
        problem = "cannot be read: " + errno_text();
        return;
    }
    state = State::damaged;
    problem = status.st_size == 0 ? "is empty" : "is not a shared library";
    if (!S_ISREG(status.st_mode) || elf_version(EV_CURRENT) == EV_NONE) return;
    elf_.reset(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
    std::size_t size = 0;
    const char* start = elf_rawfile(elf_.get(), &size);
    elf_cntl(elf_.get(), ELF_C_FDDONE);
    if (start == nullptr) return;
    bytes_ = {start, size};
    read_header();
    if (state == State::sound) read_sections();
}

void ElfFile::read_header() {
    GElf_Ehdr header;
    if (gelf_getehdr(elf_.get(), &header) == nullptr) return;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != own_machine) {
        state = State::foreign;
        problem = "is built for another kind of processor";
        return;
    }
    if (header.e_phnum == 0) return;
    problem = "is truncated";
    for (int i = 0; i < header.e_phnum; ++i) {
        GElf_Phdr segment;
        if (gelf_getphdr(elf_.get(), i, &segment) == nullptr) return;
        const bool fits = segment.p_offset <= bytes_.size() && segment.p_filesz <= bytes_.size() - segment.p_offset;
        if (segment.p_type == PT_LOAD && segment.p_filesz > 0 && !fits) return;
    }
    state = State::sound;
    problem.clear();
}

void ElfFile::read_sections() {
    std::size_t names = 0;
    elf_getshdrstrndx(elf_.get(), &names);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr || header.sh_offset > bytes_.size()) continue;
        if ((header.sh_flags & SHF_COMPRESSED) != 0 || header.sh_type == SHT_NOBITS) continue;
        sections_[string_at(names, header.sh_name)] = {header.sh_offset,
                                                       std::min(header.sh_size, bytes_.size() - header.sh_offset)};
        if (header.sh_type == SHT_DYNAMIC) read_dynamic(section, header.sh_link);
        if (header.sh_type == SHT_GNU_verneed) read_needed_versions(section, header.sh_link);
        if (header.sh_type == SHT_GNU_verdef) read_defined_versions(section, header.sh_link);
        if (header.sh_type == SHT_GNU_versym) symbol_versions_ = section;
        if (header.sh_type != SHT_DYNSYM) continue;
        symbols_ = section;
        symbol_names_ = header.sh_link;
    }
    if (runpath) rpath.reset();
}

std::string_view ElfFile::string_at(std::size_t table, std::size_t offset) const {
    const char* text = elf_strptr(elf_.get(), table, offset);
    return text == nullptr ? "" : text;
}

void ElfFile::read_dynamic(Elf_Scn* section, std::size_t strings) {
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
        if (entry.d_tag == DT_NEEDED) needed.emplace_back(string_at(strings, entry.d_un.d_val));
        if (entry.d_tag == DT_SONAME) soname = string_at(strings, entry.d_un.d_val);
        if (entry.d_tag == DT_RPATH) rpath = string_at(strings, entry.d_un.d_val);
        if (entry.d_tag == DT_RUNPATH) runpath = string_at(strings, entry.d_un.d_val);
    }
}

void ElfFile::read_needed_versions(Elf_Scn* section, std::size_t strings) {
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Verneed library;
    for (int at = 0; at >= 0 && gelf_getverneed(data, at, &library) != nullptr; at = advanced(at, library.vn_next)) {
        GElf_Vernaux version;
        for (int in = advanced(at, library.vn_aux);
             in >= 0 && versions_needed.size() < hidden_version && gelf_getvernaux(data, in, &version) != nullptr;
             in = advanced(in, version.vna_next)) {
            const Requirement wanted{"", string_at(strings, version.vna_name), string_at(strings, library.vn_file)};
            needed_by_index_[version.vna_other & ~hidden_version] = wanted;
            versions_needed.push_back(wanted);
        }
    }
}

void ElfFile::read_defined_versions(Elf_Scn* section, std::size_t strings) {
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Verdef version;
    for (int at = 0; at >= 0 && gelf_getverdef(data, at, &version) != nullptr; at = advanced(at, version.vd_next)) {
        GElf_Verdaux name;
        const int in = advanced(at, version.vd_aux);
        if (in >= 0 && gelf_getverdaux(data, in, &name) != nullptr)
            defined_by_index_[version.vd_ndx] = string_at(strings, name.vda_name);
    }
}

template <typename Visit>
void ElfFile::each_symbol(Visit visit) const {
    Elf_Data* symbols = elf_getdata(symbols_, nullptr);
    Elf_Data* versions = elf_getdata(symbol_versions_, nullptr);
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
        GElf_Versym version = VER_NDX_GLOBAL;
        gelf_getversym(versions, i, &version);
        if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL) visit(symbol, version);
    }
}

std::vector<Requirement> ElfFile::symbols_needed() const {
    std::vector<Requirement> found;
    each_symbol([&](const GElf_Sym& symbol, unsigned version) {
        if (symbol.st_shndx != SHN_UNDEF || GELF_ST_BIND(symbol.st_info) == STB_WEAK) return;
        const auto versioned = needed_by_index_.find(version & ~hidden_version);
        found.push_back(versioned == needed_by_index_.end() ? Requirement() : versioned->second);
        found.back().symbol = string_at(symbol_names_, symbol.st_name);
    });
    return found;
}

bool ElfFile::defines(std::string_view symbol, std::string_view version) const {
    if (!definitions_) {
        definitions_.emplace(extent_of(".dynsym").size / sizeof(GElf_Sym));
        each_symbol([&](const GElf_Sym& own, unsigned index) {
            if (own.st_shndx != SHN_UNDEF) definitions_->emplace(string_at(symbol_names_, own.st_name), index);
        });
    }
    const auto [first, end] = definitions_->equal_range(symbol);
    return std::any_of(first, end, [&](const auto& definition) {
        const unsigned index = definition.second & ~hidden_version;
        // A request without a version gets the default one, or the library's oldest.
        if (version.empty()) return definition.second == index || index <= VER_NDX_GLOBAL + 1;
        return index <= VER_NDX_GLOBAL || (defined_by_index_.contains(index) && defined_by_index_.at(index) == version);
    });
}

std::string_view ElfFile::value_of(std::string_view symbol) const {
    std::string_view value;
    each_symbol([&](const GElf_Sym& own, unsigned /*version*/) {
        GElf_Shdr section;
        if (string_at(symbol_names_, own.st_name) != symbol ||
            gelf_getshdr(elf_getscn(elf_.get(), own.st_shndx), &section) == nullptr)
            return;
        const std::uint64_t offset = own.st_value - section.sh_addr + section.sh_offset;
        if (section.sh_type == SHT_PROGBITS && offset <= bytes_.size()) value = bytes_.substr(offset, own.st_size);
    });
    return value;
}

bool ElfFile::offers_version(std::string_view version) const {
    return defined_by_index_.empty() ||
           has_any(defined_by_index_, [&](const auto& own) { return own.second == version; });
}

ElfFile::Extent ElfFile::extent_of(std::string_view section) const {
    return sections_.contains(section) ? sections_.at(section) : Extent();
}

std::string_view ElfFile::content_of(std::string_view section) const {
    const Extent extent = extent_of(section);
    return bytes_.substr(extent.offset, extent.size);
}

const ElfFile& ElfFiles::at(const Path& path) {
    std::shared_ptr<ElfFile>& file = by_path_[path];
    if (file) return *file;
    struct stat status{};
    if (stat(path.c_str(), &status) == 0) {
        std::shared_ptr<ElfFile>& shared = by_identity_[{status.st_dev, status.st_ino}];
        if (!shared) shared = std::make_shared<ElfFile>(path);
        file = shared;
    } else {
        file = errno == ENOENT ? nothing_ : std::make_shared<ElfFile>(path);
    }
    return *file;
}

}  // namespace gpuenv
