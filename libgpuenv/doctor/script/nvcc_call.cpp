#include "doctor/script/nvcc_call.hpp"

#include <fmt/format.h>

namespace gpuenv::script {
namespace {

/// False for a word such as "native".
bool add_codes(std::string_view list, std::vector<GpuCode>& codes) {
    const Strings names = words(list, ",[]\"'");
    for (const std::string& name : names) {
        const bool is_ptx = name.starts_with("compute_");
        const auto arch =
            is_ptx || name.starts_with("sm_") ? parse_gpu_arch(name.substr(name.find('_') + 1)) : std::nullopt;
        if (!arch) return false;
        codes.push_back({*arch, is_ptx ? std::optional(Version{}) : std::nullopt});
    }
    return !names.empty();
}

}  // namespace

std::optional<std::vector<GpuCode>> codes_in(const Strings& words) {
    std::vector<GpuCode> codes;
    std::vector<GpuCode> of_arch;
    bool has_code = false;
    for (std::size_t at = 1; at < words.size(); ++at) {
        const std::size_t equals = words[at].find('=');
        const std::string option = words[at].substr(0, equals);
        const std::string value = equals != std::string::npos ? words[at].substr(equals + 1)
                                  : at + 1 < words.size()     ? words[at + 1]
                                                              : "";
        bool is_understood = option != "-optf" && option != "--options-file";
        if (option == "-arch" || option == "--gpu-architecture") {
            of_arch.clear();
            is_understood = add_codes(value, of_arch);
        } else if (option == "-code" || option == "--gpu-code") {
            is_understood = has_code = add_codes(value, codes);
        } else if (option == "-gencode" || option == "--generate-code") {
            const std::size_t list = value.find("code=");
            is_understood = list != std::string::npos && add_codes(value.substr(list + 5), codes);
        }
        if (!is_understood) return std::nullopt;
    }
    // -arch alone also keeps its PTX. For sm_90a, that is the PTX of sm_90 too.
    for (const GpuCode& code : has_code ? std::vector<GpuCode>() : of_arch)
        codes.insert(codes.end(), {code, {{code.arch.number, code.ptx ? code.arch.suffix : ""}, Version{}}});
    return codes;
}

std::string why_build_fails(const NvccCall& call, const Version& cuda) {
    for (const GpuCode& code : call.codes.value_or(std::vector<GpuCode>())) {
        if (const Value needed = toolkits_needed(code.arch, cuda))
            return fmt::format("CUDA {} cannot compile for {}, which needs {}", cuda.release(), code.name(), *needed);
    }
    return "";
}

std::string why_build_cannot_run(const NvccCall& call, const std::optional<Version>& cuda, const GpuTarget& target) {
    if (!call.is_run) return "";
    for (const GpuArch& gpu : target.archs) {
        const auto runs = [&](const GpuCode& code) { return code.runs_on(gpu); };
        if (call.codes && !call.codes->empty() && !has_any(*call.codes, runs))
            return fmt::format("nvcc's options give the program no code for {}", gpu.name());
        // A GPU that is newer than the toolkit can still run its PTX.
        if (cuda && toolkits_needed(gpu, *cuda) && first_cuda_for(gpu) <= cuda)
            return fmt::format("CUDA {} cannot compile for {}", cuda->release(), gpu.name());
    }
    return "";
}

}  // namespace gpuenv::script
