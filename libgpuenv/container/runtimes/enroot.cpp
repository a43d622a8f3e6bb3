#include "container/runtimes/runtimes.hpp"

#include <fmt/format.h>

#include "base/install_tree.hpp"
#include "base/message.hpp"
#include "container/runtimes/container_libraries.hpp"
#include "elf/elf_file.hpp"
#include "env/variables.h"
#include "profile/nccl_network.hpp"

namespace gpuenv::container {
namespace {

/// An image's files, as seen from outside.
class Image {
public:
    explicit Image(Path root) : root_(std::move(root)) {}

    /// Why a library cannot load with this image's libc.
    Value trouble_with(const Path& library) {
        const bool has_musl = !matching_entries(resolved_under(root_, "/lib"), "ld-musl-*").empty();
        if (own_copy("libc.so.6") == nullptr || (has_musl && !is_present(resolved_under(root_, "/etc/ld.so.conf"))))
            return "the image does not use glibc";
        for (const Requirement& wanted : files_.at(library).versions_needed) {
            if (!wanted.version.starts_with("GLIBC_") || wanted.library.starts_with("libgcc_s")) continue;
            const ElfFile* copy = own_copy(wanted.library);
            if (copy == nullptr) return fmt::format("the image has no {}", wanted.library);
            if (!copy->offers_version(wanted.version))
                return fmt::format("{} needs {}, which the image's {} does not have", library.native(), wanted.version,
                                   wanted.library);
        }
        return std::nullopt;
    }

private:
    const ElfFile* own_copy(std::string_view name) {
        for (const Path directory : {"/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu",
                                     "/lib/aarch64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib"}) {
            const ElfFile& file = files_.at(resolved_under(root_, directory / name));
            if (file.state == ElfFile::State::sound) return &file;
        }
        return nullptr;
    }

    Path root_;
    ElfFiles files_;
};

void leave_what_cannot_load(ContainerLibraries& brought, Image& image, NetworkNeed need, bool has_several_nodes) {
    const Value for_all = image.trouble_with(install_tree().preload);
    Value for_network = brought.network.empty() ? Value() : for_all;
    for (const NamedLibrary& library : brought.network) {
        if (!for_network) for_network = image.trouble_with(library.file);
    }
    if (for_network) {
        do_without_network(need, *for_network);
        // pyxis hides a hook's warnings. The preload library can give this one, when NCCL asks for the plugin.
        if (for_all || !has_several_nodes) brought.network.clear();
    }
    if (for_all || image.trouble_with(brought.nccl)) brought.nccl.clear();
}

std::string fstab_field(const Path& path) {
    std::string field;
    for (const char c : path.native())
        field += mentions(" \t\n\\", {&c, 1}) ? fmt::format("\\{:03o}", int{c}) : std::string(1, c);
    return field;
}

}  // namespace

EnrootLines lines_for_enroot(const Environment& hook, const Path& preload_list) {
    const auto given = decode_offer(text_of(hook, offer_variable));
    if (!given)
        tell(
            fmt::format("warning: {} cannot be read, so the container gets none of the profile's libraries; ask the "
                        "admin to run `gpuenv validate --node`",
                        offer_variable));
    const ContainerOffer offer = given.value_or(ContainerOffer());
    const NetworkNeed need = network_need(offer, hook);
    ContainerLibraries brought = libraries_for(offer, need);
    const Path root = text_of(hook, "ENROOT_ROOTFS");
    Image image(root);
    leave_what_cannot_load(brought, image, need, has_several_nodes(hook));
    // A container that this one starts must make its own offer.
    EnrootLines lines{"", fmt::format("{}=\n", offer_variable)};
    if (brought.is_empty()) return lines;

    // With a tmpfs below them, the mounts leave no files in an image that is saved.
    lines.mounts = fmt::format("tmpfs {} tmpfs x-create=dir,mode=755,nosuid,nodev\n", mount_directory);
    // Not LD_PRELOAD, which pyxis takes from the job under --container-env, and gives to a step that joins a container
    // without these mounts.
    lines.preloads =
        fmt::format("{}\n{}\n", read_if_possible(resolved_under(root, preload_list_inside)), preload_inside);
    std::vector<Mount> mounts = brought.mounts();
    mounts.push_back({preload_list, preload_list_inside});
    for (const auto& [source, target] : mounts) {
        lines.mounts +=
            fmt::format("{} {} none x-create=auto,bind,ro,nosuid,nodev\n", fstab_field(source), fstab_field(target));
    }
    for (const std::string& entry : to_entries(brought.variables())) lines.variables += entry + "\n";
    return lines;
}

}  // namespace gpuenv::container
