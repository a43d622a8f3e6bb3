#include "health/state_directory.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "base/file_work.hpp"
#include "health/logbook/spare.hpp"

namespace gpuenv::health {
namespace {

constexpr Seconds state_timeout{3};
constexpr const char* first_place_link = "first-check";

/// What `read_state` returns, in this order. A text follows a "+" if its file exists.
enum Found : std::size_t {
    writable,
    used,
    history_text,
    file_text,
    copy_text,
    spare_text,
    first_place_text,
    set_aside_names
};

Strings read_state(const Path& path) {
    std::optional<Descriptor> turn;
    bool is_writable = false;
    {
        const FileAccess watched(path);
        turn = take_turn_at(path, 10 * state_timeout);
        // A stale mount or a failing disk must not pass for an empty directory.
        if (access((path / logbook_file).c_str(), F_OK) != 0 && !contains(std::array{ENOENT, ENOTDIR, EACCES}, errno))
            fail("{}", errno_text());
        is_writable = open_lock_file(path, "history.lock") && access(path.c_str(), W_OK) == 0;
    }
    Strings found{is_writable ? "yes" : "", is_present(path / logbook_lock) ? "yes" : ""};
    for (const Value& text : {read_state_file(path / history_file), read_state_file(path / logbook_file),
                              read_state_file(path / logbook_copy), read_spare(path)})
        found.push_back(text ? "+" + *text : "");
    std::error_code absent;
    found.push_back(std::filesystem::read_symlink(path / first_place_link, absent));
    for (const Path& file : files_set_aside(path)) found.push_back(file.filename());
    return found;
}

bool is_whole(const Value& spare) {
    const auto logbook = decode_spare(spare);
    return logbook && !logbook->is_partial;
}

/// The spare, unless an admin has emptied the directory to start afresh.
Value spare_in_force(const Path& path, const Value& spare, bool is_unused) {
    if (!is_unused || !is_whole(spare)) return spare;
    discard_spare(path);
    return std::nullopt;
}

StateDirectory state_from(const Path& path, const Strings& found) {
    const auto has = [&](Found at) { return !found.at(at).empty(); };
    const auto text = [&](Found at) { return has(at) ? found[at].substr(1) : Value(); };
    const std::optional<History> history = has(history_text) ? decode_history(*text(history_text)) : History();
    const Value spare = spare_in_force(path, text(spare_text), has(writable) && !has(used));
    const StoredLogbook stored = decode_logbook({text(file_text), text(copy_text), spare});
    // The history is written after the logbook, and a disk that could never take a logbook has the link.
    const bool is_deleted = has(used) && has(history_text) && !has(file_text) && !has(copy_text) &&
                            !has(first_place_text) && !is_whole(spare);
    StateDirectory state{.path = path,
                         .answers = true,
                         .is_writable = has(writable),
                         .history = history.value_or(History()),
                         .logbook = stored.logbook,
                         .has_lost_history = !history,
                         .has_lost_logbook = stored.is_lost() || is_deleted,
                         .stored = stored};
    state.logbook.follows_a_loss |= is_deleted;
    std::string damaged = found.size() > set_aside_names ? found.back() : "";
    if (!history) damaged = history_file;
    if (stored.is_file_damaged || stored.is_lost()) damaged = logbook_file;
    if (!damaged.empty()) state.trouble = fmt::format("{} is damaged", (path / damaged).native());
    if (is_deleted) state.trouble = fmt::format("{} is missing", (path / logbook_file).native());
    if (const Strings place = words(found[first_place_text]); place.size() == 2)
        state.first_place = {place[0], parse_long_number(place[1]).value_or(-1)};
    take_over_from(state.history, state.logbook);
    return state;
}

StateDirectory state_out_of_reach(const Path& path, const std::string& trouble, Strings& notices) {
    notices.push_back(trouble + ", so the checks run without their history");
    // Without a spare, no gate has judged the kernel log since the boot. Only one who can keep a spare knows that.
    const Logbook blank{.follows_a_loss = may_keep_spare(), .is_partial = true};
    StateDirectory state{.path = path,
                         .logbook = decode_spare(read_spare(path)).value_or(blank),
                         .has_lost_history = true,
                         .has_lost_logbook = true,
                         .trouble = trouble};
    state.logbook.passes.clear();
    return state;
}

}  // namespace

std::optional<Descriptor> StateDirectory::lock(const std::string& name, Seconds timeout) const {
    Descriptor file = answers ? open_lock_file(path, name) : Descriptor();
    if (!file) return take_turn_at(path / name, timeout);
    if (!lock_within(file, LOCK_EX, timeout)) return std::nullopt;
    return file;
}

StateDirectory open_state_directory(const Path& path, Strings& notices) try {
    return state_from(path, FileWork([&] { return read_state(path); }).result(state_timeout));
} catch (const FileHangs&) {
    return state_out_of_reach(
        path,
        fmt::format("the file system of {} did not answer in {:g} s", printable(path.native()), state_timeout.count()),
        notices);
} catch (const Error& error) {
    return state_out_of_reach(path, fmt::format("cannot read {}: {}", printable(path.native()), error.what()), notices);
}

void StateDirectory::note_first_place(const KernelLog& log) const {
    std::error_code ignored;
    std::filesystem::create_symlink(fmt::format("{} {}", log.boot, log.last_position), path / first_place_link,
                                    ignored);
}

void judge_state(const StateDirectory& state, Report& report) {
    if (state.trouble.empty()) return;
    for (Result& result : report.results) {
        const std::string measure(find_check(result.check)->policy.baseline.measure);
        const bool compares =
            result.measures.contains(measure) || (result.check == "port-errors" && !result.measures.empty());
        if (!state.has_lost_history || !compares || result.status >= Status::warned) continue;
        result.status = Status::skipped;
        result.cause = Reason::could_not_run;
        result.message += fmt::format(", but the history {}, so its usual value is not known",
                                      state.answers ? "is damaged" : "cannot be read");
    }
    report.put(state_result(state.trouble)
                   .because(state.has_lost_logbook || state.has_lost_history ? Reason::could_not_run : Reason::other));
}

}  // namespace gpuenv::health
