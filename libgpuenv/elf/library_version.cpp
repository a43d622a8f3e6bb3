#include "elf/library_version.hpp"

namespace gpuenv {

std::string nccl_version(const ElfFile& file) {
    constexpr std::string_view opening = "NCCL version ";
    const FilePart constants = file.content_of(".rodata");
    const std::string_view text = constants.bytes();
    const std::size_t start = text.find("NCCL version 2");
    if (start == std::string_view::npos) return "";
    const std::string_view banner = text.substr(start + opening.size(), 40);
    return std::string(banner.substr(0, banner.find_first_not_of("0123456789.+cuda")));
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

std::string version_in_name(const Path& library) {
    const std::string version(number_after(resolved(library).filename().native(), ".so."));
    return mentions(version, ".") ? version : "";
}

std::string library_version(const Path& library, const ElfFile& file) {
    const std::string banner = library.filename().native().starts_with("libnccl") ? nccl_version(file) : "";
    return banner.empty() ? version_in_name(library) : banner;
}

}  // namespace gpuenv
