#include "health/logbook/logbook.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "health/logbook/logbook_json.hpp"
#include "health/logbook/spare.hpp"
#include "health/state_files.hpp"

namespace gpuenv::health {

GPUENV_STORED_TYPE(StandingFault, (), message, time, boot, log_position)
GPUENV_STORED_TYPE(Condition, ("findings", "unchecked"), findings, unchecked, breakdowns, lasting_fault, fatal_xid,
                   fatal_xid_boot, undrained)
GPUENV_STORED_TYPE(Nameplate, (), number, name, bus, serial, part_number, vbios)
GPUENV_STORED_TYPE(BoardLog, ("condition"), plate, first_seen, checked, left, condition, trends, jobs)
GPUENV_STORED_TYPE(Drain, ("checks", "owners"), time, reason, checks, owners, resumed, tried)
GPUENV_STORED_TYPE(LogPlace, ("position"), boot, position, excused)
GPUENV_STORED_TYPE(LastStatuses, (), time, by_check)
GPUENV_STORED_TYPE(Pass, ("left_out"), last_spoiled, by, time, moment, level, left_out, log_position, counters)
GPUENV_STORED_TYPE(Logbook, ("node", "gpus"), sequence, checked, driver, node, gpus, drains, gate_action, log_boot,
                   log_position, is_drained, judged_to, statuses, passes, job_faults, fabric_awaited, follows_a_loss,
                   is_partial)

namespace {

constexpr std::size_t room_to_grow = 16384;

/// This needs no new block of the disk. A power cut can tear it, so it is only for a disk that is full.
bool overwrite_copy(const Path& state_dir, std::string text, std::size_t room) {
    if (text.size() > room) return false;
    text.resize(room, ' ');
    const Descriptor file(open((state_dir / logbook_copy).c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
    return write(file.get(), text.data(), room) == std::ssize(text) && fsync(file.get()) == 0;
}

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

std::string logbook_text(const Logbook& logbook) {
    return json_text(nlohmann::json(logbook)) + "\n";
}

std::optional<Logbook> decode_spare(const Value& text) {
    return text ? decode_if_possible<Logbook>(*text) : std::nullopt;
}

StoredLogbook decode_logbook(const LogbookTexts& texts, const StoredLogbook& earlier) {
    if (texts == earlier.texts) return earlier;
    const auto first = decode_if_possible<Logbook>(texts.file.value_or(""));
    const auto second = decode_if_possible<Logbook>(texts.copy.value_or(""));
    const bool is_copy_later = second && (!first || (first->sequence > 0 && second->sequence > first->sequence));
    StoredLogbook stored{.logbook = is_copy_later ? *second : first.value_or(Logbook()),
                         .is_found = first || second,
                         .is_file_damaged = texts.file && !first,
                         .is_copy_damaged = texts.copy && !second,
                         .texts = texts};
    stored.logbook.follows_a_loss |= stored.is_lost();
    if (const auto spare = decode_spare(texts.spare == texts.file ? std::nullopt : texts.spare)) {
        stored.is_from_spare = spare->is_partial || spare->sequence > stored.logbook.sequence;
        if (spare->is_partial) {
            add_partial(*spare, stored.logbook);
        } else if (stored.is_from_spare) {
            stored.logbook = *spare;
        }
    }
    if (!first) stored.logbook.passes.clear();  // The copy does not know of every job.
    return stored;
}

Logbook load_logbook(const Path& state_dir, const StoredLogbook& earlier) {
    const Value spare = is_present(state_dir / logbook_lock) ? read_spare(state_dir) : std::nullopt;
    return decode_logbook({read_state_file(state_dir / logbook_file), read_state_file(state_dir / logbook_copy), spare},
                          earlier)
        .logbook;
}

void take_over_from(const History& history, Logbook& logbook) {
    if (logbook.sequence > 0) return;
    for (const auto& [key, past] : history) {
        if (!past.boot.empty()) logbook.judged_to[key] = {past.boot, past.log_position, past.excused};
        if (!past.statuses.empty()) logbook.statuses[key] = {past.seen, past.statuses};
    }
}

void LogbookUpdate::note_not_stored(const std::string& why) {
    logbook.node.unchecked = {.check = "state", .text = "state: earlier faults may be missing here, because " + why};
}

LogbookUpdate update_logbook(const Path& state_dir, const std::function<bool(Logbook&)>& change,
                             const StoredLogbook& earlier) {
    const Descriptor lock = take_lock(state_dir, logbook_lock, Seconds(3));
    const std::string why_no_lock = errno_text();
    LogbookTexts texts{read_state_file(state_dir / logbook_file), read_state_file(state_dir / logbook_copy)};
    Descriptor spare_lock = lock_spare(state_dir);
    texts.spare = read_spare(state_dir);
    const StoredLogbook stored = decode_logbook(texts, earlier);
    LogbookUpdate update{stored.logbook};
    const bool is_irreplaceable = change(update.logbook) || stored.is_from_spare;
    ++update.logbook.sequence;
    const std::string text = logbook_text(update.logbook);
    const bool has_spare = write_spare(state_dir, text);
    spare_lock.close();
    std::size_t room = 0;
    try {
        if (!lock) fail("cannot lock the logbook in {}: {}", printable(state_dir.native()), why_no_lock);
        if (stored.is_file_damaged) set_aside(state_dir / logbook_file);
        if (stored.is_copy_damaged) set_aside(state_dir / logbook_copy);
        room = stored.is_copy_damaged ? 0 : texts.copy.value_or("").size();
        replace_file_durably(state_dir / logbook_file, text);
        update.is_stored = true;
        if (is_irreplaceable || room < text.size() + room_to_grow / 2) {
            texts.copy = text + std::string(room_to_grow, ' ');
            replace_file_durably(state_dir / logbook_copy, *texts.copy);
        }
        update.written = {.logbook = update.logbook,
                          .is_found = true,
                          .texts = {text, texts.copy, has_spare ? Value(text) : std::nullopt}};
    } catch (const Error& error) {
        update.troubles.emplace_back(error.what());
        update.logbook.node.findings["state"] = {"state", Status::warned, "state: " + update.troubles.back()};
        update.is_stored |= overwrite_copy(state_dir, logbook_text(update.logbook), room);
        if (!update.is_stored) update.note_not_stored(error.what());
    }
    return update;
}

}  // namespace gpuenv::health
