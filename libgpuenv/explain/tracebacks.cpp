#include "explain/tracebacks.hpp"

#include <utility>

#include "base/text.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::uint64_t lines_between_frames = 40;

bool is_capital(char c) {
    return c >= 'A' && c <= 'Z';
}

bool is_small(char c) {
    return c >= 'a' && c <= 'z';
}

/// The length of the class and its colon, if `text` reports an exception. A plain word such as "Epoch:" is no class.
std::size_t class_size(std::string_view text) {
    if (text.empty() || !(is_capital(text[0]) || is_small(text[0]) || text[0] == '_')) return 0;
    text = text.substr(0, text.find_last_not_of(' ') + 1);
    const std::string_view name = text.substr(0, text.find_first_of(": "));
    const std::string_view last = name.substr(name.rfind('.') + 1);
    if (!is_identifier(last) || mentions(name, "/") || last.ends_with("Warning")) return 0;
    if (name.size() < text.size() &&
        (text[name.size()] != ':' || (text.size() > name.size() + 1 && text[name.size() + 1] != ' ')))
        return 0;
    const bool is_class =
        has_any(last, is_small) && is_capital(last[0]) && (last != name || std::ranges::count_if(last, is_capital) > 1);
    const bool is_known = name == "Exception" || name.ends_with(".error") || name.starts_with("socket.");
    return is_class || is_known ? std::min(name.size() + 1, text.size()) : 0;
}

/// Python's own modules, a package's launcher, and generated or compiled code.
bool is_pythons_own(std::string_view frame) {
    constexpr std::array marks{"/lib/python",     "/lib64/python",         "File \"<", ".pyx\"", ".pxi\"",
                               "/torchinductor_", "/__autograph_generated"};
    return has_any(marks, [&](const char* mark) { return mentions(frame, mark); }) ||
           (mentions(frame, "/bin/") && !mentions(frame, ".py\""));
}

/// Whether the last frame imports a module. A launcher's module is run instead.
bool imports(const Frames& frames) {
    const std::string_view source = trimmed(frames.source);
    return source.starts_with("import ") || source.starts_with("from ") || mentions(frames.last, "importlib");
}

}  // namespace

std::optional<Place> place_in(std::string_view frame) {
    const std::size_t start = frame.find('"') + 1;
    const std::size_t end = frame.find("\", line ", start);
    if (start == 0 || end == std::string_view::npos) return std::nullopt;
    const auto line = parse_number(number_after(frame.substr(end), "line "));
    if (!line) return std::nullopt;
    return Place{std::string(frame.substr(start, end - start)), *line};
}

/// This runs for each line of a traceback, so it reads only the digits of "3: " and "[rank3]:".
Traceback& Tracebacks::of(std::string_view line) {
    std::size_t process = 0;
    const auto take_number = [&](std::string_view before, std::string_view after) {
        if (!line.starts_with(before)) return;
        std::size_t number = 0;
        std::size_t end = before.size();
        for (; end < line.size() && line[end] >= '0' && line[end] <= '9'; ++end)
            number = number * 10 + (line[end] - '0');
        if (end == before.size() || !line.substr(end).starts_with(after)) return;
        process = number + 1;
        line.remove_prefix(end + after.size());
    };
    while (line.starts_with(' ')) line.remove_prefix(1);
    take_number("", ": ");
    take_number("[default", "]:");
    take_number("[rank", "]:");
    return by_process_.at(process % by_process_.size());
}

Tracebacks::Part Tracebacks::take(std::string_view line) {
    Traceback& traceback = of(line);
    if (++lines_taken_ > traceback.until) return {};
    const std::string_view text = line.substr(std::min(traceback.column, line.size()));
    if (text.empty()) return {&traceback};
    if (std::exchange(traceback.awaits_source, false) && text.starts_with("    ") && !mentions(text, "  File \"")) {
        traceback.frames.source = text;
        return {.traceback = &traceback, .is_source = true};
    }
    const std::size_t size = class_size(text);
    if (size == 0) return {&traceback};
    traceback.until = 0;
    return {.traceback = &traceback, .class_end = traceback.column + size};
}

void Tracebacks::note_heading(std::string_view line) {
    of(line).until = 0;
}

void Tracebacks::note_frame(std::string_view line, std::size_t start) {
    Traceback& traceback = of(line);
    const std::string_view frame = line.substr(start);
    if (traceback.until <= lines_taken_) {
        traceback.frames.own.clear();
        traceback.frames.last.clear();
        traceback.frames.source.clear();
        traceback.frames.is_importing = false;
        // A syntax error's frame names no function.
        traceback.reaches_top =
            mentions(frame, ", in <module>") || mentions(frame, ", in _run_module_as_main") || !mentions(frame, " in ");
    }
    if (mentions(frame, "-packages/")) {
        package_frame_ = frame;
        if (frame.ends_with(", in <module>") && imports(traceback.frames)) traceback.frames.is_importing = true;
    } else if (!is_pythons_own(frame)) {
        traceback.frames.own = frame;
        traceback.frames.is_importing = false;
    }
    traceback.frames.last = frame;
    traceback.frames.source.clear();
    traceback.column = start;
    traceback.awaits_source = true;
    until_ = traceback.until = lines_taken_ + lines_between_frames;
}

}  // namespace gpuenv::explain
