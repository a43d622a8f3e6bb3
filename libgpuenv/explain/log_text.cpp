#include "explain/log_text.hpp"

#include <unistd.h>

#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::size_t piece_size = std::size_t{256} << 10U;
constexpr std::size_t piece_overlap = 1024;
constexpr std::size_t quote_limit = 700;

/// `text` starts with ESC. An unfinished sequence is left as text.
std::size_t sequence_size(std::string_view text) {
    constexpr std::size_t longest = 256;
    text = text.substr(0, longest);
    if (text.starts_with("\x1b[")) {
        std::size_t end = 2;
        while (end < text.size() && text[end] >= ' ' && text[end] < '@') ++end;
        return end < text.size() && text[end] >= '@' && text[end] <= '~' ? end + 1 : 0;
    }
    if (text.starts_with("\x1b]")) {  // A title or a link.
        const std::size_t end = text.find_first_of("\a\x1b\n", 2);
        if (end != std::string_view::npos && text[end] == '\a') return end + 1;
        return end != std::string_view::npos && text.substr(end).starts_with("\x1b\\") ? end + 2 : 0;
    }
    return text.starts_with("\x1b(B") ? 3 : 0;
}

/// Works in place, and returns what is left.
std::string_view without_sequences(char* start, std::size_t size) {
    const std::string_view text(start, size);
    std::size_t kept = 0;
    for (std::size_t from = 0, search = 0; from < size;) {
        const std::size_t escape = std::min(text.find('\x1b', search), size);
        const std::size_t skipped = sequence_size(text.substr(escape));
        search = escape + std::max<std::size_t>(skipped, 1);
        if (skipped == 0 && escape < size) continue;
        if (kept != from) std::memmove(start + kept, start + from, escape - from);
        kept += escape - from;
        from = escape + skipped;
    }
    return text.substr(0, kept);
}

/// Text that has been through a web page or a chat has no-break spaces. Works in place, and returns the new size.
std::size_t with_plain_spaces(char* start, std::size_t size) {
    constexpr std::string_view no_break = "\xc2\xa0";
    const std::string_view text(start, size);
    std::size_t kept = std::min(text.find(no_break), size);
    for (std::size_t from = kept; from < size; ++from) {
        const bool is_space = text[from] == no_break[0] && text.substr(from).starts_with(no_break);
        start[kept++] = is_space ? ' ' : text[from];
        if (is_space) ++from;
    }
    return kept;
}

std::string_view plain_text(char* start, std::size_t size) {
    return without_sequences(start, with_plain_spaces(start, size));
}

[[noreturn]] void fail_as_no_log(const std::string& name, std::string_view what) {
    throw Error(Exit::unchecked,
                fmt::format("{} is {}, so it is no job's output; give the job's id, or its output file such as "
                            "slurm-ID.out; `gpuenv job` lists your recent jobs",
                            name, what));
}

}  // namespace

void read_in_pieces(int descriptor, const std::string& name, const std::function<void(std::string_view)>& take) {
    std::string buffer(piece_size, '\0');
    std::size_t filled = 0;
    for (bool is_first = true;; is_first = false) {
        for (ssize_t count = 1; count > 0 && filled < piece_size; filled += count) {
            count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data() + filled, piece_size - filled));
            if (count < 0) refuse("cannot read {}: {}", name, errno_text());
        }
        const std::string_view text(buffer.data(), filled);
        if (is_first && text.starts_with("\xef\xbb\xbf")) buffer.replace(0, 3, "   ");
        if (filled < piece_size) return take(plain_text(buffer.data(), filled));

        // A break in the first half would leave too little room for the next read.
        const std::size_t last_break = text.substr(piece_size / 2).find_last_of("\n\r");
        const bool has_break = last_break != std::string_view::npos;
        const std::size_t end = has_break ? piece_size / 2 + last_break + 1 : piece_size;
        const std::string rest(text.substr(has_break ? end : piece_size - piece_overlap));
        take(plain_text(buffer.data(), end));
        filled = rest.copy(buffer.data(), rest.size());
    }
}

void require_log(const std::string& file) {
    if (!is_file(file)) return;  // A pipe can be read only once.
    std::string start(64, '\0');
    std::ifstream(file).read(start.data(), std::ssize(start));
    const std::string extension = Path(file).extension();
    if (mentions(start, "SIF_MAGIC") || start.starts_with("hsqs")) fail_as_no_log(file, "a container image");
    if (start.starts_with("\177ELF")) fail_as_no_log(file, "a program");
    // Some jobs start by printing their own script.
    const bool is_named_as_log =
        extension == ".log" || extension == ".txt" || extension.starts_with(".o") || extension.starts_with(".e");
    if (contains(Strings{".sh", ".bash", ".py", ".sbatch", ".slurm"}, extension) ||
        (start.starts_with("#!") && !is_named_as_log))
        fail_as_no_log(file, "a script");
}

bool is_binary(std::string_view start) {
    std::size_t seen = 0;
    std::size_t controls = 0;
    for (unsigned char before = ' '; const unsigned char byte : start) {
        // A run of NULs counts once: NFS leaves one in a log where two nodes have written at once.
        if (std::exchange(before, byte) == 0 && byte == 0) continue;
        ++seen;
        if (byte < '\a' || (byte > '\r' && byte < ' ' && byte != '\x1b')) ++controls;
        // Of random bytes, one in eleven is such a code, and an archive of text has them in its header.
        if (controls > 3 + seen / 32) return true;
    }
    return seen > 0 && controls == seen;
}

std::string part_around(std::string_view line, std::size_t place) {
    const std::size_t start = place - std::min(place, quote_limit / 2);
    return (start > 0 ? "..." : "") + std::string(line.substr(start, 2 * quote_limit));
}

std::string quotable(const std::string& text) {
    // The JSON library replaces bytes that are not UTF-8.
    return excerpt(Json::parse(json_text(text)).get<std::string>(), quote_limit);
}

}  // namespace gpuenv::explain
