#pragma once

#include "record/step_memory.hpp"

namespace gpuenv {

/// A program as its own notes describe it.
struct NotedProgram {
    struct Library {
        Path path;
        std::string soname;
        std::string fingerprint;
        std::int64_t time;  ///< In nanoseconds since 1970, as are the others.
    };
    struct Listing {
        Path directory;
        Strings entries;
    };

    Path file;
    Path started_as;
    Environment variables;
    std::int64_t start = 0;
    Strings requests{};
    std::vector<Library> libraries{};
    std::vector<Listing> listings{};
};

struct Observation {
    std::vector<NotedProgram> programs;  ///< The earliest first.
    Strings images;
    bool is_whole = true;
};

/// It reads no file. Any program of the job may have damaged the notes.
Observation read_notes(const notes& all);

/// The program as the notes alone show it.
Program program_from_notes(const NotedProgram& noted);
/// The same with what its files add: real paths, versions and further packages. A file that has changed since adds
/// nothing. `home` is the job's.
Program program_with_files(const NotedProgram& noted, const std::string& home);

}  // namespace gpuenv
