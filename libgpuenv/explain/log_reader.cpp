#include "explain/log_reader.hpp"

#include <climits>
#include <cstring>
#include <utility>

#include "explain/log_text.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::size_t line_size_limit = 4096;
constexpr std::uint64_t lines_watched = 500;
constexpr std::uint64_t longest_ignored_traceback = 60;
constexpr std::uint64_t longest_exception_message = 8;
constexpr std::uint64_t repeats_looked_at = 256;
constexpr std::size_t signs_kept_per_rule = 4;
constexpr std::size_t speakers_limit = 32768;
constexpr std::size_t tail_size = 400;

std::uint64_t count_newlines(std::string_view text) {
    constexpr std::size_t block = 128;  // A fixed length lets the compiler use vector instructions.
    std::uint64_t total = 0;
    for (; text.size() >= block; text.remove_prefix(block)) {
        const char* bytes = text.data();
        std::uint8_t count = 0;
        for (std::size_t i = 0; i < block; ++i) count = static_cast<std::uint8_t>(count + (bytes[i] == '\n' ? 1 : 0));
        total += count;
    }
    return total + std::count(text.begin(), text.end(), '\n');
}

/// A progress bar ends its lines with a carriage return. A very long line is cut.
std::size_t end_of_line(std::string_view text, std::size_t start) {
    const std::string_view most = text.substr(start, line_size_limit);
    const std::string_view line = most.substr(0, most.find('\n'));
    return start + std::min(line.find('\r'), line.size());
}

std::size_t start_of_line(std::string_view text, std::size_t earliest, std::size_t place) {
    std::size_t start = std::max(earliest, place - std::min(place, line_size_limit / 2));
    for (const char ending : {'\n', '\r'}) {
        if (const void* found = memrchr(text.data() + start, ending, place - start))
            start = static_cast<const char*>(found) - text.data() + 1;
    }
    return start;
}

/// Whether a message at the level of a warning, or below, counts for less.
bool depends_on_tone(Role role) {
    return role != Role::kill && role != Role::lasting && role != Role::fallback && role != Role::ending;
}

}  // namespace

Strings LogReader::list_patterns(std::vector<Meaning>& meanings) {
    constexpr std::array<std::pair<Context, std::string_view>, 9> contexts{{
        {Context::frame, "  File \""},
        {Context::handled, "During handling of the above exception"},
        {Context::ignored, "Exception ignored in\nException ignored on\n--- Logging error ---"},
        {Context::restart, "Resuming from\nresuming from\nRestoring states from"},
        {Context::gpu_in_use,
         "Created device /*GPU:\nCreated TensorFlow device\nGPU available: True*used: True\nCudaDevice(id=\n"
         "device: cuda\ndevice cuda\nLoaded cuDNN version\nNCCL INFO Using network"},
        {Context::nccl_node, "NCCL INFO Using network\nNCCL INFO Bootstrap\nNCCL INFO NET/Socket\nvia NET/Socket"},
        {Context::node_count, " nNodes \nnnodes="},
        {Context::summary_host, "  host      : "},
        {Context::summary_rank, "  rank      : "},
    }};
    Strings patterns;
    const auto add = [&](std::string_view pattern, const Meaning& meaning) {
        if (pattern.empty()) return;
        patterns.emplace_back(pattern);
        meanings.push_back(meaning);
    };
    for (const auto& [context, lines] : contexts) {
        for (const std::string& line : split(lines, '\n')) add(line, {nullptr, nullptr, context});
    }
    for (const Problem* problem : all_problems()) {
        for (const Rule& rule : problem->rules) {
            const Meaning meaning{problem, &rule, Context::none, patterns.size()};
            for (const std::string& line : split(rule.patterns, '\n')) add(trimmed(line), meaning);
        }
    }
    return patterns;
}

LogReader::LogReader() : patterns_(list_patterns(meanings_)), signs_(meanings_.size()) {}

void LogReader::read(int descriptor, const std::string& name) {
    file_ = name;
    line_number_ = 1;
    frame_.clear();
    tail_.clear();
    last_exception_ = ignored_ = {};
    is_within_line_ = false;
    lines_to_watch_ = 0;
    const std::uint64_t signs_before = signs_seen_;
    bool starts_as_binary = false;
    read_in_pieces(descriptor, name, [&, has_started = false](std::string_view piece) mutable {
        if (!has_started && !piece.empty()) starts_as_binary = is_binary(piece);
        has_started = has_started || piece.find_first_not_of('\0') != std::string_view::npos;
        take_piece(piece);
    });
    evidence_.starts_as_binary = evidence_.starts_as_binary || starts_as_binary;
    evidence_.lines += line_number_ - (is_within_line_ ? 0 : 1);
    const bool is_success = has_any(split(tail_, '\n'), shows_success);
    if (is_success || signs_seen_ != signs_before) evidence_.ends_in_success = is_success;
}

void LogReader::take_piece(std::string_view piece) {
    std::size_t counted = 0;
    std::size_t after_last_sign = 0;
    for (std::size_t done = 0; done < piece.size();) {
        const std::size_t place = lines_to_watch_ > 0 ? done : patterns_.next_candidate(piece, done);
        if (place == std::string_view::npos) break;
        const std::size_t start = start_of_line(piece, done, place);
        const std::size_t end = end_of_line(piece, start);
        if (start > counted) line_number_ += count_newlines(piece.substr(counted, start - counted));
        counted = end;
        const std::uint64_t signs_before = signs_seen_;
        take_line(piece.substr(start, end - start));
        if (signs_seen_ != signs_before) {
            after_last_sign = end;
            tail_.clear();
        }
        // A message may lie across the place where a long line was cut.
        done = end - start == line_size_limit ? end - line_size_limit / 8 : end + 1;
    }
    line_number_ += count_newlines(piece.substr(counted));
    if (!piece.empty()) is_within_line_ = !piece.ends_with('\n');
    tail_ += piece.substr(std::max(after_last_sign, piece.size() - std::min(piece.size(), tail_size)));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_size));
}

void LogReader::take_line(std::string_view line) {
    patterns_.match(line, matches_);
    const auto rank_of = [&](const PatternSet::Match& match) {
        const Rule* rule = meanings_[match.pattern].rule;
        return std::tuple(rule == nullptr ? -1 : static_cast<int>(rule->role), line.size() - (match.end - match.start),
                          match.pattern);
    };
    std::ranges::sort(matches_, {}, rank_of);
    for (const PatternSet::Match& match : matches_) {
        const Meaning& meaning = meanings_[match.pattern];
        const MatchedLine matched{line, match.start, match.end, frame_};
        if (meaning.rule == nullptr) {
            note_context(meaning.context, matched);
        } else if (meaning.rule->role == Role::harmless || count_if_repeated(match.pattern, line)) {
            return;
        } else if (meaning.rule->applies == nullptr || meaning.rule->applies(matched)) {
            return note_sign(match.pattern, matched);
        }
    }
    if (lines_to_watch_ == 0 || line.empty() || line.size() == line_size_limit) return;
    const bool is_in_traceback = !frame_.empty() && line_number_ <= frame_line_ + 1;
    if (!is_in_traceback && shows_progress(line)) ++evidence_.progress;
    // So much output without any complaint is progress too, whatever its words.
    if (--lines_to_watch_ == 0) evidence_.progress = progress_to_watch_for_;
    if (evidence_.progress >= progress_to_watch_for_) lines_to_watch_ = 0;
}

/// A log may have millions of victims, so once a line has come often, it is no longer looked at closely.
bool LogReader::count_if_repeated(std::size_t pattern, std::string_view line) {
    std::vector<Sign>& kept = signs_[meanings_[pattern].signs];
    if (kept.empty() || kept.back().count < repeats_looked_at || kept.back().progress_before != evidence_.progress)
        return false;
    if (meanings_[pattern].rule->role == Role::ending) note_nodes_of_tasks(line);
    ++kept.back().count;
    kept.back().last_line_number = line_number_;
    watch_next_lines();
    return true;
}

void LogReader::watch_next_lines() {
    lines_to_watch_ = lines_watched;
    progress_to_watch_for_ = evidence_.progress + long_progress;
    ++signs_seen_;
}

/// Ranks write to one file at the same time, so a traceback's lines may lie between those of another.
bool LogReader::Traceback::goes_on_in(std::string_view line, std::uint64_t number) const {
    if (number > until_line) return false;
    const Speaker other = speaker_of(line);
    return other.task == speaker.task && other.rank == speaker.rank;
}

void LogReader::note_context(Context context, const MatchedLine& line) {
    const std::string_view rest = trimmed(line.text.substr(line.end));
    switch (context) {
        case Context::frame:
            frame_ = line.text.substr(line.start);
            frame_line_ = line_number_;
            if (mentions(frame_, "-packages/")) package_frame_ = frame_;
            break;
        case Context::handled:
            // The program caught it, and failed in another way.
            if (last_exception_.goes_on_in(line.text, line_number_)) {
                std::vector<Sign>& kept = signs_[last_exception_.signs];
                // A missing package may still be the reason for that.
                if (kept.back().problem->blame == Blame::environment) {
                    kept.back().role = Role::likely;
                } else if (--kept.back().count == 0) {
                    kept.pop_back();
                }
                last_exception_ = {};
            }
            break;
        case Context::ignored:
            ignored_ = {speaker_of(line.text), line_number_ + longest_ignored_traceback};
            break;
        case Context::restart:
            if (lines_to_watch_ > 0) evidence_.progress += some_progress;
            break;
        case Context::gpu_in_use:
            evidence_.uses_gpu = true;
            break;
        case Context::nccl_node:
            if (std::string node = speaker_of(line.text).node; !node.empty()) {
                if (!nccl_node_.empty() && node != nccl_node_) evidence_.has_several_nodes = true;
                nccl_node_ = std::move(node);
            }
            break;
        case Context::node_count:
            if (parse_number(number_after(rest, "")) > 1) evidence_.has_several_nodes = true;
            break;
        case Context::summary_host:
            last_host_ = rest.substr(0, HOST_NAME_MAX);
            break;
        case Context::summary_rank:
            if (const auto rank = parse_number(number_after(rest, "")); rank && node_of_rank_.size() < speakers_limit)
                node_of_rank_[*rank] = last_host_;
            break;
        case Context::none:
            break;
    }
}

void LogReader::note_sign(std::size_t pattern, const MatchedLine& line) {
    const Meaning& meaning = meanings_[pattern];
    const Role role = meaning.rule->role;
    const bool is_source_code =
        !frame_.empty() && line_number_ == frame_line_ + 1 && mentions(line.text.substr(0, line.start), "    ");
    if (is_source_code || is_shell_trace(line.text)) return;
    const bool is_exception = role == Role::exception || role == Role::unspecific;
    const bool ends_traceback = is_exception || mentions(line.text, "Error: ");
    if ((ends_traceback || role == Role::alarm) && ignored_.goes_on_in(line.text, line_number_)) {
        if (ends_traceback) ignored_ = {};
        // Another rank's cause matters more than the chance that this one was ignored.
        if (role != Role::cause || meaning.problem->blame == Blame::environment) return;
    }
    const Tone tone = depends_on_tone(role) ? tone_of(line) : Tone::plain;
    if (tone == Tone::information || (tone == Tone::warning && role != Role::cause && role != Role::likely)) return;
    if (role == Role::ending || role == Role::likely) note_nodes_of_tasks(line.text);

    if (is_exception || meaning.problem->traits.is_exception)
        last_exception_ = {speaker_of(line.text), line_number_ + longest_exception_message, meaning.signs};
    watch_next_lines();
    std::vector<Sign>& kept = signs_[meaning.signs];
    const bool is_warning = tone == Tone::warning;
    if (!kept.empty() && kept.back().progress_before == evidence_.progress && kept.back().is_warning == is_warning) {
        ++kept.back().count;
        kept.back().last_line_number = line_number_;
        // Often only srun's report of the same event names the task.
        Speaker& first = kept.back().speaker;
        if (!first.task && !first.rank && mentions(line.text, "srun: error: ")) {
            if (Speaker named = speaker_of(line.text); first.node.empty() || first.node == named.node)
                first = std::move(named);
        }
        return;
    }
    // The first ones and the last ones tell the story.
    if (kept.size() == signs_kept_per_rule) kept.erase(kept.begin() + signs_kept_per_rule / 2);
    kept.push_back({meaning.problem, role, is_warning, is_uncaught(line.text), part_around(line.text, line.start),
                    file_, line_number_, line_number_, signs_seen_, 1, speaker_of(line.text), evidence_.progress});
}

/// "srun: error: gpu7: tasks 4-5,7: Exited with exit code 1"
void LogReader::note_nodes_of_tasks(std::string_view line) {
    if (tasks_noted_ >= speakers_limit || !mentions(line, "srun: error: ")) return;
    ++tasks_noted_;
    const Strings parts = words(line.substr(line.find("srun: error: ")), ":");
    if (parts.size() < 5 || !parts[3].starts_with("task") || mentions(parts[2], "[")) return;
    for (const std::string& range : split(parts[4], ',')) {
        const int first = parse_number(range.substr(0, range.find('-'))).value_or(-1);
        const int last = parse_number(range.substr(range.find('-') + 1)).value_or(-1);
        for (int more = 0; first >= 0 && more <= last - first && tasks_noted_ < speakers_limit; ++more, ++tasks_noted_)
            node_of_task_[first + more] = parts[2].substr(0, HOST_NAME_MAX);
    }
}

Evidence LogReader::evidence() const {
    Evidence evidence = evidence_;
    if (const std::size_t library = package_frame_.find("/lib/python"); library != std::string::npos) {
        const std::size_t path = package_frame_.find('"') + 1;
        evidence.python_prefix = package_frame_.substr(path, library - path);
    }
    for (const std::vector<Sign>& kept : signs_) evidence.signs.insert(evidence.signs.end(), kept.begin(), kept.end());
    std::ranges::sort(evidence.signs, {}, &Sign::order);
    for (Sign& sign : evidence.signs) {
        auto& [task, rank, node] = sign.speaker;
        if (node.empty() && rank && node_of_rank_.contains(*rank)) node = node_of_rank_.at(*rank);
        if (node.empty() && task && node_of_task_.contains(*task)) node = node_of_task_.at(*task);
        node = quotable(node);
        sign.line = quotable(sign.line);
    }
    return evidence;
}

}  // namespace gpuenv::explain
