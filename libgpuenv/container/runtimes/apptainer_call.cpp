#include "container/runtimes/apptainer_call.hpp"

#include <array>

namespace gpuenv::container {
namespace {

constexpr std::string_view options_with_values =
    "add-caps app apply-cgroups authfile bind blkio-weight blkio-weight-device cdi-dirs config containlibs cpu-shares "
    "cpus cpuset-cpus cpuset-mems cwd device dmtcp-launch dmtcp-restart dns docker-host drop-caps env env-file "
    "fusemount home hostname memory memory-reservation memory-swap mount netns-path network network-args no-env "
    "no-mount overlay pem-path pid-file pids-limit pwd scratch security shell tmpdir workdir runscript-timeout";
// -c is --config before the command and --contain after it, and -s is --silent before it and --shell after it.
constexpr std::string_view global_letters_with_values = "c";
constexpr std::string_view action_letters_with_values = "BHSWos";

bool is_on(std::string_view value) {
    return contains(Strings{"1", "t", "true"}, lowercase(value));
}

/// Reads options from `at` on, and gives the switches that are on, by their names or letters.
Strings read_options(const Strings& arguments, std::size_t& at, std::string_view letters_with_values) {
    Strings switches;
    for (; at < arguments.size() && arguments[at].size() > 1 && arguments[at].starts_with('-'); ++at) {
        const std::string& word = arguments[at];
        if (word == "--") {
            ++at;
            break;
        }
        const std::size_t equals = std::min(word.find('='), word.size());
        const bool is_set = equals == word.size() || is_on(word.substr(equals + 1));
        if (word.starts_with("--")) {
            const std::string name = word.substr(2, equals - 2);
            if (is_set) switches.push_back(name);
            if (equals == word.size() && contains(words(options_with_values), name)) ++at;
            continue;
        }
        const std::size_t with_value = word.find_first_of(letters_with_values);
        for (std::size_t i = 1; i < std::min(with_value, equals); ++i) {
            if (is_set || i + 1 < equals) switches.emplace_back(1, word[i]);
        }
        if (with_value == word.size() - 1 && with_value < equals) ++at;
    }
    return switches;
}

}  // namespace

Value config_named(const Strings& arguments, const Environment& environment, bool is_apptainer) {
    std::size_t command = 1;
    read_options(arguments, command, global_letters_with_values);
    for (std::size_t at = 1; at < std::min(command, arguments.size()); ++at) {
        const std::string& word = arguments[at];
        if ((word == "--config" || word == "-c") && at + 1 < arguments.size()) return arguments[at + 1];
        if (word.starts_with("--config=")) return word.substr(word.find('=') + 1);
    }
    const Value own = is_apptainer ? lookup(environment, "APPTAINER_CONFIG_FILE") : Value();
    return own ? own : lookup(environment, "SINGULARITY_CONFIG_FILE");
}

ApptainerCall read_call(const Strings& arguments, const Environment& environment, OciMode oci) {
    std::size_t at = 1;
    const auto next_command = [&] {
        read_options(arguments, at, global_letters_with_values);
        return at < arguments.size() ? arguments[at++] : "";
    };
    std::string command = next_command();
    if (command == "instance") command += " " + next_command();
    if (!contains(Strings{"exec", "run", "shell", "test", "instance start", "instance run"}, command)) return {};

    ApptainerCall call{true, at};
    const Strings switches = read_options(arguments, at, action_letters_with_values);
    const auto has = [&](const char* name, const char* letter, const std::string& variable) {
        return contains(switches, name) || contains(switches, letter) ||
               is_on(text_of(environment, "APPTAINER_" + variable)) ||
               is_on(text_of(environment, "SINGULARITY_" + variable));
    };
    const Strings options(arguments.begin(), arguments.begin() + static_cast<long>(std::min(at, arguments.size())));
    call.names_network = has_any(options, [](const std::string& word) { return mentions(word, "NCCL_NET="); }) ||
                         environment.contains("APPTAINERENV_NCCL_NET") ||
                         environment.contains("SINGULARITYENV_NCCL_NET");
    if (at < arguments.size()) call.image = arguments[at];
    call.joins_instance = call.image.starts_with("instance://");
    call.is_writable = has("writable", "w", "WRITABLE");
    call.is_oci = oci != OciMode::unknown_to_runtime && (oci == OciMode::on || has("oci", "", "OCI")) &&
                  !has("no-oci", "", "NO_OCI");
    call.cleans_environment = has("cleanenv", "e", "CLEANENV") || has("containall", "C", "CONTAINALL") ||
                              has("compat", "", "COMPAT") || (call.is_oci && !has("no-compat", "", "NO_COMPAT"));
    return call;
}

}  // namespace gpuenv::container
