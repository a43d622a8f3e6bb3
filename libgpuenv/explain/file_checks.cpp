#include "explain/confirm.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "config/catalog.hpp"
#include "config/config_files.hpp"
#include "doctor/full_report.hpp"
#include "elf/library_search.hpp"
#include "explain/program_checks.hpp"
#include "launch/activation.hpp"
#include "profile/scripts/read_only.hpp"
#include "record/programs.hpp"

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

/// With the variables of `program`, or with those that the job started with if that is null.
Environment environment_of_job(const Surroundings& surroundings, const Program* program) {
    const JobRecord& job = *surroundings.job;
    if ((program != nullptr ? program->hidden_variables : job.hidden_variables).contains("LD_LIBRARY_PATH"))
        throw Error(Exit::unchecked, "the job's LD_LIBRARY_PATH is not in its record");
    Environment environment = program != nullptr ? program->variables : job.variables;
    for (const char* name : {"HOME", "USER", "SLURM_CONF", "SLURM_CONF_SERVER", "MODULEPATH", "MODULESHOME"})
        assign(environment, name, lookup(surroundings.environment, name));
    environment["SLURM_JOB_PARTITION"] = job.partition;
    return environment;
}

/// The last observed program of which this is true, or null.
template <typename Test>
const Program* last_program(const JobRecord& job, Test test) {
    const auto found = std::find_if(job.programs.rbegin(), job.programs.rend(),
                                    [&](const Program& program) { return !is_monitor(program) && test(program); });
    return found == job.programs.rend() || job.is_of_sibling ? nullptr : &*found;
}

const Program* program_without(const std::string& library, const JobRecord& job) {
    return last_program(job, [&](const Program& program) { return contains(program.not_loaded, library); });
}

/// A path from a log counts only if it is a whole environment of the user's or of root's, because any text can be in a
/// log.
Value python_in_traceback(const Evidence& evidence) {
    const Path prefix = evidence.python_prefix;
    struct stat status{};
    if (prefix.is_absolute() && stat(prefix.c_str(), &status) == 0 &&
        (status.st_uid == getuid() || status.st_uid == 0) && (status.st_mode & S_IWOTH) == 0 &&
        (is_file(prefix / "pyvenv.cfg") || is_dir(prefix / "conda-meta")) && is_program(prefix / "bin/python"))
        return prefix / "bin/python";
    return std::nullopt;
}

/// The observed program that failed. Null if a traceback names a Python that was not observed.
const Program* failed_program(const Sign& cause, const Value& named_python, const JobRecord& job) {
    if (const Program* program = program_without(subject_of(cause), job)) return program;
    return last_program(job, [&](const Program& program) {
        return !named_python || Path(program.path).parent_path() == Path(*named_python).parent_path();
    });
}

void ask_doctor(const Sign& cause, const Evidence& evidence, const Surroundings& surroundings,
                Confirmation& confirmation) try {
    const Strings ids = words(cause.problem->traits.doctors_ids);
    const Value named = python_in_traceback(evidence);
    const Program* program = failed_program(cause, named, *surroundings.job);
    const std::string path = program != nullptr ? program->path : named.value_or(surroundings.job->details.python.path);
    if (ids.empty() || path.empty()) return;
    const Json report = doctor::full_report({.config_file = surroundings.config_file,
                                             .environment = environment_of_job(surroundings, program),
                                             .path = path,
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
    confirmation.checked.push_back(fmt::format("doctor does not find this problem in the files of {}.", path));
} catch (const Error& error) {
    confirmation.checked.push_back(fmt::format("doctor could not check the job's program: {}", error.what()));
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

/// Returns whether the job is known to have lacked it.
bool check_that_missing(const std::string& library, const Surroundings& surroundings, Confirmation& confirmation) try {
    if (const Program* program = program_without(library, *surroundings.job)) {
        confirmation.checked.push_back(
            fmt::format("{} was seen to ask for {}, and did not get it.", program->path, library));
        return confirmation.is_confirmed = true;
    }
    const auto file = library_in(environment_of_job(surroundings, nullptr), library);
    confirmation.checked.push_back(
        file ? fmt::format("With the LD_LIBRARY_PATH that the job started with, this machine finds {}. The job script "
                           "may have changed that variable, or the node may lack the file.",
                           file->native())
             : fmt::format("{} is not on the LD_LIBRARY_PATH that the job started with, nor in this machine's system "
                           "directories.",
                           library));
    return !file;
} catch (const Error&) {
    return false;
}

/// Returns the next step. Empty if no profile has the library.
std::string look_in_profiles(const std::string& library, const Surroundings& surroundings, Strings& checked) {
    const auto profiles = profiles_with(library, surroundings);
    for (const auto& [name, file] : profiles)
        checked.push_back(fmt::format("Profile {} has {}.", quote(name), file.native()));
    const auto* own =
        find_first(profiles, [&](auto& one) { return surroundings.job && one.first == surroundings.job->profile; });
    if (own != nullptr) {
        return fmt::format(
            "The job's own profile has it. Keep {} on LD_LIBRARY_PATH in the script, or ask the admin whether every "
            "node has that directory.",
            own->second.parent_path().native());
    }
    return profiles.empty() ? "" : "Submit the job with --gpuenv=" + profiles.front().first;
}

void check_cause(const Sign& cause, const Evidence& evidence, const Surroundings& surroundings,
                 Confirmation& confirmation) {
    if (surroundings.has_record) ask_doctor(cause, evidence, surroundings, confirmation);
    const std::string library = cause.problem->traits.names_library ? missing_library_in(cause.line) : "";
    if (library.empty()) return;
    const bool was_missing = surroundings.has_record && check_that_missing(library, surroundings, confirmation);
    const std::string fix = look_in_profiles(library, surroundings, confirmation.checked);
    if (fix.empty()) return;
    confirmation.is_confirmed = confirmation.is_confirmed || was_missing;
    confirmation.fix = fix;
}

}  // namespace

void check_with_software(Verdict& verdict, const Evidence& evidence, const Surroundings& surroundings,
                         Confirmation& confirmation) {
    const bool is_guess = surroundings.has_record && check_with_programs(verdict, *surroundings.job, confirmation);
    if (verdict.blame() == Blame::environment) check_cause(*verdict.cause, evidence, surroundings, confirmation);
    // The miss was seen, but not that the job failed of it.
    if (is_guess) confirmation.is_confirmed = false;
    for (const Sign& warning : verdict.warnings) {
        if (warning.traits().names_library && warning.line_number == 0)
            look_in_profiles(missing_library_in(warning.line), surroundings, confirmation.checked);
    }
}

}  // namespace gpuenv::explain
