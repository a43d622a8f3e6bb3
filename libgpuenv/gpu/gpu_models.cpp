#include "gpu/gpu_models.hpp"

#include <array>

#include "base/text.hpp"

namespace gpuenv {
namespace {

// After NVIDIA's list of compute capabilities. A name that only several words tell apart is left out.
constexpr auto gpu_models = std::to_array<std::pair<int, std::string_view>>({
    {35, "k20 k40"},
    {37, "k80"},
    {52, "m40 m60"},
    {60, "p100"},
    {61, "p4 p40 1060 1070 1080"},
    {70, "v100 v100s"},
    {75, "t4 2060 2070 2080"},
    {80, "a100 a800 a30"},
    {86, "a2 a10 a10g a16 a40 a2000 a4000 a4500 a5000 a6000 3060 3070 3080 3090"},
    {89, "l4 l20 l40 l40s 4060 4070 4080 4090"},
    {90, "h20 h100 h200 h800 gh200"},
    {100, "b100 b200 gb200"},
    {103, "b300 gb300"},
    {120, "5060 5070 5080 5090"},
    {121, "gb10"},
});

}  // namespace

std::optional<GpuArch> arch_of_model(std::string_view name) {
    for (std::string word : words(lowercase(name), "-_")) {
        if (word.starts_with("rtx") || word.starts_with("gtx")) word.erase(0, 3);
        if (word.ends_with("ti")) word.resize(word.size() - 2);
        for (const auto& [arch, names] : gpu_models) {
            if (contains(words(names), word)) return GpuArch{arch, ""};
        }
    }
    return std::nullopt;
}

}  // namespace gpuenv
