#include "doctor/profile_fit.hpp"

#include "base/error.hpp"
#include "config/catalog.hpp"
#include "doctor/diagnoses.hpp"
#include "doctor/driver_in_use.hpp"
#include "gpu/drivers.hpp"
#include "profile/activation.hpp"
#include "profile/python_env.hpp"

namespace gpuenv::doctor {
namespace {

std::string objection_to_toolkit(const Version& cuda, const Framework* framework, const Survey& survey) {
    if (framework != nullptr && framework->cuda && framework->cuda->major != cuda.major) {
        return fmt::format("its CUDA is {}, and {} is built for {}", cuda.release(), framework->title(),
                           framework->cuda_text());
    }
    for (const GpuArch& arch : survey.target.archs) {
        if (toolkits_needed(arch, cuda))
            return fmt::format("its CUDA {} cannot compile for {}", cuda.release(), arch.name());
    }
    const auto driver = effective_driver(survey);
    if (!driver || driver->major >= driver_for_cuda(cuda)) return "";
    return fmt::format("its CUDA {} needs driver {} or newer", cuda.release(), driver_for_cuda(cuda));
}

}  // namespace

Fit try_profile(const std::string& name, const Situation& situation, const Installed& installed, ElfFiles& files) {
    Fit fit{name};
    try {
        const Profile profile = select_profile(situation.config, name, situation.partition);
        fit.is_deprecated = profile.deprecated.has_value();
        const Environment under =
            environment_under(situation.config, {name, situation.partition}, situation.environment);
        const Path python = active_python(under).value_or("");
        const bool keeps_python = python == active_python(situation.environment) ||
                                  same_file(python.parent_path(), installed.python.program.parent_path());
        if (!keeps_python) return {name, "it brings another Python, " + python.native()};

        const Survey survey(installed, under, situation.target, files);
        fit.findings = diagnose(survey);
        // A toolkit that the job had anyway says nothing about the profile.
        if (survey.toolkit && same_file(read_record(under).value_or(UndoRecord()).toolkit, survey.toolkit->root))
            fit.cuda = survey.nvcc;
        if (fit.cuda) fit.objection = objection_to_toolkit(*fit.cuda, installed.main_framework(), survey);
        if (!fit.findings.empty() && fit.findings.front().severity == Severity::error)
            fit.objection = fit.findings.front().message;
    } catch (const Error& error) {
        fit.objection = error.what();
    }
    return fit;
}

}  // namespace gpuenv::doctor
