#include "doctor/script/shell/reader.hpp"

#include <array>
#include <span>

namespace gpuenv::script {
namespace {

using doctor::Finding;
using doctor::Severity;

constexpr int steps_limit = 20000;
constexpr std::size_t events_limit = 200;
constexpr const char* general_fix = "check that part with `gpuenv doctor --run -- COMMAND`, in the job's environment";

/// One cause gets one finding, at its first line. And a line gets one of each kind, however often a loop comes to it.
bool is_repetition(const Finding& one, const Finding& other) {
    const auto place_and_rest = [](std::string_view message) {
        const std::size_t end = message.find(": ", message.find(", line ")) + 1;
        return std::pair(message.substr(0, end), message.substr(end));
    };
    const auto [place, rest] = place_and_rest(one.message);
    const auto [other_place, other_rest] = place_and_rest(other.message);
    return one.id == other.id && one.severity == other.severity && (place == other_place || rest == other_rest);
}

/// Whether doctor would find the same for both. Loops change many other variables.
bool is_same_start(const Start& one, const Start& other) {
    constexpr std::array matter{"PATH",  "LD_",    "PYTHON", "CUDA_HOME",     "CUDA_PATH",      "NCCL_", "XLA_",
                                "ROCR_", "R_LIBS", "JULIA_", "LOADEDMODULES", "GPUENV_PROFILE", "CC",    "CXX"};
    const Patch changes = difference(one.environment, other.environment);
    return one.kind == other.kind && one.program == other.program && one.doubt.empty() == other.doubt.empty() &&
           one.may_change == other.may_change && one.hides_gpus == other.hides_gpus &&
           !has_any(changes, [&](const auto& change) { return starts_with_any(change.first, matter); });
}

}  // namespace

Reader::Reader(const ScriptJob& own_job, const BatchOptions& options, const Config& site)
    : job(own_job),
      batch(options),
      config(site),
      module_shell(site.modules.timeout.value_or(default_module_timeout), 2) {}

std::string Reader::unknown(const std::string& source) {
    if (sources_.empty() || sources_.back() != source) sources_.push_back(source);
    return fmt::format("{0}{1}{0}", unknown_mark, sources_.size() - 1);
}

std::string Reader::source_of(std::string_view text) const {
    const auto number = parse_number(number_after(text, {&unknown_mark, 1}));
    return number && *number < std::ssize(sources_) ? sources_[*number] : "a value that is too long";
}

bool Reader::take_step() {
    if (++steps_ == steps_limit) {
        const Temporarily reported(manner, Manner::script);
        lose_track(fmt::format("doctor follows at most {} commands, and stopped here", steps_limit));
    }
    return steps_ < steps_limit;
}

bool Reader::has_steps_to_spare() const {
    return steps_ < steps_limit / 2;
}

std::size_t Reader::add(Event event) {
    const auto is_same = [&](const Event& other) {
        return event.start ? other.start && is_same_start(*event.start, *other.start)
                           : !other.start && is_repetition(event.finding, other.finding);
    };
    const auto number = static_cast<std::size_t>(std::ranges::find_if(events_, is_same) - events_.begin());
    if (number == events_limit) {
        events_.back() = {.start = std::nullopt,
                          .finding = {"not-followed", Severity::note,
                                      fmt::format("{}: doctor reports at most {} programs and findings, and left "
                                                  "out the rest",
                                                  job.file.native(), events_limit),
                                      general_fix},
                          .is_gap = true};
        return number - 1;
    }
    if (number == events_.size()) {
        events_.push_back(std::move(event));
    } else if (event.start && events_[number].start->is_question) {
        events_[number] = std::move(event);
    } else if (event.start && !event.start->is_question) {
        events_[number].start->inputs.merge(event.start->inputs);
    }
    state.history.certain.insert(number);
    return number;
}

void Reader::fail(const std::string& id, const std::string& message, const std::string& fix, Severity severity) {
    state.status = state.is_in_doubt ? Status::unknown : Status::failure;
    if (manner != Manner::script || state.is_in_doubt) return;
    const Finding finding{id, guards > 0 ? Severity::note : severity, place.text() + ": " + message, fix};
    const std::size_t number = add({std::nullopt, finding});
    if (guards > 0) handled_ = number;
}

void Reader::give_up_after_failure() {
    if (handled_ && *handled_ < events_.size() && !events_[*handled_].is_gap) {
        events_[*handled_].finding.severity = Severity::error;
    } else if (state.status == Status::failure && !is_in_subshell && !has_started_work() && !state.lacks_software &&
               !state.has_failed_cd && state.history.last_writer.empty()) {
        const Temporarily unguarded(guards, 0);
        fail("early-exit", "on this machine, the script gives up here, before it starts any program",
             "see what the condition before this `exit` asks for");
    }
}

void Reader::add_gap(const std::string& reason, const std::string& fix) {
    add({std::nullopt,
         {"not-followed", Severity::note, place.text() + ": " + reason, fix.empty() ? general_fix : fix},
         true});
}

void Reader::not_followed(const std::string& reason, const std::string& fix) {
    state.print(unknown_here("the command"));
    // Otherwise it would only be a consequence of what has been reported.
    if (manner != Manner::script || state.is_in_doubt || state.lacks_software) return;
    add_gap(reason, fix);
}

void Reader::lose_track(const std::string& reason, const std::string& fix) {
    state.status = Status::unknown;
    state.print(unknown_here("the command"));
    if (manner == Manner::lenient) return;
    add_gap(reason, fix);
    doubt_everything();
}

void Reader::doubt_everything() {
    state.is_in_doubt = true;
    const std::string path = state.text("PATH");
    if (!path.starts_with(unknown_mark)) state.set("PATH", unknown(place.text()) + ":" + path);
}

void Reader::add_start(Start start) {
    if (manner != Manner::script || state.lacks_software) return;
    start.place = place;
    add({std::move(start), {}});
}

std::size_t Reader::add_nvcc_call(NvccCall call) {
    if (guards == 0 && !state.is_in_doubt) state.history.certain_builds.insert(nvcc_calls_.size());
    nvcc_calls_.push_back(std::move(call));
    return nvcc_calls_.size() - 1;
}

void Reader::check_slurms_variable(std::string_view text) {
    const std::string name = is_known(text) ? "" : source_of(text);
    if (!options_for_variables.contains(name)) return;
    const Temporarily status(state.status, state.status);
    fail("unset-variable", fmt::format("Slurm sets {} only for a job with {}", name, options_for_variables.at(name)),
         fmt::format("add `#SBATCH {}=...`, unless you give that to sbatch", options_for_variables.at(name)),
         Severity::warning);
}

bool Reader::has_started_work() const {
    return has_any(events_, [](auto& event) { return event.start && event.start->is_work(); });
}

bool Reader::will_exist(const Path& path) const {
    const std::string own = tidy(path.lexically_normal());
    const auto inside = made.lower_bound(own + "/");
    return is_present(path) || made.contains(own) || (inside != made.end() && inside->starts_with(own + "/"));
}

bool Reader::may_have_written(const Path& file) const {
    const std::string own = file.lexically_normal();
    return !state.history.has_only_copied ||
           has_any(copy_targets, [&](const std::string& target) { return own.starts_with(target); });
}

bool Reader::report_missing(const std::string& id, const std::string& message, const std::string& fix,
                            Severity severity) {
    if (state.has_failed_cd) {
        state.status = Status::failure;
        return true;
    }
    if (!state.history.last_writer.empty()) {
        not_followed(fmt::format("{}, unless the command in {} creates it", message, state.history.last_writer),
                     "if it does, run that command once, and then doctor again");
    } else if (!unset_variable.empty()) {
        not_followed(fmt::format("{}, and that depends on ${}, which is not set here", message, unset_variable),
                     fmt::format("set {} as the job will have it, and run doctor again", unset_variable));
    } else if (!state.is_in_doubt) {
        const bool is_beside_copy = mentions(message, spool_directory);
        fail(id, message,
             is_beside_copy
                 ? "Slurm runs a copy of the script, so use $SLURM_SUBMIT_DIR in place of the directory of $0"
                 : fix,
             severity);
        return true;
    }
    state.status = Status::presumed;
    return false;
}

void Reader::miss_software(const std::string& id, const std::string& message, const std::string& fix) {
    if (manner != Manner::script || state.lacks_software) {
        state.status = Status::failure;
    } else if (report_missing(id, message, fix)) {
        state.lacks_software = guards == 0;
    } else {
        doubt_everything();
    }
}

bool Reader::try_to_follow(const std::function<void()>& work) {
    const auto before = std::ssize(events_);
    const State start = state;
    work();
    const std::span added(events_.begin() + before, events_.end());
    const auto is_program = [&](std::size_t number) {
        return events_[number].start && events_[number].start->is_work() &&
               (std::cmp_greater_equal(number, before) || !start.history.certain.contains(number));
    };
    if (has_any(state.history.certain, is_program) && !has_any(added, [](auto& event) { return !event.start; }))
        return true;
    events_.resize(before);
    state = start;
    return false;
}

bool Reader::has_alternative(std::size_t number) const {
    const auto is_other_work = [&](std::size_t other) {
        return other < events_.size() && events_[other].start && events_[other].start->is_work() &&
               !events_[other].start->is_question && !state.history.certain.contains(other);
    };
    return has_any(departed, [&](const State& way) {
        return !way.history.certain.contains(number) && has_any(way.history.certain, is_other_work);
    });
}

Reading Reader::result() const {
    Reading reading;
    reading.modules = entries_of(known_part(state.exported()), "LOADEDMODULES");
    const bool has_program = has_started_work();
    reading.uses_nvcc = uses_nvcc;
    reading.unseen = unseen;
    reading.nvcc_calls = nvcc_calls_;
    for (const std::size_t call : state.history.certain_builds) reading.nvcc_calls.at(call).is_certain = true;
    for (const std::size_t call : state.history.certain_runs) reading.nvcc_calls.at(call).is_run = true;
    for (std::size_t number = 0; number < events_.size(); ++number) {
        Event event = events_[number];
        const bool is_certain = state.history.certain.contains(number);
        if (event.start) {
            if ((!is_certain || has_alternative(number)) && event.start->doubt.empty())
                event.start->doubt = "the script may not reach that line";
            if (event.start->kind != Start::Kind::set_up || !has_program) reading.starts.push_back(*event.start);
            continue;
        }
        Finding& finding = event.finding;
        // Scripts are full of such lines for the cases that do not happen.
        if (!is_certain && (finding.id == "early-exit" || finding.id == "unset-variable")) continue;
        if (!is_certain && finding.id == "module-error" && has_asked_for_modules)
            finding = {"not-followed", Severity::note,
                       finding.message + ". The script may load it only where it exists", finding.fix};
        event.is_gap = event.is_gap || finding.id == "not-followed";
        // Every way ends somewhere, so an unknown condition may have led here.
        if (finding.id == "early-exit" && !departed.empty()) continue;
        // An `exit` also passes on the status of a program that is missing.
        if (finding.id == "early-exit" && !reading.findings.empty() &&
            reading.findings.back().id.starts_with("missing-") && reading.findings.back().severity == Severity::error)
            continue;
        // A script goes on after a command that is not found, but then it has done nothing else.
        if (finding.id == "missing-command" && finding.severity == Severity::warning && !has_program &&
            !has_any(events_, std::mem_fn(&Event::is_gap)))
            finding.severity = Severity::error;
        if (finding.severity != Severity::note && !is_certain) {
            finding.severity = Severity::warning;
            finding.message += ". The script may not reach that line";
            event.is_gap = true;
        }
        reading.is_whole = reading.is_whole && !event.is_gap;
        if (!has_any(reading.findings, [&](const Finding& other) { return is_repetition(finding, other); }))
            reading.findings.push_back(finding);
    }
    return reading;
}

}  // namespace gpuenv::script
