#include "elf/library_version.hpp"

#include <array>

extern "C" {
#include "shadow/nccl_version.h"
}

namespace gpuenv {

std::string nccl_version(const ElfFile& file) {
    const FilePart constants = file.content_of(".rodata");
    const std::string_view banner = nccl_banner({constants.bytes().data(), constants.bytes().size()});
    return std::string(banner.substr(0, std::min<std::size_t>(banner.find_first_not_of("0123456789.+cuda"), 40)));
}

std::string cuda_of_cudnn(const Path& library) {
    for (const Path& part : matching_entries(library.parent_path(), "libcudnn_[go]*.so.*")) {
        const ElfFile file(part);
        for (const char* section : {".dynstr", ".rodata"}) {
            std::string major(number_after(file.content_of(section).bytes(), "libcublasLt.so."));
            if (!major.empty()) return major;
        }
    }
    return "";
}

std::map<std::string, Strings> cuda_libraries_named_in(const ElfFile& file) {
    // Others, such as NVRTC, are named in the static CUDA libraries that many packages link, and are mostly optional.
    constexpr std::array stems{"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse"};
    constexpr std::uint64_t size_limit = 32U << 20U;
    if (file.extent_of(".rodata").size > size_limit) return {};
    const FilePart constants = file.content_of(".rodata");
    const std::string_view text = constants.bytes();
    std::map<std::string, Strings> found;
    for (std::size_t at = 0; (at = text.find("libcu", at)) != std::string_view::npos; ++at) {
        const std::string name(text.substr(at, std::min<std::size_t>(text.find('\0', at) - at, 40)));
        const std::string stem = name.substr(0, name.find(".so."));
        const bool is_whole =
            (at == 0 || text[at - 1] == '\0') && stem != name && parse_version(name.substr(stem.size() + 4));
        if (is_whole && starts_with_any(stem, stems) && !contains(file.needed, name)) found[stem].push_back(name);
    }
    return found;
}

std::string version_in_name(const Path& library) {
    const std::string version(number_after(resolved(library).filename().native(), ".so."));
    return mentions(version, ".") ? version : "";
}

std::string library_version(const Path& library, const ElfFile& file) {
    const std::string banner = library.filename().native().starts_with("libnccl") ? nccl_version(file) : "";
    return banner.empty() ? version_in_name(library) : banner;
}

}  // namespace gpuenv
