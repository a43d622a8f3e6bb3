#include "doctor/script/commands/commands.hpp"

namespace gpuenv::script {
namespace {

const Strings reporting_tools = words(
    "awk bc chmod column comm cut date dcgmi df diff dig du egrep expr find free gawk getconf getent groups head "
    "hostname hostnamectl ibstat ifconfig ip jq ldconfig ldd less locale logger ls lsb_release lscpu lsof lspci mail "
    "md5sum netstat nproc nslookup nvidia-cuda-mps-control nvidia-modprobe nvidia-smi od paste ping pkill printenv ps "
    "quota rev "
    "rocm-smi sacct sbatch scancel scontrol sed seff sendmail sha256sum shuf sinfo sleep sort squeue ss ssh sstat stat "
    "sync tail top tput tr tree tty uniq uptime uuidgen vmstat wc yes clear compgen");
/// Those whose status is an answer.
const Strings asking_tools = words("compgen diff egrep getent ls lsof nvidia-smi ping rocm-smi ssh stat");
const Strings copying_tools{"cp", "mv", "rsync"};
const Strings writing_tools = words(
    "7z aws bunzip2 bzip2 cp curl dd git gsutil gunzip gzip install ln mktemp mv patch pigz rclone rsync sbcast scp "
    "split svn tar unxz unzip wget xz zip zstd");

/// Only a node has these.
const Strings nodes_tools = words(
    "compgen dcgmi ibstat nvidia-cuda-mps-control nvidia-modprobe nvidia-smi rocm-smi "
    "sacct sbatch sbcast scancel scontrol sinfo squeue sstat");

struct Transfer {
    Strings sources{};
    std::string destination{};
};

/// What a copy reads and writes, or the archive that a command unpacks. Nothing unless its options are all plain.
Transfer transfer_in(const std::string& name, const Strings& words) {
    const bool unpacks = name == "tar" && words.size() > 2 && contains(words[1], 'x') && words[1].ends_with('f') &&
                         !words[1].starts_with("--") && words[2] != "-";
    if (unpacks) return {{words[2]}};
    Strings operands;
    for (const std::string& word : words_from(words, 1)) {
        if (word.starts_with('-') && word.find_first_not_of("-aHhLPRrpuvfz") != std::string::npos) return {};
        if (!word.starts_with('-')) operands.push_back(word);
    }
    if (!contains(copying_tools, name) || operands.size() < 2) return {};
    return {{operands.begin(), operands.end() - 1}, operands.back()};
}

/// False if the command fails. Without `set -e` the script goes on.
bool check_transfer(Reader& reader, const Transfer& transfer) {
    State& state = reader.state;
    const bool is_fatal = contains(state.options, 'e');
    if (!reader.unset_variable.empty() && !transfer.sources.empty()) {
        reader.not_followed(fmt::format("this command depends on ${}, which is not set here", reader.unset_variable),
                            fmt::format("set {} as the job will have it, and run doctor again", reader.unset_variable));
        return true;
    }
    const auto is_missing = [&](const Path& path, const char* consequence) {
        const Temporarily writer(state.history.last_writer, std::string());
        return is_known(path.native()) && !contains(path.native(), ':') && !reader.will_exist(path) &&
               !reader.may_have_written(path) &&
               reader.report_missing(
                   "missing-file", fmt::format("{} does not exist, so {}", path.native(), consequence),
                   "correct the path", is_fatal ? doctor::Severity::error : doctor::Severity::warning);
    };
    if (has_any(transfer.sources,
                [&](auto& source) { return is_missing(state.absolute(source), "this command cannot use it"); }))
        return false;
    // Elsewhere, it may be on a node's own disk.
    const Path directory = state.absolute(transfer.destination).parent_path();
    const bool is_shared = is_within(directory, reader.job.directory) || is_within(directory, state.text("HOME"));
    return transfer.destination.empty() || !is_shared || !is_missing(directory, "nothing is copied there");
}

void note_replaced(Reader& reader, const Strings& words) {
    const Path target = reader.state.absolute(words.back()).lexically_normal();
    reader.replaced[target] = reader.place.text();
    for (std::size_t at = 1; at + 1 < words.size(); ++at)
        reader.replaced[target / Path(words[at]).filename()] = reader.place.text();
}

/// Whether a tool that mostly only reports is told to write files, or to start a command.
bool is_told_to_write(const std::string& name, const Strings& words) {
    const TextMap signs{{"awk", "> system"},   {"gawk", "> system"}, {"find", "-exec -fprint"},
                        {"scontrol", "write"}, {"shuf", "-o"},       {"sort", "-o"}};
    const std::string text = join(words, " ");
    return name == "ssh" || (name == "sed" && (mentions(text, " w ") || mentions(text, "/w "))) ||
           has_any(gpuenv::words(text_of(signs, name)), [&](const std::string& sign) { return mentions(text, sign); });
}

/// A node may have the tool where this machine does not.
void doubt_absent_tool(Reader& reader, const std::string& name) {
    const Location found = locate(reader, name);
    if (!found.path && found.unknown.empty() && !contains(nodes_tools, name) && reader.guards == 0)
        reader.not_followed(fmt::format("this machine has no {}, and the job needs it", quote(name)),
                            "see that the nodes have it, or load its module");
}

}  // namespace

void note_writer(Reader& reader) {
    reader.state.history.last_writer = reader.place.text();
    reader.state.history.has_only_copied = false;
    reader.state.status = Status::presumed;
    reader.state.print(reader.unknown_here("a program's output"));
}

void note_installer(Reader& reader) {
    note_writer(reader);
    reader.state.history.last_installer = reader.place.text();
    reader.state.history.may_have_new_framework = true;
}

bool run_housekeeping(Reader& reader, const Strings& words) {
    History& history = reader.state.history;
    const std::string name = Path(words.front()).filename();
    if (contains(writing_tools, name)) {
        const std::string& target = words.back();
        const bool has_only_copied = history.has_only_copied && contains(copying_tools, name) &&
                                     !contains(words, "-t") && !target.starts_with('-') &&
                                     !target.starts_with(unknown_mark);
        doubt_absent_tool(reader, words.front());
        const bool fails = !check_transfer(reader, transfer_in(name, words));
        note_writer(reader);
        if (fails) reader.state.status = Status::failure;

        history.has_only_copied = has_only_copied;
        if (contains(copying_tools, name) || name == "ln" || name == "install") note_replaced(reader, words);
        reader.copy_targets.insert(
            tidy(reader.state.absolute(target.substr(0, target.find(unknown_mark))).lexically_normal()));
        history.has_removed = history.has_removed || name == "mv";
        return true;
    }
    const bool edits =
        name == "dos2unix" || (name == "sed" && has_any(words, [](auto& word) { return word.starts_with("-i"); }));
    if (name == "mkdir" || name == "touch" || name == "tee" || edits) {
        for (const std::string& word : words_from(words, 1)) {
            if (!word.starts_with('-')) reader.made.insert(tidy(reader.state.absolute(word).lexically_normal()));
        }
    } else if (name == "rm" || name == "rmdir") {
        history.has_removed = true;
    } else if (!contains(reporting_tools, name)) {
        return false;
    }
    if (contains(reader.state.options, 'e')) doubt_absent_tool(reader, words.front());
    if (name == "sleep" || name == "tail") history.background = 0;
    if (is_told_to_write(name, words)) note_writer(reader);
    if (name == "chmod" || contains(words, "chmod")) history.has_changed_modes = true;
    if (name != "mkdir") reader.state.print(reader.unknown_here("the output of `" + name + "`"));
    reader.state.status = contains(asking_tools, name) ? Status::unknown : Status::presumed;
    return true;
}

}  // namespace gpuenv::script
