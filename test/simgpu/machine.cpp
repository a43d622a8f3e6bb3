#include "machine.hpp"

#include <dlfcn.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string_view>
#include <thread>

namespace simgpu {
namespace {

void require_known(const std::string& key) {
    if (std::string_view(SIMGPU_KEYS).find(" " + key + " ") != std::string_view::npos) return;
    (void)std::fprintf(stderr, "the simulator has no setting \"%s\"\n", key.c_str());
    _exit(EX_CONFIG);
}

bool is_first_process() {
    const std::string own = std::to_string(getpid());
    const std::string marker = beside_library("first");
    std::array<char, 32> first{};
    return symlink(own.c_str(), marker.c_str()) == 0 ||
           (readlink(marker.c_str(), first.data(), first.size() - 1) > 0 && own == first.data());
}

std::map<std::string, std::string> read_settings() {
    std::map<std::string, std::string> settings;
    std::ifstream file(beside_library("machine.txt"));
    for (std::string key, value; file >> key;) {
        const bool is_for_load = key == "loaded" && file >> key;
        const bool applies = key != "once" || (file >> key && is_first_process());
        std::getline(file >> std::ws, value);
        const std::size_t digits = key.find_first_not_of("0123456789");
        require_known(digits > 0 && key.at(digits) == '.' ? key.substr(digits + 1) : key);
        if (applies) settings[is_for_load ? "loaded " + key : key] = value;
    }
    return settings;
}

std::string two_hex_digits(const char* digits, int number) {
    return {digits[number / 16 % 16], digits[number % 16]};
}

}  // namespace

std::string beside_library(const char* name) {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(&require_known), &info);
    const std::string file = info.dli_fname;
    return file.substr(0, file.rfind('/') + 1) + name;
}

bool ask_cuda(const char* question) {
    void* cuda = dlopen(beside_library("libcuda.so.1").c_str(), RTLD_NOW | RTLD_NOLOAD);
    return cuda != nullptr && reinterpret_cast<bool (*)()>(dlsym(cuda, question))();
}

std::string text_setting(int gpu, const std::string& key, const std::string& fallback) {
    static const auto settings = read_settings();
    require_known(key);
    static const bool has_lines_for_load =
        std::ranges::any_of(settings, [](const auto& entry) { return entry.first.starts_with("loaded "); });
    const std::string own = std::to_string(gpu) + "." + key;
    for (const std::string& name : {own, key}) {
        const auto found = has_lines_for_load ? settings.find("loaded " + name) : settings.end();
        if (found != settings.end() && ask_cuda("simgpu_has_run_a_kernel")) return found->second;
    }
    auto found = settings.find(own);
    if (found == settings.end()) found = settings.find(key);
    return found == settings.end() ? fallback : found->second;
}

double setting(int gpu, const std::string& key, double fallback) {
    const std::string text = text_setting(gpu, key);
    return text.empty() ? fallback : std::stod(text);
}

int whole_setting(int gpu, const std::string& key, int fallback) {
    return static_cast<int>(setting(gpu, key, fallback));
}

int injected(int gpu, const std::string& call) {
    const std::string action = text_setting(gpu, call, "0");
    if (action == "crash") std::abort();
    if (action == "killed") kill(getpid(), SIGKILL);
    if (action == "wedge") {
        setsid();
        note("wedged " + std::to_string(getpid()));
    }
    if (action == "hang" || action == "wedge") {
        note("hangs " + call);
        sleep(300);
        _exit(1);
    }
    return std::stoi(action);
}

void start_gpus() {
    const double seconds = setting(whole_node, "start_s") * setting(whole_node, "gpus", 4);
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void note(const std::string& line) {
    std::ofstream(beside_library("log"), std::ios::app) << line + "\n";
}

std::string Unit::uuid() const {
    const char* digits = "0123456789abcdef";
    return (slice < 0 ? "GPU-51" : "MIG-51") + two_hex_digits(digits, whole_setting(gpu, "serial")) +
           two_hex_digits(digits, gpu) + two_hex_digits(digits, slice + 1) + "-0000-4000-8000-00000000abcd";
}

std::string Unit::name() const {
    return text_setting(gpu, "name", "Simulated GPU") + (slice < 0 ? "" : " MIG 1g");
}

std::string Unit::bus() const {
    return two_hex_digits("0123456789ABCDEF", 0x1A + 0x10 * gpu) + ":00.0";
}

const std::vector<Unit>& units() {
    static const auto all = [] {
        const int gpus = whole_setting(whole_node, "gpus", 4);
        std::vector<Unit> found;
        found.reserve(gpus);
        for (int gpu = 0; gpu < gpus; ++gpu) found.push_back({gpu});
        for (int gpu = 0; gpu < gpus; ++gpu) {
            for (int slice = 0; slice < whole_setting(gpu, "slices"); ++slice) found.push_back({gpu, slice});
        }
        return found;
    }();
    return all;
}

}  // namespace simgpu
