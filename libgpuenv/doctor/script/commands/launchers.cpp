#include <array>

#include "config/catalog.hpp"
#include "doctor/script/commands/commands.hpp"
#include "doctor/script/shell/flow.hpp"
#include "launch/switching.hpp"
#include "profile/scripts/read_only.hpp"

namespace gpuenv::script {
namespace {

struct Launcher {
    std::string_view names;
    std::string_view with_value;  ///< An option that takes two words stands twice.
    std::string_view without_value{};
    std::size_t operands = 0;  ///< The words that come between the options and the command.
    std::size_t verbs = 0;     ///< Those that come before the options.
};

constexpr std::array<Launcher, 15> launchers{{
    {"srun salloc",
     "-A -B -C -D -G -J -L -M -N -S -T -W -c -d -e -i -m -n -o -p -q -r -t -w -x --account --chdir --constraint "
     "--cpu-bind "
     "--cpus-per-task --error --export --gpuenv --gpus --gres --job-name --jobid --mem --mpi --nodelist --nodes "
     "--ntasks "
     "--het-group --pack-group --output --partition --qos --time --container-image --container-name --container-mounts "
     "--container-workdir",
     "-E -H -I -K -O -Q -X -Z -k -l -s -u -v --exact --exclusive --kill-on-bad-exit --label --overlap --pty "
     "--unbuffered "
     "--overcommit --oversubscribe --quiet --verbose --no-kill --whole --bcast --propagate"},
    {"mpirun mpiexec mpiexec.hydra mpirun_rsh orterun aprun ibrun jsrun horovodrun",
     "-n -np -N -c -H -host --host -hosts -hostfile --hostfile -machinefile -f -x -ppn -wdir --wdir -mca -mca --mca "
     "--mca "
     "--prtemca --prtemca --gmca --gmca -genv -genv -env -env -bind-to --bind-to -map-by --map-by -npernode --npernode",
     "--oversubscribe -oversubscribe --allow-run-as-root -tag-output --tag-output --report-bindings -v -l"},
    {"env", "-u --unset -C --chdir", "-i - -0"},
    {"time", "-f -o --format --output", "-v -p -a --verbose"},
    {"nohup setsid unbuffer", ""},
    {"nice ionice stdbuf", "-n -c -i -o -e"},
    {"timeout", "-s -k --signal --kill-after", "--foreground --preserve-status -v", 1},
    {"taskset", "", "-c -a --cpu-list", 1},
    {"numactl", "-C -N -m -i -p --cpunodebind --membind --physcpubind --interleave", "-l --localalloc"},
    {"xvfb-run", "-s -n -e -f -w --server-args", "-a -d --auto-servernum"},
    {"nsys", "-o -t -f -s -c -d -y -w --output --trace", "", 0, 1},
    {"ncu nv-nsight-cu-cli nvprof compute-sanitizer cuda-memcheck", "-o -k -c -s --set --metrics --tool --log-file",
     "-f"},
    {"gpuenv", "--config -p --partition", "", 1, 1},
    {"apptainer singularity",
     "-B --bind -H --home -W --workdir -S --scratch -o --overlay --pwd --cwd --env --env-file --mount --app --no-mount",
     "--nv --rocm -e --cleanenv -c --contain -C --containall --no-home -f --fakeroot -w --writable --writable-tmpfs "
     "--nvccli "
     "-u --userns -p --pid -i --ipc --compat --no-eval --unsquash",
     0, 1},
    {"xargs parallel docker podman podman-hpc shifter ch-run enroot sarus sudo su sg scl flock strace gdb valgrind "
     "perf",
     ""},
}};

const Launcher* launcher_named(const std::string& name) {
    return find_first(launchers, [&](const Launcher& launcher) { return contains(words(launcher.names), name); });
}

void note_image(Reader& reader, const std::string& image, bool is_file_name) {
    const Path path = reader.state.absolute(image);
    if (!is_known(image)) {
        reader.not_followed("the container's image depends on " + reader.source_of(image));
    } else if (is_file_name && is_known(path.native()) && !is_present(path)) {
        reader.report_missing("missing-file", fmt::format("the image {} does not exist", path.native()),
                              "correct the path");
    } else {
        reader.add_start(
            {.kind = Start::Kind::image, .program = is_file_name && is_known(path.native()) ? path : Path(image)});
        reader.not_followed("the command runs in a container, and doctor does not look inside one",
                            "run `gpuenv doctor` inside the container");
    }
    note_writer(reader);
}

/// False if the step cannot be followed.
bool switch_to_profile(Reader& reader, const std::string& name) {
    const Environment before = known_part(reader.state.exported());
    const ReadOnly read_only(reader.config);
    try {
        if (is_known(name) && !is_auto(name) && !looks_like_file(name)) {
            const Activation step =
                switch_profile({.name = name, .partition = reader.job.partition}, reader.config.file, before, {});
            apply_patch(reader, step.patch);
            if (read_only.left_out().empty()) return true;
        }
        reader.not_followed("doctor cannot apply the profile of this step");
    } catch (const Error& error) {
        read_only.left_out().empty() ? reader.fail("profile-failed", error.what(), "gpuenv list  # shows the profiles")
                                     : reader.not_followed(not_run_text(read_only.left_out()));
    }
    return false;
}

/// `list` is the value of srun's --export.
void export_to_step(Reader& reader, const std::string& list, const std::string& command) {
    for (const std::string& item : split(list, ',')) {
        if (const std::size_t equals = item.find('='); equals != std::string::npos)
            reader.state.set_exported(item.substr(0, equals), item.substr(equals + 1));
    }
    if (contains(split(lowercase(list), ','), "all")) return;
    if (!contains(command, '/')) {
        reader.fail("missing-command",
                    fmt::format("with --export={}, this step has no PATH, and may not find {}", excerpt(list, 60),
                                quote(command)),
                    "write srun --export=ALL", doctor::Severity::warning);
    }
    reader.lose_track(
        fmt::format("with --export={}, this step does not get the script's modules and environment", excerpt(list, 60)),
        "write srun --export=ALL");
}

/// Without any such option, a job has one node.
bool may_need_more_nodes(const BatchOption& option) {
    if (option.name == "gpus") return gpu_count_in(option) > 1 || contains(option.value, ',');
    if (option.name == "constraint") return contains(option.value, '*');
    return option.name.starts_with("node") || option.name.starts_with("ntasks") || option.name == "F";
}

/// srun refuses a step with more nodes than its job has, or with more GPUs in the same option.
void require_step_to_fit(Reader& reader, const Strings& own_options) {
    const BatchOptions step{options_in(own_options, 0)};
    const BatchOptions& batch = reader.batch;
    if (batch.has_components || step.find("jobid") != nullptr) return;
    const auto nodes_in = [](const BatchOption& option, bool most) {
        const Strings range = words(option.value, "-,:");
        return range.empty() ? 0 : parse_number(most ? range.back() : range.front()).value_or(0);
    };
    for (const BatchOption& wanted : step.options) {
        const BatchOption* given = batch.find(wanted.name);
        const bool is_nodes = wanted.name == "nodes";
        const Temporarily status(reader.state.status, reader.state.status);
        if (is_nodes && batch.has_directives && !has_any(batch.options, may_need_more_nodes) &&
            nodes_in(wanted, false) > 1) {
            reader.fail("step-too-large",
                        fmt::format("this step asks for --nodes={}, and the job has only one node", wanted.value),
                        fmt::format("add `#SBATCH --nodes={}`, unless you give that to sbatch", wanted.value),
                        doctor::Severity::warning);
        }
        // Where a job gets whole nodes, it has more GPUs than it asked for.
        if (given == nullptr || !is_known(wanted.value) || wanted.name.ends_with("-per-task") ||
            (!is_nodes && batch.find("exclusive") != nullptr))
            continue;
        const int limit = is_nodes ? nodes_in(*given, true) : gpu_count_in(*given);
        if (limit == 0 || (is_nodes ? nodes_in(wanted, false) : gpu_count_in(wanted)) <= limit) continue;
        reader.fail("step-too-large",
                    fmt::format("this step asks for --{0}={1}, and the job only for --{0}={2}", wanted.name,
                                wanted.value, given->value),
                    "ask for as much in the #SBATCH line, unless you give that to sbatch",
                    is_nodes ? doctor::Severity::error : doctor::Severity::warning);
    }
}

/// What srun's options do before the command starts. False if that cannot be followed.
bool prepare_step(Reader& reader, const Strings& words, std::size_t end) {
    require_step_to_fit(reader, {words.begin() + 1, words.begin() + static_cast<std::ptrdiff_t>(end)});
    if (const Value log = option_value(words, end, {"-o", "--output", "-e", "--error"}))
        reader.made.insert(reader.state.absolute(*log).lexically_normal());
    if (const Value groups = option_value(words, end, {"--het-group", "--pack-group"});
        groups && !contains(gpuenv::words(*groups, ",-"), "0")) {
        reader.not_followed("this step runs in another component of the job, and doctor checks only the first",
                            "check its program with `gpuenv doctor PROGRAM --partition NAME`");
        return false;
    }
    if (const Value image =
            option_value(words, end, {"--container-image", "--container-name", "--container", "--environment"})) {
        note_image(reader, *image, image->find_first_of("/.") == 0);
        return false;
    }
    if (contains(std::span(words).first(end), "--multi-prog")) {
        reader.not_followed("doctor does not read the file of --multi-prog");
        return false;
    }
    // srun inherits sbatch's --export through this variable.
    export_to_step(
        reader, option_value(words, end, {"--export"}).value_or(reader.state.value("SLURM_EXPORT_ENV").value_or("ALL")),
        words[end]);
    const Value profile = option_value(words, end, {"--gpuenv"});
    return (!profile || switch_to_profile(reader, *profile)) &&
           change_directory(reader, option_value(words, end, {"-D", "--chdir"}).value_or("."));
}

/// Returns where the command starts.
std::size_t prepare_env(Reader& reader, const Strings& words, std::size_t first) {
    State& state = reader.state;
    for (std::size_t at = 1; at < first; ++at) {
        if (words[at] == "-i" || words[at] == "-") state.variables.clear();
        if (words[at - 1] == "-u" || words[at - 1] == "--unset") state.variables.erase(words[at]);
    }
    if (const Value directory = option_value(words, first, {"-C", "--chdir"})) change_directory(reader, *directory);
    for (std::size_t equals = 0; first < words.size() && (equals = words[first].find('=')) != std::string::npos;
         ++first)
        state.set_exported(words[first].substr(0, equals), words[first].substr(equals + 1));
    return first;
}

void run_container(Reader& reader, const Strings& words, std::size_t image) {
    const bool starts_program = words.size() > 1 && contains(std::array{"exec", "run", "shell"}, words[1]);
    if (!starts_program || image >= words.size()) return note_writer(reader);
    note_image(reader, words[image], !mentions(words[image], "://"));
}

void launch(Reader& reader, const Launcher& launcher, Strings words) {
    const std::string name = Path(words.front()).filename();
    const bool is_container = name == "apptainer" || name == "singularity";
    while (is_container && words.size() > 1 && words[1].starts_with('-')) words.erase(words.begin() + 1);
    std::size_t first = end_of_options(reader, words, 1 + launcher.verbs, launcher.with_value, launcher.without_value) +
                        launcher.operands;
    if (is_container) return run_container(reader, words, first);
    if (name == "env") first = prepare_env(reader, words, first);
    if (first < words.size() && words[first] == "--") ++first;
    const bool is_other_verb = launcher.verbs > 0 && words.size() > 1 && words[1] != "run" && words[1] != "profile";
    if (first >= words.size() || is_other_verb)
        return reader.state.print(reader.unknown_here("the output of `" + name + "`"));
    if (name == "srun" && !prepare_step(reader, words, first)) return note_writer(reader);
    if (name == "gpuenv" && !switch_to_profile(reader, words[first - (words[first - 1] == "--" ? 2 : 1)]))
        return note_writer(reader);
    if (contains(words, ":") && (name == "srun" || name.starts_with("mpi")))
        reader.not_followed("doctor follows only the first of these commands");
    start_program(reader, words_from(words, first), Launch::as_work);
}

}  // namespace

std::size_t end_of_options(Reader& reader, const Strings& words, std::size_t first, std::string_view with_value,
                           std::string_view without_value) {
    const Strings taking = gpuenv::words(with_value);
    const Strings flags = gpuenv::words(without_value);
    std::size_t at = first;
    while (at < words.size() && words[at].starts_with('-')) {
        const std::string& option = words[at++];
        if (option == "--") break;
        const auto values = std::ranges::count(taking, option);
        const bool has_own_value = contains(option, '=') || contains(taking, option.substr(0, 2));
        if (values > 0 || has_own_value || contains(flags, option) || at + 1 >= words.size()) {
            at += values;
            continue;
        }
        // An option that is not known has a value, unless a command follows it.
        const std::string& next = words[at];
        const bool is_command = next.ends_with(".py") || next.ends_with(".sif") || next.starts_with("python") ||
                                next.starts_with("./") || (is_known(next) && locate(reader, next).path);
        if (!is_command && !next.starts_with('-')) ++at;
    }
    return std::min(at, words.size());
}

Value option_value(const Strings& words, std::size_t end, const Strings& names) {
    Value value;
    for (std::size_t at = 1; at < std::min(end, words.size()); ++at) {
        const std::size_t equals = words[at].find('=');
        if (!contains(names, words[at].substr(0, equals))) continue;
        if (equals != std::string::npos) value = words[at].substr(equals + 1);
        if (equals == std::string::npos && at + 1 < words.size()) value = words[at + 1];
    }
    return value;
}

bool is_launcher(const std::string& name) {
    return launcher_named(name) != nullptr;
}

void run_launcher(Reader& reader, const Strings& words) {
    const std::string name = Path(words.front()).filename();
    const Launcher* launcher = launcher_named(name);
    reader.state.status = Status::presumed;
    if (launcher == &launchers.back()) {
        reader.not_followed(fmt::format("doctor does not follow the commands that {} starts", name));
        // The others start their command in a container, or as another user.
        if (contains(gpuenv::words("xargs parallel flock strace gdb valgrind perf"), name))
            note_unseen_command(reader, name);
        return note_writer(reader);
    }
    in_subshell(reader, [&] { launch(reader, *launcher, words); });
}

}  // namespace gpuenv::script
