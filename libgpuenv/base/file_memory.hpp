#pragma once

#include <any>
#include <string>
#include <typeindex>
#include <unordered_map>

namespace gpuenv {

/// While one exists, each question about a file goes to the file system only once. It is for work that asks the same
/// questions many times and changes no file, because every call is slow on Lustre.
class FileMemory {
public:
    FileMemory();
    ~FileMemory();
    FileMemory(const FileMemory&) = delete;
    FileMemory& operator=(const FileMemory&) = delete;

    /// What `ask` returns, or what it returned earlier for this key. Each lambda has its own answers.
    template <typename Ask>
    static auto recall(const std::string& key, Ask ask) -> decltype(ask()) {
        if (current() == nullptr) return ask();
        std::any& answer = current()->answers_[typeid(Ask)][key];
        if (!answer.has_value()) answer = ask();
        return std::any_cast<decltype(ask())>(answer);
    }

private:
    static FileMemory*& current();

    FileMemory* outer_;
    std::unordered_map<std::type_index, std::unordered_map<std::string, std::any>> answers_;
};

}  // namespace gpuenv
