#include "health/logbook/logbook.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "health/logbook/logbook_json.hpp"
#include "health/state_directory.hpp"

namespace gpuenv::health {

GPUENV_STORED_TYPE(Condition, ("findings", "unchecked"), findings, unchecked, breakdowns, lasting_fault, fatal_xid,
                   fatal_xid_boot)
GPUENV_STORED_TYPE(Nameplate, (), number, name, bus, serial, part_number, vbios)
GPUENV_STORED_TYPE(BoardLog, ("condition"), plate, first_seen, checked, left, condition, trends)
GPUENV_STORED_TYPE(Drain, ("checks", "owners"), time, reason, checks, owners, resumed, tried)
GPUENV_STORED_TYPE(Logbook, ("node", "gpus"), checked, driver, node, gpus, drains, gate_action, log_boot, log_position)

namespace {

// A later format takes a new file name, as the history's does.
constexpr const char* logbook_file = "logbook-v1.json";
// A hung GPU is cured by cutting the power, and XFS then leaves a file that was just replaced empty.
constexpr const char* synced_copy = "logbook-v1.synced.json";

}  // namespace

bool Condition::has_failed() const {
    return has_any(findings, [](const auto& entry) { return entry.second.status == Status::failed; });
}

std::map<std::string, const Condition*> Logbook::conditions() const {
    std::map<std::string, const Condition*> all{{whole_node, &node}};
    for (const auto& [uuid, board] : gpus) {
        if (board.left == 0) all[uuid] = &board.condition;
    }
    return all;
}

int Logbook::recent_faults(const std::string& owner, UnixTime now) const {
    const auto is_recent = [&](UnixTime time) { return time > now - offence_memory; };
    const auto& breakdowns = (gpus.contains(owner) ? gpus.at(owner).condition : node).breakdowns;
    // A node that is put back without a repair is drained again for the same breakdown.
    const auto is_own = [&](const Drain& drain) { return is_recent(drain.time) && drain.owners.contains(owner); };
    return static_cast<int>(
        std::max(std::ranges::count_if(breakdowns, is_recent), std::ranges::count_if(drains, is_own)));
}

Exit Logbook::verdict() const {
    const auto all = conditions();
    if (has_any(all, [](const auto& entry) { return entry.second->has_failed(); })) return Exit::problem;
    if (has_any(all, [](const auto& entry) { return !entry.second->unchecked.check.empty(); })) return Exit::unchecked;
    const auto was_checked = [](const auto& entry) { return entry.second.left == 0 && entry.second.checked != 0; };
    return has_any(gpus, was_checked) ? Exit::fine : Exit::unchecked;
}

Strings Logbook::in_slot_order() const {
    Strings uuids;
    for (const auto& entry : gpus) uuids.push_back(entry.first);
    std::ranges::stable_sort(uuids, {}, [&](const std::string& uuid) {
        return std::pair(gpus.at(uuid).plate.bus, gpus.at(uuid).left == 0);
    });
    return uuids;
}

Logbook load_logbook(const Path& state_dir) {
    for (const char* file : {logbook_file, synced_copy}) {
        if (auto logbook = decode_if_possible<Logbook>(read_if_possible(state_dir / file))) return std::move(*logbook);
    }
    return {};
}

void update_logbook(const Path& state_dir, const std::function<bool(Logbook&)>& change) {
    const Descriptor lock = take_lock(state_dir, "logbook.lock", Seconds(3));
    if (!lock) fail("cannot lock the logbook in {}: {}", printable(state_dir.native()), errno_text());
    Logbook logbook = load_logbook(state_dir);
    const bool must_survive = change(logbook);
    const std::string text = json_text(nlohmann::json(logbook)) + "\n";
    replace_file(state_dir / logbook_file, text);
    if (must_survive) {
        replace_file(state_dir / synced_copy, text);
        fsync(Descriptor(open((state_dir / synced_copy).c_str(), O_RDONLY | O_CLOEXEC)).get());
    }
}

}  // namespace gpuenv::health
