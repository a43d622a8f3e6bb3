#include "health/state_directory.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "base/file_work.hpp"

namespace gpuenv::health {
namespace {

constexpr Seconds state_timeout{3};
constexpr const char* first_place_link = "first-check";

/// Whether it is writable, the three files after a "+" if they exist, the first place in the kernel log, and then the
/// names of the files set aside.
Strings read_state(const Path& path) {
    std::optional<Descriptor> turn;
    bool is_writable = false;
    {
        const FileAccess watched(path);
        turn = take_turn_at(path, 10 * state_timeout);
        is_writable = open_lock_file(path, "history.lock") && access(path.c_str(), W_OK) == 0;
    }
    Strings found{is_writable ? "writable" : ""};
    for (const char* name : {history_file, logbook_file, logbook_copy}) {
        const Value text = read_state_file(path / name);
        found.push_back(text ? "+" + *text : "");
    }
    std::error_code absent;
    found.push_back(std::filesystem::read_symlink(path / first_place_link, absent));
    for (const Path& file : files_set_aside(path)) found.push_back(file.filename());
    return found;
}

}  // namespace

std::optional<Descriptor> StateDirectory::lock(const std::string& name, Seconds timeout) const {
    Descriptor file = answers ? open_lock_file(path, name) : Descriptor();
    if (!file) return take_turn_at(path / name, timeout);
    if (!lock_within(file, LOCK_EX, timeout)) return std::nullopt;
    return file;
}

StateDirectory open_state_directory(const Path& path, Strings& notices) try {
    const Strings found = FileWork([&] { return read_state(path); }).result(state_timeout);
    const auto text = [&](std::size_t at) { return found.at(at).empty() ? Value() : found[at].substr(1); };
    const std::optional<History> history = text(1) ? decode_history(*text(1)) : History();
    const StoredLogbook stored = decode_logbook(text(2), text(3));
    StateDirectory state{.path = path,
                         .answers = true,
                         .is_writable = !found.at(0).empty(),
                         .history = history.value_or(History()),
                         .logbook = stored.logbook,
                         .has_lost_history = !history,
                         .has_lost_logbook = stored.is_lost(),
                         .damaged = {found.begin() + 5, found.end()}};
    if (!history) state.damaged.emplace_back(history_file);
    if (stored.is_file_damaged || stored.is_lost()) state.damaged.emplace_back(logbook_file);
    // After a logbook was lost, that place would blame Xids that have been dealt with.
    if (const Strings place = words(found[4]); place.size() == 2 && state.damaged.empty())
        state.first_place = {place[0], parse_long_number(place[1]).value_or(-1)};
    take_over_from(state.history, state.logbook);
    return state;
} catch (const FileHangs&) {
    notices.push_back(
        fmt::format("the file system of {} did not answer in {:g} s, so the checks run without their history",
                    printable(path.native()), state_timeout.count()));
    return {path};
}

void StateDirectory::note_first_place(const KernelLog& log) const {
    std::error_code ignored;
    std::filesystem::create_symlink(fmt::format("{} {}", log.boot, log.last_position), path / first_place_link,
                                    ignored);
}

void judge_state(const StateDirectory& state, Report& report) {
    if (state.damaged.empty()) return;
    for (Result& result : report.results) {
        const std::string measure(find_check(result.check)->policy.baseline.measure);
        const bool compares =
            result.measures.contains(measure) || (result.check == "port-errors" && !result.measures.empty());
        if (!state.has_lost_history || !compares || result.status >= Status::warned) continue;
        result.status = Status::skipped;
        result.cause = Reason::could_not_run;
        result.message += ", but the history is damaged, so its usual value is not known";
    }
    report.put(state_result(fmt::format("{} is damaged", (state.path / state.damaged.back()).native()))
                   .because(state.has_lost_logbook || state.has_lost_history ? Reason::could_not_run : Reason::other));
}

}  // namespace gpuenv::health
