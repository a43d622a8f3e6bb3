// A compiler that nvcc refuses.
#include "profile/toolchain/host_compiler.hpp"

#include <fmt/format.h>

#include "doctor/diagnoses.hpp"
#include "env/flags.hpp"

namespace gpuenv::doctor {
namespace {

/// Empty if the toolkit takes it, or if that cannot be told.
std::string refusal_of(const Path& compiler, const Toolkit& toolkit, const Environment& environment) {
    const std::string name = compiler.filename();
    if (contains(Strings{"nvc", "nvfortran", "pgcc", "icx", "icpx", "tcc"}, name))
        return "is incompatible with " + compiler.native();
    const bool is_clang = mentions(name, "clang");
    const auto limit = is_clang ? newest_clang(toolkit) : newest_gcc(toolkit);
    const auto version = is_clang ? compiler_version(compiler, environment) : gcc_version(compiler, environment);
    if (!limit || !version || limit->accepts(*version)) return "";
    return fmt::format("needs {0} {1} or older, according to its host_config.h, but {2} is {0} {3}",
                       is_clang ? "clang" : "gcc", limit->text(), compiler.native(), version->release());
}

}  // namespace

void host_compiler(const Inspection& inspection, Findings& findings) {
    if (!inspection.toolkit) return;
    const Strings cc = words(text_of(inspection.environment, "CC"));  // torch's extensions hand it to nvcc.
    for (const auto& compiler : {nvcc_host_compiler(inspection.environment),
                                 compiler_called(cc.empty() ? "" : cc.back(), inspection.environment)}) {
        const std::string refusal = compiler ? refusal_of(*compiler, *inspection.toolkit, inspection.environment) : "";
        if (refusal.empty()) continue;
        const auto accepted = gcc_for(*inspection.toolkit, inspection.environment);
        const std::string flags = without_flag(text_of(inspection.environment, "NVCC_APPEND_FLAGS"), "-ccbin");
        findings.add(
            {Cause::Kind::host_compiler},
            {"host-compiler", Severity::warning, fmt::format("{} {}", inspection.toolkit->nvcc().native(), refusal),
             accepted ? fmt::format("export CC={0} CXX={1} NVCC_APPEND_FLAGS={2}", shell_word(accepted->c.native()),
                                    shell_word(accepted->cxx.native()),
                                    shell_word(with_flag(flags, "-ccbin=" + accepted->cxx.native())))
                      : "load a module with an older gcc, or use a newer CUDA toolkit"});
    }
}

}  // namespace gpuenv::doctor
