#include "explain/confirm.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "doctor/full_report.hpp"
#include "elf/library_search.hpp"
#include "launch/activation.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv::explain {
namespace {

/// Each try loads the profile's modules.
constexpr std::size_t profiles_searched = 32;

/// The loader names the file that needs it first, and the missing library last. Empty if the line names none.
std::string missing_library_in(const std::string& line) {
    const Strings found = words(line.substr(0, line.find("cannot open shared")), ":;,'\"{}()[]");
    const auto last = std::find_if(found.rbegin(), found.rend(), [](const std::string& word) {
        return word.starts_with("lib") && mentions(word, ".so") && !mentions(word, "/") && shell_word(word) == word;
    });
    return last == found.rend() ? "" : last->substr(0, last->find_last_not_of('.') + 1);
}

/// The library or the symbol that doctor's finding must name too. Empty if any finding of the right kind will do.
std::string subject_of(const Sign& cause) {
    if (cause.problem->traits.names_library) return missing_library_in(cause.line);
    constexpr std::string_view marker = "undefined symbol: ";
    const std::size_t at = cause.line.find(marker);
    const Strings rest = at == std::string::npos ? Strings() : words(cause.line.substr(at + marker.size()), ",");
    return rest.empty() || rest.front().starts_with("_Z") ? "" : rest.front();  // doctor demangles a C++ name.
}

Environment environment_of_job(const Surroundings& surroundings) {
    const JobRecord& job = *surroundings.job;
    Environment environment = job.variables;
    for (const char* name : {"HOME", "USER", "SLURM_CONF", "SLURM_CONF_SERVER", "MODULEPATH", "MODULESHOME"})
        assign(environment, name, lookup(surroundings.environment, name));
    environment["SLURM_JOB_PARTITION"] = job.partition;
    return environment;
}

/// A job script often activates its own Python, which only a traceback shows. A path from a log counts only if it
/// is a whole environment of the user's or of root's, because any text can be in a log.
Value python_of_job(const Evidence& evidence, const JobRecord& job) {
    const Path prefix = evidence.python_prefix;
    struct stat status{};
    if (prefix.is_absolute() && stat(prefix.c_str(), &status) == 0 &&
        (status.st_uid == getuid() || status.st_uid == 0) && (status.st_mode & S_IWOTH) == 0 &&
        (is_file(prefix / "pyvenv.cfg") || is_dir(prefix / "conda-meta")) && is_program(prefix / "bin/python"))
        return prefix / "bin/python";
    return job.details.python.path.empty() ? Value() : job.details.python.path;
}

void ask_doctor(const Sign& cause, const Evidence& evidence, const Surroundings& surroundings,
                Confirmation& confirmation) try {
    const Strings ids = words(cause.problem->traits.doctors_ids);
    const Value python = python_of_job(evidence, *surroundings.job);
    if (ids.empty() || !python) return;
    const Json report = doctor::full_report({.config_file = surroundings.config_file,
                                             .environment = environment_of_job(surroundings),
                                             .path = python,
                                             .driver = parse_version(surroundings.job->details.driver)})
                            .json;
    for (const Json& finding : report["findings"]) {
        const std::string id = finding["id"];
        const std::string message = finding["message"];
        if (!contains(ids, id) || !mentions(message, subject_of(cause))) continue;
        confirmation.is_confirmed = true;
        confirmation.checked.push_back(fmt::format("doctor finds the same in the files: {} [{}]", message, id));
        confirmation.fix = finding["fix"];
        return;
    }
    const Json* unseen = find_first(report["findings"], [](const Json& one) { return one["id"] == "not-followed"; });
    if (unseen != nullptr) throw Error(Exit::unchecked, unseen->value("message", ""));
    confirmation.checked.push_back(fmt::format("doctor does not find this problem in the files of {}.", *python));
} catch (const Error& error) {
    confirmation.checked.push_back(fmt::format("doctor could not check the job's Python: {}", error.what()));
}

std::optional<Path> library_in(const Environment& environment, const std::string& name) {
    ElfFiles files;
    const LibrarySearch search(files, environment, "/bin/sh");
    const auto library = search.find(name, search.program()).library;
    return library ? std::optional(library->path) : std::nullopt;
}

/// Each profile that brings the library, with the file.
std::vector<std::pair<std::string, Path>> profiles_with(const std::string& library,
                                                        const Surroundings& surroundings) try {
    const Config config = load_config(surroundings.config_file);
    const std::string partition = surroundings.job ? surroundings.job->partition : "";
    const ReadOnly read_only(config);
    Environment bare = bare_environment(surroundings.environment);
    bare.erase("LD_LIBRARY_PATH");
    if (library_in(bare, library)) return {};  // This machine has it, so every profile would seem to.
    Strings names = Catalog(config, partition).allowed();
    names.resize(std::min(names.size(), profiles_searched));
    std::vector<std::pair<std::string, Path>> found;
    for (const std::string& name : names) {
        try {
            if (const auto file = library_in(environment_under(config, {name, partition}, bare), library))
                found.emplace_back(name, *file);
        } catch (const Error&) {
            continue;  // It may work only on the nodes.
        }
    }
    return found;
} catch (const Error&) {
    return {};
}

void look_for_library(const std::string& library, const Surroundings& surroundings, Confirmation& confirmation) {
    if (surroundings.has_record) {
        if (const auto file = library_in(environment_of_job(surroundings), library)) {
            confirmation.checked.push_back(
                fmt::format("With the LD_LIBRARY_PATH that the job started with, this machine finds {}. The job script "
                            "may have changed that "
                            "variable, or the node may lack the file.",
                            file->native()));
            return;
        }
        confirmation.checked.push_back(fmt::format(
            "{} is not on the LD_LIBRARY_PATH that the job started with, nor in this machine's system directories.",
            library));
    }
    const auto profiles = profiles_with(library, surroundings);
    for (const auto& [name, file] : profiles)
        confirmation.checked.push_back(fmt::format("Profile {} has {}.", quote(name), file.native()));
    if (profiles.empty()) return;
    confirmation.is_confirmed = confirmation.is_confirmed || surroundings.has_record;
    confirmation.fix = fmt::format("Submit the job with --gpuenv={}", profiles.front().first);
}

}  // namespace

void check_with_files(const Sign& cause, const Evidence& evidence, const Surroundings& surroundings,
                      Confirmation& confirmation) {
    if (surroundings.has_record) ask_doctor(cause, evidence, surroundings, confirmation);
    const std::string library = cause.problem->traits.names_library ? missing_library_in(cause.line) : "";
    if (!library.empty()) look_for_library(library, surroundings, confirmation);
}

}  // namespace gpuenv::explain
