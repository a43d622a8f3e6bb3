#include "health/report.hpp"

#include <ctime>
#include <functional>

#include "slurm/slurm_site.hpp"

namespace gpuenv::health {
namespace {

template <typename Item>
void replace_or_add(std::vector<Item>& items, const Item* earlier, const Item& item) {
    if (earlier == nullptr) return items.push_back(item);
    items.at(earlier - items.data()) = item;
}

}  // namespace

void Report::stamp(const Environment& environment) {
    node = own_node_name(environment);
    job = text_of(environment, "SLURM_JOB_ID");
    time = std::time(nullptr);
}

const Gpu* Report::find_gpu(const std::string& label) const {
    return find_first(gpus, [&](const Gpu& gpu) { return gpu.label == label; });
}

const Result* Report::find(std::string_view check, const std::string& gpu) const {
    return find_first(results,
                      [&](const Result& result) { return result.check == check && result.subject.gpu == gpu; });
}

const Result* Report::find_same_work(const Result& result) const {
    return find_first(results, [&](const Result& other) { return other.is_same_work(result); });
}

bool Report::has_status(std::string_view check, const std::string& gpu, Status status) const {
    const Result* result = find(check, gpu);
    return result != nullptr && result->status == status;
}

double Report::measure(std::string_view check, const std::string& gpu, const std::string& name) const {
    const Result* result = find(check, gpu);
    return result == nullptr ? 0 : result->measure(name);
}

void Report::put(const Gpu& gpu) {
    replace_or_add(gpus, find_gpu(gpu.label), gpu);
}

void Report::put(const Result& result) {
    replace_or_add(results, find_same_work(result), result);
}

std::vector<Result> Report::with_status(Status status) const {
    std::vector<Result> found = results;
    std::erase_if(found, [&](const Result& result) { return result.status != status; });
    std::stable_partition(found.begin(), found.end(), [](const Result& result) { return !result.subject.gpu.empty(); });
    return found;
}

bool Report::is_reused(const Gpu& gpu) const {
    const Result* context = find("context", gpu.label);
    return context != nullptr && context->cause == Reason::reused;
}

Exit Report::verdict() const {
    if (!with_status(Status::failed).empty()) return Exit::problem;
    const auto was_checked = [&](const Gpu& gpu) {
        return has_status(level == Level::passive ? "present" : "context", gpu.label, Status::passed) || is_reused(gpu);
    };
    if (has_any(results, std::mem_fn(&Result::could_not_run))) return Exit::unchecked;
    return !gpus.empty() && std::ranges::all_of(gpus, was_checked) ? Exit::fine : Exit::unchecked;
}

std::string Report::describe(const Result& result) const {
    Strings subjects;
    if (result.check == "state") return printable("state: " + result.message);
    if (!result.subject.port.empty()) {
        subjects = {"port " + result.subject.port};
    } else if (const Gpu* gpu =
                   result.subject.gpu.empty() && gpus.size() == 1 ? &gpus.front() : find_gpu(result.subject.gpu)) {
        subjects = {gpu->title()};
    } else if (result.subject.gpu.empty() && !gpus.empty()) {
        for (const Gpu& one : gpus) subjects.push_back(one.label);
        subjects = {"GPUs " + join(subjects, ",")};
    }
    // "GPU 3 present: ..." would read as the opposite of what happened.
    subjects.push_back(result.check == "present" && result.status == Status::failed ? "is missing" : result.check);
    return printable(fmt::format("{}: {}", join(subjects, " "), result.message));
}

std::string Report::summary() const {
    Strings counts;
    for (const Status status : {Status::failed, Status::warned, Status::passed, Status::skipped}) {
        counts.push_back(fmt::format("{} {}", with_status(status).size(), status_name(status)));
    }
    return fmt::format("{} checks in {:.2f} s: {}{}", level_name(level), seconds, join(counts, ", "),
                       verdict() == Exit::unchecked ? "; unchecked, because some checks did not run" : "");
}

std::string next_step(const Result& result) {
    if (result.status < Status::warned) return "";
    const Check& check = *find_check(result.check);
    // A kernel's wrong result is a failure. Its warning only says that the check fell short.
    const bool doubts_the_check = result.could_not_run() || (check.policy.own_hardware && check.level > Level::passive);
    const bool would_blame_gpu = check.policy.is_on_trial || mentions(check.next_step, "replace");
    const bool is_no_evidence = result.status == Status::warned && doubts_the_check && would_blame_gpu;
    return std::string(is_no_evidence ? test_the_check : check.next_step);
}

}  // namespace gpuenv::health
