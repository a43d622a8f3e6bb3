#include "explain/log_reader.hpp"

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
constexpr std::size_t last_words_size = 400;
constexpr std::size_t end_size = 32768;
constexpr std::uint64_t longest_footer = 60;
constexpr std::uint64_t longest_advice = 30;
constexpr std::uint64_t lines_within_a_complaint = 4;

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
    return role != Role::kill && role != Role::lasting && role != Role::fallback && role != Role::probe &&
           role != Role::ending;
}

/// slurmstepd calls much of its housekeeping an error. The few messages that end a job have rules of their own.
bool comes_from_slurmstepd(const MatchedLine& line) {
    const std::size_t name = line.text.find("slurmstepd");
    return name < line.end && mentions(line.text.substr(name), ": error: ");
}

/// Counts `sign` as one more line like `first`, which takes from it what it did not know itself.
void merge(Sign& first, const Sign& sign, std::string_view match) {
    ++first.count;
    first.last_line_number = sign.line_number;
    first.sequel = sign.sequel;
    // Often only srun's report of the same event names the task.
    Speaker& speaker = first.speaker;
    if (!speaker.task && !speaker.rank && mentions(sign.line, "srun: error: ") &&
        (speaker.node.empty() || speaker.node == sign.speaker.node))
        speaker = sign.speaker;
    if (!first.place) first.place = sign.place;
    first.reaches_top = first.reaches_top || sign.reaches_top;
    // A library logs an error, and then raises it.
    if (sign.ends_traceback && !first.ends_traceback && mentions(first.line, match)) {
        first.line = sign.line;
        first.line_number = sign.line_number;
        first.ends_traceback = true;
    }
}

}  // namespace

Strings LogReader::list_patterns(std::vector<Meaning>& meanings, std::vector<std::size_t>& exception_patterns) {
    constexpr std::array<std::pair<Context, std::string_view>, 14> contexts{{
        {Context::heading, "Traceback (most recent call last)"},
        {Context::frame, "  File \""},
        {Context::handled, "During handling of the above exception"},
        {Context::wrapped, "The above exception was the direct cause"},
        {Context::ignored,
         "Exception ignored in\nException ignored on\n--- Logging error ---\nError in atexit._run_exitfuncs\n"
         "Error processing line *.pth"},
        // The last lines of the long messages of Lmod, conda and pip.
        {Context::advice,
         "#%Module\nto see how to load the module\n/modulefiles/\nclose and restart your shell\n"
         "conda init <SHELL_NAME>\nlist all discoverable environments\n[notice] To update, run"},
        {Context::footer,
         "JOB STATISTICS\nJob Statistics\nJob statistics\nSlurm Epilog\nSLURM EPILOG\nJOB EFFICIENCY\nJob Epilog"},
        {Context::completed, "COMPLETED"},
        {Context::resumed, "Resuming from\nresuming from\nRestoring states from"},
        {Context::gpu_in_use,
         "Created device /*GPU:\nCreated TensorFlow device\nGPU available: True*used: True\nCudaDevice(id=\n"
         "evice: cuda\ndevice cuda\nUsing cuda\nCUDA available: True\nLoaded cuDNN version\nNCCL INFO Using network"},
        {Context::nccl_node, "NCCL INFO Using network\nNCCL INFO Bootstrap\nNCCL INFO NET/Socket\nvia NET/Socket"},
        {Context::node_count, " nNodes \nnnodes="},
        {Context::summary_host, "  host      : "},
        {Context::summary_rank, "  rank      : "},
    }};
    Strings patterns;
    const auto add = [&](std::string_view pattern, const Meaning& meaning) {
        if (pattern.empty()) return;
        if (pattern == any_exception) exception_patterns.push_back(patterns.size());
        patterns.emplace_back(pattern);
        meanings.push_back(meaning);
        meanings.back().length = std::ssize(pattern) - std::ranges::count(pattern, '*');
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

const LogReader::Catalog& LogReader::shared_catalog() {
    static const Catalog catalog;
    return catalog;
}

LogReader::LogReader() : catalog_(&shared_catalog()), signs_(catalog_->meanings.size()) {}

void LogReader::read(int descriptor, const std::string& name) {
    file_ = {.name = name, .first_order = signs_seen_};
    bool starts_as_binary = false;
    read_in_pieces(descriptor, name, [&, has_started = false](std::string_view piece) mutable {
        if (!has_started && !piece.empty()) {
            starts_as_binary = is_binary(piece);
            file_.opening = Opening(piece);
        }
        has_started = has_started || piece.find_first_not_of('\0') != std::string_view::npos;
        take_piece(piece);
    });
    evidence_.starts_as_binary = evidence_.starts_as_binary || starts_as_binary;
    finish_file();
}

void LogReader::finish_file() {
    const std::uint64_t lines = file_.line_number - (file_.is_within_line ? 0 : 1);
    evidence_.lines += lines;
    const bool has_footer = file_.footer_line != 0 && lines <= file_.footer_line + longest_footer;
    const std::uint64_t steps = std::ranges::count_if(split(file_.end, '\n'), shows_progress);
    outputs_.push_back({file_.name, has_footer ? file_.footer_line - 1 : lines, steps >= long_progress / 2});

    const std::string_view end = file_.end;
    const std::size_t size = std::min({end.size(), file_.bytes_after_sign, last_words_size});
    if (has_any(split(end.substr(end.size() - size), '\n'), shows_success)) evidence_.ends_in_success = true;
    if (const auto forecast = forecast_from(end)) evidence_.forecast = forecast;

    const std::string& frame = file_.tracebacks.package_frame();
    if (const std::size_t library = frame.find("/lib/python"); library != std::string::npos) {
        const std::size_t path = frame.find('"') + 1;
        evidence_.python_prefix = frame.substr(path, library - path);
    }
    for (std::vector<Sign>& kept : signs_) {
        for (Sign& sign : kept) {
            if (sign.order <= file_.first_order) continue;
            sign.sequel.lines = file_.output.lines - std::min(file_.output.lines, sign.sequel.lines);
            sign.sequel.bars = file_.output.bars - sign.sequel.bars;
        }
    }
}

void LogReader::take_piece(std::string_view piece) {
    std::size_t counted = 0;
    file_.bytes_after_sign += piece.size();
    for (std::size_t done = 0; done < piece.size();) {
        const bool is_watching = file_.lines_to_watch > 0 || file_.tracebacks.are_open();
        const std::size_t place = is_watching ? done : catalog_->patterns.next_candidate(piece, done);
        if (place == std::string_view::npos) break;
        const std::size_t start = is_watching ? done : start_of_line(piece, done, place);
        const std::size_t end = end_of_line(piece, start);
        if (start > counted) file_.line_number += count_newlines(piece.substr(counted, start - counted));
        counted = end;
        const std::uint64_t signs_before = signs_seen_;
        take_line(piece.substr(start, end - start));
        if (signs_seen_ != signs_before) file_.bytes_after_sign = piece.size() - end;
        // A message may lie across the place where a long line was cut.
        done = end - start == line_size_limit ? end - line_size_limit / 8 : end + 1;
    }
    file_.line_number += count_newlines(piece.substr(counted));
    if (!piece.empty()) file_.is_within_line = !piece.ends_with('\n');
    const std::string_view added = piece.substr(piece.size() - std::min(piece.size(), end_size));
    file_.end.erase(0, file_.end.size() - std::min(file_.end.size(), end_size - added.size()));
    file_.end += added;
}

void LogReader::take_line(std::string_view line) {
    const Tracebacks::Part part = file_.tracebacks.are_open() ? file_.tracebacks.take(line) : Tracebacks::Part();
    if (part.is_source) return;
    if (!file_.repeated_line.empty() && part.traceback == nullptr &&
        differ_only_in_numbers(line, file_.repeated_line) && count_if_repeated(file_.repeated_pattern, line))
        return;
    catalog_->patterns.match(line, matches_);
    if (part.class_end > 0) {
        for (const std::size_t pattern : catalog_->exception_patterns)
            matches_.push_back({pattern, part.class_end - 1, part.class_end});
    }
    const auto rank_of = [&](const PatternSet::Match& match) {
        const Meaning& meaning = catalog_->meanings[match.pattern];
        return std::tuple(meaning.rule == nullptr ? -1 : static_cast<int>(meaning.rule->role), -meaning.length,
                          match.pattern);
    };
    std::ranges::sort(matches_, {}, rank_of);
    const Frames& frames = part.traceback == nullptr ? no_frames_ : part.traceback->frames;
    bool is_output = true;
    for (const PatternSet::Match& match : matches_) {
        const Meaning& meaning = catalog_->meanings[match.pattern];
        const MatchedLine matched{line, match.start, match.end, frames, part.class_end > 0};
        if (meaning.rule == nullptr) {
            note_context(meaning.context, matched);
            is_output = is_output && meaning.context != Context::frame && meaning.context != Context::advice;
        } else if (meaning.rule->role == Role::harmless) {
            if (meaning.rule->applies != nullptr && !meaning.rule->applies(matched)) continue;
            if (part.class_end > 0 && !part.traceback->reaches_top) forget_heading();
            return;
        } else if (part.class_end == 0 && contains(catalog_->exception_patterns, match.pattern)) {
            continue;
        } else if (count_if_repeated(match.pattern, line)) {
            // The next line like this one needs no search, unless it also has a context to note.
            if (catalog_->meanings[matches_.front().pattern].rule != nullptr) {
                file_.repeated_line = line;
                file_.repeated_pattern = match.pattern;
            }
            return;
        } else if (meaning.rule->applies == nullptr || meaning.rule->applies(matched)) {
            return note_sign(match.pattern, matched, part.traceback);
        }
    }
    if (is_output && file_.lines_to_watch > 0 && !line.empty() && line.size() != line_size_limit) take_output(line);
}

/// A traceback that ends in a harmless exception is no alarm either.
void LogReader::forget_heading() {
    std::vector<Sign>& kept = signs_[file_.last_alarm];
    if (!kept.empty() && kept.back().order > file_.first_order && mentions(kept.back().line, "Traceback (most"))
        kept.pop_back();
}

/// An ordinary line, soon after a sign.
void LogReader::take_output(std::string_view line) {
    if (file_.opening.comes_again_in(line, file_.line_number)) note_restart();
    if (file_.footer_line == 0 || file_.line_number > file_.footer_line + longest_footer) {
        if (!trimmed(line).empty()) ++file_.output.lines;
        if (shows_progress(line)) {
            ++evidence_.progress;
            if (shows_bar(line)) ++file_.output.bars;
        }
    }
    // So much output without any complaint is progress too, whatever its words.
    if (--file_.lines_to_watch == 0) evidence_.progress = file_.progress_to_watch_for;
    if (evidence_.progress >= file_.progress_to_watch_for) file_.lines_to_watch = 0;
}

/// A log may have millions of victims, so once a line has come often, it is no longer looked at closely.
bool LogReader::count_if_repeated(std::size_t pattern, std::string_view line) {
    std::vector<Sign>& kept = signs_[catalog_->meanings[pattern].signs];
    if (kept.empty()) return false;
    Sign& last = kept.back();
    if (last.count < repeats_looked_at || last.progress_before != evidence_.progress ||
        last.order <= file_.first_order || last.sequel.restart)
        return false;
    if (last.role == Role::ending) placement_.note_sruns_report(line);
    ++last.count;
    last.last_line_number = file_.line_number;
    last.sequel.lines = file_.output.lines;
    watch_next_lines();
    return true;
}

void LogReader::watch_next_lines() {
    file_.lines_to_watch = lines_watched;
    file_.progress_to_watch_for = evidence_.progress + long_progress;
    file_.lines_at_sign = file_.output.lines;
    ++signs_seen_;
}

/// Ranks write to one file at the same time, so a message's lines may lie between those of another.
bool LogReader::Message::goes_on_in(std::string_view line, std::uint64_t number) const {
    if (number > until_line) return false;
    const Speaker other = speaker_of(line);
    return other.task == speaker.task && other.rank == speaker.rank;
}

void LogReader::note_context(Context context, const MatchedLine& line) {
    const auto rest = [&] { return trimmed(line.text.substr(line.end)); };
    switch (context) {
        case Context::heading:
            file_.tracebacks.note_heading(line.text);
            if (state_ && state_->order > file_.first_order) note_restart();
            break;
        case Context::frame:
            file_.tracebacks.note_frame(line.text, line.start);
            break;
        case Context::handled:
        case Context::wrapped:
            note_chain(context, line);
            break;
        case Context::ignored:
            file_.ignored = {speaker_of(line.text), file_.line_number + longest_ignored_traceback};
            break;
        case Context::advice:
            if (file_.lines_to_watch > 0 && file_.output.lines <= file_.lines_at_sign + longest_advice) {
                file_.output.lines = file_.lines_at_sign;
                watch_next_lines();
            }
            break;
        case Context::footer:
            file_.footer_line = file_.line_number;
            break;
        case Context::completed:
            if (is_jobs_state(line)) {
                watch_next_lines();
                state_ = Sign{.order = signs_seen_};
            }
            break;
        case Context::resumed:
            if (file_.lines_to_watch > 0) evidence_.progress += some_progress;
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
            if (parse_number(number_after(rest(), "")) > 1) evidence_.has_several_nodes = true;
            break;
        case Context::summary_host:
            placement_.note_host(rest());
            break;
        case Context::summary_rank:
            placement_.note_rank(rest());
            break;
        case Context::none:
            break;
    }
}

/// The program caught the last exception, and raises another.
void LogReader::note_chain(Context context, const MatchedLine& line) {
    if (!file_.last_exception.goes_on_in(line.text, file_.line_number)) return;
    std::vector<Sign>& kept = signs_[std::exchange(file_.last_exception, {}).signs];
    if (kept.empty()) return;
    Sign& caught = kept.back();
    caught.is_chained = true;
    if (caught.is_blamed_on({Blame::environment})) {
        // A missing package may be optional, or the reason for what follows.
        if (context == Context::handled && caught.traits().is_exception) caught.role = Role::likely;
    } else if (caught.traits().is_any_exception) {
        // It still tells more than a launcher's exception does.
        if (caught.count == 1) {
            caught.role = Role::symptom;
        } else {
            --caught.count;
        }
    }
}

void LogReader::note_sign(std::size_t pattern, const MatchedLine& line, const Traceback* traceback) {
    const Meaning& meaning = catalog_->meanings[pattern];
    const Role role = meaning.rule->role == Role::mystery ? Role::symptom : meaning.rule->role;
    if (is_shell_trace(line.text) || (role >= Role::complaint && comes_from_slurmstepd(line))) return;
    const bool is_exception =
        line.ends_traceback || role == Role::exception || role == Role::unspecific || mentions(line.text, "Error: ");
    if ((is_exception || role >= Role::complaint) && file_.ignored.goes_on_in(line.text, file_.line_number)) {
        if (is_exception) file_.ignored = {};
        // Another rank's cause matters more than the chance that this one was ignored.
        if (role != Role::cause || meaning.problem->blame == Blame::environment) return;
    }
    const Tone tone =
        depends_on_tone(role) && !(line.ends_traceback && traceback->reaches_top) ? tone_of(line) : Tone::plain;
    if (tone == Tone::information || (tone == Tone::warning && role != Role::cause && role != Role::likely)) return;
    if (role == Role::ending || role == Role::likely) placement_.note_sruns_report(line.text);

    watch_next_lines();
    note_job(line.text, role);
    const bool has_traceback = is_exception && traceback != nullptr;
    Sign sign{.problem = meaning.problem,
              .role = role,
              .is_warning = tone == Tone::warning,
              .is_uncaught = is_uncaught(line.text),
              .line = part_around(line.text, line.start),
              .file = file_.name,
              .line_number = file_.line_number,
              .last_line_number = file_.line_number,
              .order = signs_seen_,
              .speaker = speaker_of(line.text),
              .progress_before = evidence_.progress,
              .ends_traceback = has_traceback,
              .reaches_top = has_traceback && traceback->reaches_top,
              .concerns_devices = role < Role::ending && concerns_devices(line),
              .place = has_traceback ? place_in(line.frames.own) : std::nullopt,
              .sequel = file_.output};
    if (meaning.rule->is_state) {
        state_ = std::move(sign);
        return;
    }
    if (role == Role::alarm) file_.last_alarm = meaning.signs;
    if (is_exception)
        file_.last_exception = {sign.speaker, file_.line_number + longest_exception_message, meaning.signs};

    std::vector<Sign>& kept = signs_[meaning.signs];
    // A pool of processes raises its worker's exception again, far from the code at fault.
    if (!kept.empty() && kept.back().is_chained && kept.back().line == sign.line) kept.back().role = role;
    if (!kept.empty() && is_repeat(sign, kept.back()))
        return merge(kept.back(), sign, line.text.substr(line.start, line.end - line.start));
    // The first ones and the last ones tell the story.
    if (kept.size() == signs_kept_per_rule) kept.erase(kept.begin() + signs_kept_per_rule / 2);
    kept.push_back(std::move(sign));
}

/// Whether two lines of one rule report the same event.
bool LogReader::is_repeat(const Sign& sign, const Sign& earlier) const {
    if (earlier.order <= file_.first_order || earlier.sequel.restart || earlier.role != sign.role ||
        earlier.progress_before != sign.progress_before || earlier.is_warning != sign.is_warning)
        return false;
    if (sign.role >= Role::complaint) return sign.sequel.lines <= earlier.sequel.lines + lines_within_a_complaint;
    const bool is_one_process =
        sign.traits().is_any_exception && sign.reaches_top && !sign.speaker.rank && !sign.speaker.task;
    const bool is_one_command = sign.role == Role::setup && !sign.traits().prepares;
    return !(is_one_process || is_one_command) || differ_only_in_numbers(sign.line, earlier.line);
}

void LogReader::note_job(std::string_view line, Role role) {
    const std::string_view job = job_named_in(line);
    if (job.empty()) return;
    const bool owns_later_signs = file_.is_job_in_script && role == Role::kill;
    if (job != file_.job) forget_signs_until(owns_later_signs ? signs_seen_ : file_.order_of_job);
    file_.is_job_in_script = !job_of_script_in(line).empty();
    file_.job = job;
    file_.order_of_job = signs_seen_;
}

void LogReader::note_restart() {
    // After a footer, it is certain.
    if (state_ && state_->order > file_.first_order) forget_signs_until(state_->order);
    file_.footer_line = 0;
    file_.progress_to_watch_for = evidence_.progress + long_progress;
    // Nothing is new since the last time, and going through all signs is slow.
    if (std::exchange(file_.order_of_restart, signs_seen_) == signs_seen_) return;
    for (std::vector<Sign>& kept : signs_) {
        for (Sign& sign : kept) {
            if (sign.order > file_.first_order) sign.sequel.restart = evidence_.progress;
        }
    }
}

/// They are those of an earlier run in this file.
void LogReader::forget_signs_until(std::uint64_t order) {
    const auto is_old = [&](const Sign& sign) { return sign.order > file_.first_order && sign.order <= order; };
    for (std::vector<Sign>& kept : signs_) std::erase_if(kept, is_old);
    if (state_ && is_old(*state_)) state_.reset();
}

Evidence LogReader::evidence() const {
    Evidence evidence = evidence_;
    for (const std::vector<Sign>& kept : signs_) evidence.signs.insert(evidence.signs.end(), kept.begin(), kept.end());
    std::ranges::sort(evidence.signs, {}, &Sign::order);
    if (state_) evidence.ends_in_success = state_->problem == nullptr;
    if (state_ && state_->problem != nullptr) {
        // The footer is written last, whichever file it is in.
        Sign& state = evidence.signs.emplace_back(*state_);
        state.order = signs_seen_ + 1;
        state.progress_before = evidence.progress;
    }
    for (Sign& sign : evidence.signs) {
        for (const Output& output : outputs_) {
            if (output.file == sign.file) break;
            sign.sequel.lines_elsewhere += output.lines;
            if (output.ends_in_progress) sign.sequel.has_progress_elsewhere = true;
        }
        if (sign.place) sign.place->file = quotable(sign.place->file);
        sign.speaker.node = quotable(placement_.node_of(sign.speaker));
        sign.line = quotable(sign.line);
    }
    return evidence;
}

}  // namespace gpuenv::explain
