#include "profile/apply_profile.hpp"

#include <pwd.h>
#include <unistd.h>

#include "base/error.hpp"
#include "env/search_paths.hpp"
#include "env/undo.hpp"
#include "profile/env_rules.hpp"
#include "profile/modules.hpp"
#include "profile/own_toolchain.hpp"
#include "profile/preload.hpp"
#include "profile/python_env.hpp"
#include "profile/site_library.hpp"
#include "profile/toolchain.hpp"

namespace gpuenv {
namespace {

/// `--export=NONE` leaves a job without these, and paths such as /scratch/${USER} need them.
Environment account_variables(const Environment& job) {
    if (job.contains("USER") && job.contains("HOME")) return {};
    const passwd* account = getpwuid(getuid());
    if (account == nullptr) return {};
    return {{"USER", account->pw_name}, {"LOGNAME", account->pw_name}, {"HOME", account->pw_dir}};
}

/// One profile on its way into one environment.
class Application {
public:
    Application(const Profile& profile, const PartitionRule* rule, ChosenBy how, Shell& shell, const Environment& job)
        : profile_(profile), rule_(rule), shell_(shell), draft_(job), env_(profile.env, account_variables(job)) {
        if (how == ChosenBy::partition_default && !profile.python) own_ = find_own_toolchain(job);
    }

    AppliedProfile run() {
        env_.apply_first(draft_);
        draft_.follow("gpuenv");
        if (!draft_.now().contains("PATH")) draft_.set("PATH", fallback_path);
        if (profile_.modules) use_modules(*profile_.modules);
        use_python();
        use_compilers();
        use_library("cudnn", profile_.cudnn);
        env_.apply_middle(draft_);
        use_library("nccl", profile_.nccl);
        order_path();
        if (compiler_) {
            draft_.follow(profile_.host_compiler->origin);
            give_compiler_to_nvcc(*compiler_, toolkit_, draft_);
        }
        env_.apply_last(draft_);
        draft_.follow("gpuenv");
        if (own_) {
            leave_toolchain_alone(*own_, modules_.toolkit, draft_);
            record_.own_toolchain = own_->prefix;
        }
        remove_harmful_entries(draft_);
        if (profile_.shadow != Shadow::path) use_preload(toolkit_ ? toolkit_->libraries : std::nullopt, draft_);
        if (toolkit_) check_compilers(*toolkit_);
        record_.programs = chosen_programs();
        return {std::move(draft_), std::move(record_)};
    }

private:
    /// Also makes the setting the origin of what follows.
    Path path_of(const PathSetting& setting) {
        draft_.follow(setting.origin);
        const std::string path = env_.expanded(setting.path, draft_);
        if (!path.starts_with('/') || path.find(':') != std::string::npos) {
            fail("{} comes to {}, but must be an absolute path without a colon", setting.origin, quote(path));
        }
        return tidy(path);
    }

    /// What `find` finds at the setting's path.
    template <typename Find>
    auto required(const PathSetting& setting, std::string_view what, Find find) {
        const Path path = path_of(setting);
        auto found = find(path);
        if (!found) {
            fail("there is no {} at {}; choose another profile, or ask the admin to check {}", what, path.native(),
                 setting.origin);
        }
        return *found;
    }

    void use_modules(const Modules& modules) {
        const bool has_init = modules.init && !modules.init->path.empty();
        record_.module_init = has_init ? path_of(*modules.init) : find_module_init(draft_.now());
        ModuleRequest request{record_.module_init, modules.purge.value_or(false), {}, {}};
        for (const std::string& folder : modules.use.value_or(Strings())) {
            request.use.push_back(path_of({folder, modules.origin + ".use"}));
        }
        draft_.follow(modules.origin);
        for (const std::string& name : modules.load.value_or(Strings())) {
            request.load.push_back(env_.expanded(name, draft_));
        }
        modules_.before = draft_.now();
        load_modules(request, shell_, draft_);
        modules_.changed = patched({}, difference(modules_.before, draft_.now()));
        modules_.toolkit = toolkit_from_modules(request.load, modules_.before, draft_.now());
        record_.modules = modules_brought(request.load, modules_.before, draft_.now());
    }

    void use_python() {
        if (profile_.python) {
            const Path prefix = path_of(*profile_.python);
            activate_python(prefix, shell_, draft_);
            python_folder_ = prefix / "bin";
            return;
        }
        python_folder_ = active_python_folder(draft_.job());
        // A Python module's PYTHONHOME would send the user's interpreter to another one's standard library.
        if (python_folder_ && profile_.modules) draft_.set("PYTHONHOME", lookup(draft_.job(), "PYTHONHOME"));
    }

    void use_compilers() {
        const bool has_own_nvcc = own_ && own_->has_nvcc;
        if (profile_.host_compiler && !has_own_nvcc) {
            compiler_ = required(*profile_.host_compiler, "compiler", find_host_compiler);
            use_host_compiler(*compiler_, draft_);
        }
        if (!has_own_nvcc && (profile_.cuda || modules_.toolkit)) use_toolkit();
        if (rule_ == nullptr) return;
        draft_.follow(rule_->origin + ".gpu.arch");
        const auto toolkit = has_own_nvcc ? find_toolkit(own_->prefix) : toolkit_;
        set_default_archs(toolkit ? check_targets(*toolkit, rule_->archs, draft_) : rule_->archs, draft_);
    }

    void use_toolkit() {
        toolkit_ = profile_.cuda ? required(*profile_.cuda, "CUDA toolkit (bin/nvcc)", find_toolkit) : modules_.toolkit;
        toolkit_origin_ = profile_.cuda ? profile_.cuda->origin : profile_.modules->origin;
        draft_.follow(toolkit_origin_);
        draft_.require(toolkit_->nvcc());
        Environment before = draft_.now();
        add_toolkit_folders(*toolkit_, profile_.library_path.value_or(true), modules_, draft_);
        if (profile_.cuda) before = draft_.now();  // No `module` command takes this toolkit's folders away.
        point_at_toolkit(*toolkit_, profile_.cuda ? Environment() : modules_.changed, draft_);
        record_.toolkit = toolkit_->root;
        record_.toolkit_changes = changes_between(before, draft_.now());
    }

    void use_library(const std::string& name, const std::optional<PathSetting>& setting) {
        if (!setting) return;
        const auto find = [&](const Path& path) { return find_site_library(name, path); };
        use_site_library(required(*setting, fmt::format("lib{}.so", name), find), draft_);
    }

    [[nodiscard]] bool nvcc_is_first(const Toolkit& toolkit) const {
        return same_file(find_program("nvcc", draft_.now()).value_or(""), toolkit.nvcc_to_run());
    }

    /// Python goes first. If its folder holds another nvcc, the toolkit goes ahead of it, unless that changes Python.
    void order_path() {
        if (!python_folder_ || !contains(draft_.entries("PATH"), *python_folder_)) return;
        if (lookup(draft_.now(), "PATH") == lookup(draft_.job(), "PATH")) return;
        draft_.follow("the Python environment stays first");
        add_program_folder(*python_folder_, draft_);
        if (!toolkit_ || nvcc_is_first(*toolkit_) || holds_python(toolkit_->nvcc_to_run().parent_path())) return;
        draft_.follow(toolkit_origin_);
        add_program_folder(toolkit_->nvcc_to_run().parent_path(), draft_);
    }

    void check_compilers(const Toolkit& toolkit) {
        if (!nvcc_is_first(toolkit)) {
            draft_.notice(
                Notice::Kind::about_job,
                fmt::format("PATH does not lead to the profile's {}; run it as \"$CUDACXX\"", toolkit.nvcc().native()));
        }
        check_host_compiler(toolkit, compiler_, draft_);
    }

    [[nodiscard]] Strings chosen_programs() const {
        Strings programs;
        for (const auto& [name, chosen] :
             {std::pair{"nvcc", toolkit_.has_value()}, {"python", profile_.python.has_value()}}) {
            if (const auto program = chosen ? find_program(name, draft_.now()) : std::nullopt)
                programs.push_back(*program);
        }
        return programs;
    }

    const Profile& profile_;
    const PartitionRule* rule_;
    Shell& shell_;
    Draft draft_;
    EnvRules env_;
    UndoRecord record_;
    ModuleChanges modules_;
    std::optional<OwnToolchain> own_;
    std::optional<std::string> python_folder_;
    std::optional<HostCompiler> compiler_;
    std::optional<Toolkit> toolkit_;
    std::string toolkit_origin_;
};

}  // namespace

AppliedProfile apply_profile(const Profile& profile, const PartitionRule* rule, ChosenBy how, Shell& shell,
                             const Environment& job) {
    return Application(profile, rule, how, shell, job).run();
}

}  // namespace gpuenv
