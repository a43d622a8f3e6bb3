#include "setup/first_config.hpp"

#include <fmt/format.h>
#include <gnu/libc-version.h>

#include <set>

#include "base/json.hpp"
#include "env/expansion.hpp"
#include "gpu/cuda_releases.hpp"
#include "health/plan.hpp"
#include "setup/installed_modules.hpp"
#include "setup/installed_stacks.hpp"
#include "slurm/slurm_site.hpp"

namespace gpuenv::setup {
namespace {

struct LocalGpu {
    GpuArch arch;
    std::string driver;
};

std::optional<LocalGpu> find_local_gpu(const Environment& environment) {
    std::optional<LocalGpu> gpu;
    for (const health::Gpu& found : health::local_gpus({}, environment)) {
        if (parse_version(found.driver)) gpu = {{found.arch, ""}, found.driver};
    }
    return gpu;
}

std::string literal(const std::string& value) {
    return json_text(without_expansion(value));
}

std::string setting(const char* key, const std::string& value) {
    return fmt::format("\"{}\": {}", key, literal(value));
}

std::string list_setting(const char* key, Strings values) {
    if (values.size() == 1) return setting(key, values.front());
    for (std::string& value : values) value = literal(value);
    return fmt::format("\"{}\": [{}]", key, join(values, ", "));
}

std::string profile_name(std::string_view prefix, const Version& version) {
    return fmt::format("{}{}{}", prefix, version.major, version.minor);
}

/// An object or a list over several lines. A member may start with lines of comment.
std::string block(std::string_view brackets, const Strings& members, std::size_t depth) {
    const std::string indent = "\n" + std::string(2 * depth + 2, ' ');
    Strings lines;
    for (const std::string& member : members) {
        const bool has_comment = member.starts_with("//");
        const std::size_t end = has_comment ? member.find('\n') : 0;
        lines.push_back(has_comment ? member.substr(0, end) + indent + member.substr(end + 1) : member);
    }
    if (members.empty()) return std::string(brackets);
    return fmt::format("{}{}{}\n{}{}", brackets[0], indent, join(lines, "," + indent), std::string(2 * depth, ' '),
                       brackets[1]);
}

class ConfigWriter {
public:
    ConfigWriter(const std::optional<LocalGpu>& gpu, const Environment& environment)
        : gpu_(gpu), environment_(environment) {}

    void add(const FoundStack& stack) {
        Strings members{setting("description", "CUDA " + stack.cuda.release()), setting("cuda", stack.root)};
        if (stack.compiler) members.push_back(setting("host_compiler", stack.compiler->cxx));
        if (stack.cudnn) members.push_back(setting("cudnn", *stack.cudnn));
        if (stack.nccl) members.push_back(setting("nccl", *stack.nccl));
        if (conflicts_with_glibc(stack.cuda, parse_version(gnu_get_libc_version()).value_or(Version()))) {
            members.emplace_back(
                "// Without this flag, glibc's cospi conflicts with the toolkit's headers.\n"
                R"("env": {"default": {"NVCC_APPEND_FLAGS": "-U_GNU_SOURCE"}})");
        }
        Strings remarks;
        if (!stack.compiler)
            remarks.emplace_back(
                "No gcc on this machine is compatible with this toolkit. Install one, and set it as "
                "\"host_compiler\".");
        if (gpu_ && toolkits_needed(gpu_->arch, stack.cuda))
            remarks.push_back("It cannot compile for this machine's " + gpu_->arch.name() + ".");
        add_profile(profile_name("cu", stack.cuda), "", members, join(remarks, " "));
    }

    void add(const FoundModules& modules) {
        if (modules.stacks.empty() && modules.left_out.empty()) return;
        Strings members{setting("init", modules.init)};
        if (!modules.use.empty()) members.push_back(list_setting("use", modules.use));
        modules_ = "\"modules\": " + block("{}", members, 1);
        if (!modules.left_out.empty()) {
            modules_.insert(0,
                            fmt::format("// No profile uses these modules. They are older, do not load, or are for an "
                                        "unknown CUDA: {}\n",
                                        excerpt(join(modules.left_out, " "), 2000)));
        }
        for (const ModuleStack& stack : modules.stacks) {
            add_profile(
                stack.nvhpc ? profile_name("nvhpc", *stack.nvhpc) : profile_name("cu", stack.cuda), "-module",
                {setting("description", fmt::format("CUDA {}, from the module {}", stack.cuda.release(), stack.module)),
                 fmt::format("\"modules\": {{{}}}", list_setting("load", stack.load))},
                "");
        }
    }

    [[nodiscard]] std::string text() const {
        Strings members{"\"version\": 1"};
        if (!modules_.empty()) members.push_back(modules_);
        const char* about_profiles =
            profiles_.empty() ? "// No CUDA toolkit was found. `gpuenv init --search DIRECTORY` looks elsewhere.\n"
                              : "// Users choose one with --gpuenv=NAME.\n";
        members.push_back(fmt::format("{}\"profiles\": {}", about_profiles, block("{}", profiles_, 1)));
        members.push_back(
            "// Add \"default\": NAME to give a profile to the partition's jobs that name none.\n\"partitions\": " +
            block("[]", partitions(), 1));
        members.emplace_back(
            "// The gate only reports to syslog. Once the reports look right, \"enforce\" lets it drain nodes.\n"
            R"("gate": {"mode": "observe", "level": "quick"})");
        return "// Written by `gpuenv init`. gpuenv.json(5) explains each key, and `gpuenv validate --node` tests the "
               "result.\n" +
               block("{}", members, 0) + "\n";
    }

private:
    void add_profile(const std::string& plain, const std::string& suffix, const Strings& members,
                     const std::string& remark) {
        std::string name = contains(names_, plain) ? plain + suffix : plain;
        for (int number = 2; contains(names_, name); ++number) name = fmt::format("{}{}-{}", plain, suffix, number);
        names_.push_back(name);
        profiles_.push_back(
            fmt::format("{}\"{}\": {}", remark.empty() ? "" : "// " + remark + "\n", name, block("{}", members, 2)));
    }

    /// This machine's GPU speaks only for the partitions whose nodes all list the same GPUs as it does.
    [[nodiscard]] Strings partitions() const {
        const std::string own_name = own_node_name(environment_);
        std::map<std::string, std::set<std::string>> kinds;
        std::string own_kind;
        for (const Strings& row : SlurmSite(environment_).nodes({"%R", "%G", "%N"})) {
            if (mentions(row[1], "gpu")) kinds[row[0]].insert(row[1]);
            if (row[2] == own_name) own_kind = row[1];
        }
        Strings rules;
        for (const auto& [partition, own_kinds] : kinds) {
            const bool is_known = gpu_ && own_kinds == std::set{own_kind};
            rules.push_back(fmt::format("{{{}{}}}", setting("match", partition),
                                        is_known
                                            ? fmt::format(", \"gpu\": {{{}, {}}}", setting("arch", gpu_->arch.name()),
                                                          setting("driver", gpu_->driver))
                                            : ""));
        }
        return rules;
    }

    const std::optional<LocalGpu>& gpu_;
    const Environment& environment_;
    std::string modules_;
    Strings names_;
    Strings profiles_;
};

}  // namespace

std::string first_config(const Strings& more_places, const Environment& environment) {
    const auto gpu = find_local_gpu(environment);
    ConfigWriter writer(gpu, environment);
    for (const FoundStack& stack : find_stacks(more_places, environment)) writer.add(stack);
    writer.add(find_module_stacks(environment));
    const std::string about_gpu =
        gpu ? fmt::format("// This machine's GPU is {}, with driver {}.\n", gpu->arch.name(), printable(gpu->driver))
            : "";
    return about_gpu + writer.text();
}

}  // namespace gpuenv::setup
