#include "health/logbook/spare.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "health/state_files.hpp"

namespace gpuenv::health {
namespace {

constexpr const char* all_spares = "/run/gpuenv";

/// Partitions, or several slurmds on one machine, may each have their own `state_dir`.
Path spare_directory(const Path& state_dir) {
    return all_spares / std::filesystem::absolute(state_dir).lexically_normal().relative_path();
}

void add_condition(const Condition& later, Condition& condition) {
    for (const auto& [key, finding] : later.findings) {
        if (finding.status >= condition.findings[key].status) condition.findings[key] = finding;
    }
    // The later one wins, so that an Xid of this boot does not pass for one that the reboot has cured.
    for (const auto& [check, fault] : later.undrained) condition.undrained[check] = fault;
    condition.breakdowns.insert(condition.breakdowns.end(), later.breakdowns.begin(), later.breakdowns.end());
    condition.lasting_fault = std::max(condition.lasting_fault, later.lasting_fault);
    if (later.fatal_xid == 0) return;
    condition.fatal_xid = later.fatal_xid;
    condition.fatal_xid_boot = later.fatal_xid_boot;
}

}  // namespace

bool may_keep_spare() {
    // A file in it can drain the node, so its mode must not depend on the umask.
    mkdir(all_spares, 0700);
    return access(all_spares, W_OK) == 0;
}

Value read_spare(const Path& state_dir) {
    return read_state_file(spare_directory(state_dir) / logbook_file);
}

Descriptor lock_spare(const Path& state_dir) {
    return may_keep_spare() ? take_lock(spare_directory(state_dir), "spare.lock", Seconds(2)) : Descriptor();
}

bool write_spare(const Path& state_dir, const std::string& text) try {
    replace_file(spare_directory(state_dir) / logbook_file, text);
    return true;
} catch (const Error&) {
    return false;
}

void discard_spare(const Path& state_dir) {
    unlink((spare_directory(state_dir) / logbook_file).c_str());
}

Logbook update_spare(const Path& state_dir, const Logbook& known, const std::function<void(Logbook&)>& change) {
    const Descriptor lock = lock_spare(state_dir);
    Logbook logbook = decode_spare(read_spare(state_dir)).value_or(Logbook());
    if (known.sequence >= logbook.sequence) logbook = known;
    change(logbook);
    ++logbook.sequence;
    write_spare(state_dir, logbook_text(logbook));
    return logbook;
}

void add_partial(const Logbook& partial, Logbook& logbook) {
    add_condition(partial.node, logbook.node);
    for (const auto& [uuid, board] : partial.gpus) {
        const auto [known, is_new] = logbook.gpus.try_emplace(uuid, board);
        if (is_new) continue;
        add_condition(board.condition, known->second.condition);
        known->second.jobs = board.jobs;
    }
    for (const auto& [bus, place] : partial.judged_to) logbook.judged_to[bus] = place;
    for (const auto& [key, last] : partial.statuses) logbook.statuses[key] = last;
    logbook.drains.insert(logbook.drains.end(), partial.drains.begin(), partial.drains.end());
    logbook.job_faults.insert(logbook.job_faults.end(), partial.job_faults.begin(), partial.job_faults.end());
    logbook.is_drained |= partial.is_drained;
    logbook.fabric_awaited = partial.fabric_awaited;
    logbook.passes.clear();
    logbook.checked = std::max(logbook.checked, partial.checked);
    logbook.sequence += partial.sequence;
}

}  // namespace gpuenv::health
