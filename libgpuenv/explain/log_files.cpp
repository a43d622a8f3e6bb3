#include "explain/log_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "explain/log_reader.hpp"
#include "explain/log_text.hpp"

namespace gpuenv::explain {
namespace {

void read_log(const std::string& file, LogReader& reader) {
    if (file == "-") return reader.read(STDIN_FILENO, "standard input");
    const Descriptor log(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!log) refuse("cannot read {}: {}", file, errno_text());
    reader.read(log.get(), file);
}

}  // namespace

Strings logs_named_by(const std::string& file) {
    if (file != "-") require_log(file);
    return {file};
}

Evidence read_logs(const Strings& files) {
    LogReader reader;
    for (const std::string& file : files) read_log(file, reader);
    return reader.evidence();
}

}  // namespace gpuenv::explain
