#include "doctor/python/installed.hpp"

#include <fmt/format.h>

#include <array>
#include <functional>

namespace gpuenv::doctor {
namespace {

/// A path without its release numbers, and those numbers.
struct Variant {
    Path file;
    std::string pattern{};
    std::string cuda{};   ///< "124" or "12"
    std::string torch{};  ///< "25", "2.5" or "2.5.1"
};

Variant read_variant(const Path& file, std::size_t start) {
    constexpr std::array tags{"cu", "cuda", "torch", "pt", "cxx"};
    const std::string& path = file.native();
    Variant variant{file, path.substr(0, start)};
    for (std::size_t at = start; at < path.size();) {
        const std::string_view before =
            std::string_view(path).substr(0, at - (path[at - 1] == '_' || path[at - 1] == '-' ? 1 : 0));
        const auto* tag = std::isdigit(static_cast<unsigned char>(path[at])) == 0
                              ? nullptr
                              : find_first(tags, [&](const char* one) { return before.ends_with(one); });
        if (tag == nullptr) {
            variant.pattern += path[at++];
            continue;
        }
        const std::size_t end = path.find_last_not_of("._", path.find_first_not_of("0123456789._", at) - 1) + 1;
        const std::string digits = join(words(path.substr(at, end - at), "._"), "");
        if (std::string_view(*tag).starts_with("cu")) variant.cuda = digits;
        if (contains(Strings{"torch", "pt"}, *tag)) variant.torch = path.substr(at, end - at);
        variant.pattern += '*';
        at = end;
    }
    return variant;
}

}  // namespace

std::vector<std::vector<Path>> group_variants(const std::vector<Path>& files, const Installed& installed,
                                              std::vector<MissingVariant>& missing) {
    std::map<std::string, std::vector<Variant>> by_pattern;
    for (const Path& file : files) {
        const Path package = installed.package_of(file);
        const Variant variant = read_variant(file, (package.empty() ? file.parent_path() : package).native().size());
        by_pattern[variant.pattern].push_back(variant);
    }
    const Framework* torch =
        find_first(installed.frameworks, [](const Framework& framework) { return framework.name == "torch"; });
    const auto release = torch == nullptr ? std::nullopt : leading_version(torch->version);
    const auto cuda = torch == nullptr ? std::nullopt : torch->cuda;
    const auto digits_of = [](const Version& version) { return fmt::format("{}{}", version.major, version.minor); };

    std::vector<std::vector<Path>> groups;
    for (auto& [pattern, variants] : by_pattern) {
        const Variant example = variants.back();
        const auto keep_only = [&variants = variants](auto fits) {
            if (!has_any(variants, fits)) return false;
            std::erase_if(variants, std::not_fn(fits));
            return true;
        };
        const bool has_choice = variants.size() > 1;
        // One that tells patch releases apart puts torch's whole version into a file's name.
        const bool tells_patches = split(example.torch, '.').size() > 2;
        const std::string wanted =
            !release ? "" : (tells_patches ? torch->version.substr(0, torch->version.find('+')) : release->release());
        const auto fits_torch = [&](const Variant& one) {
            return tells_patches ? one.torch == wanted
                                 : join(words(one.torch, "._"), "").starts_with(digits_of(*release));
        };
        if (has_choice && release && !example.torch.empty() && !keep_only(fits_torch)) {
            missing.push_back(
                {.example = example.file, .wanted = "torch " + wanted, .name = "library", .is_needed = tells_patches});
            continue;
        }
        // A package that tells minor releases apart goes by torch's. One that does not may have its own CUDA.
        const bool tells_minors = example.cuda.size() > 2;
        const auto fits_cuda = [&](const Variant& one) {
            return one.cuda == (tells_minors ? digits_of(*cuda) : std::to_string(cuda->major));
        };
        if (has_choice && cuda && !example.cuda.empty() && !keep_only(fits_cuda) && tells_minors) {
            std::string name = Path(pattern).filename();
            if (mentions(name, "*")) name.replace(name.find('*'), 1, digits_of(*cuda));
            missing.push_back({.example = example.file,
                               .wanted = "torch's CUDA " + cuda->release(),
                               .name = name,
                               .is_needed = true});
            continue;
        }
        groups.emplace_back();
        for (const Variant& variant : variants) groups.back().push_back(variant.file);
    }
    return groups;
}

}  // namespace gpuenv::doctor
