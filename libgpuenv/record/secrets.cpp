#include "record/record.hpp"

#include <array>

#include "base/ranges.hpp"
#include "base/text.hpp"

namespace gpuenv {
namespace {

bool only_refers(std::string_view text) {
    return text.starts_with("${") && text.ends_with('}') && is_identifier(text.substr(2, text.size() - 3));
}

bool names_password(const std::string& word) {
    return mentions(word, "passw") || mentions(word, "passphrase") || word == "pw" || word == "pin" ||
           word.ends_with("pwd") || (word.ends_with("pass") && !word.ends_with("bypass"));
}

bool names_key(const std::string& word) {
    constexpr std::array parts{"token",      "secret",  "credential", "apikey", "accesskey", "accountkey",
                               "privatekey", "privkey", "sshkey",     "cookie", "webhook"};
    // These are also parts of harmless words, such as PATH and InfiniBand's PKEY.
    constexpr std::array whole{"pat", "jwt", "bearer", "cred", "creds", "oauth", "sas", "sig", "signature"};
    return contains(whole, word) || word.starts_with("key") || word.starts_with("auth") ||
           has_any(parts, [&](const char* part) { return mentions(word, part); });
}

bool is_named_secret(const std::string& name, const std::string& value) {
    constexpr std::array switches{"", "0", "1", "true", "false", "yes", "no", "on", "off"};
    if (only_refers(value) || contains(switches, lowercase(value))) return false;
    const Strings name_words = words(lowercase(name), "_-.0123456789");
    // A password may be short, but a key is not: MAX_TOKENS=4096 is a setting.
    constexpr std::size_t shortest_key = 6;
    return has_any(name_words, names_password) || (value.size() >= shortest_key && has_any(name_words, names_key));
}

/// As in https://TOKEN@host, or in postgres://user:password@host, whose password may have a slash.
bool has_login(std::string_view text) {
    constexpr auto none = std::string_view::npos;
    for (std::size_t scheme = text.find("://"); scheme != none; scheme = text.find("://")) {
        text.remove_prefix(scheme + 3);
        const std::string_view url = text.substr(0, text.find("://"));
        const std::string_view login = url.substr(0, url.find('@'));
        const std::size_t colon = login.find(':');
        const bool is_login = login != url && login.find('/') >= colon;  // Otherwise any @ is in the path.
        if (is_login && !only_refers(colon == none ? login : login.substr(colon + 1))) return true;
    }
    return false;
}

/// As in a URL's ?token=..., or in a connection string.
bool assigns_secret(const std::string& word) {
    const std::size_t equals = word.find('=');
    return equals != std::string::npos && is_named_secret(word.substr(0, equals), word.substr(equals + 1));
}

}  // namespace

bool is_secret(const std::string& name, const std::string& value) {
    return is_named_secret(name, value) || has_any(words(value, " \t\n"), has_login) ||
           has_any(words(value, " \t\n?&;,#"), assigns_secret);
}

}  // namespace gpuenv
