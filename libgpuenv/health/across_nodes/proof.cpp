#include "health/across_nodes/proof.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <sys/types.h>

#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "env/variables.h"
#include "slurm/slurm_site.hpp"

namespace gpuenv::health {
namespace {

/// A function of the first of these libraries that loads. None is linked, so that no package depends on them.
template <typename Function>
Function* library_function(const Strings& libraries, const char* name) {
    for (const std::string& file : libraries) {
        void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (void* found = library == nullptr ? nullptr : dlsym(library, name))
            return reinterpret_cast<Function*>(found);
    }
    fail("{} cannot be loaded", join(libraries, " or "));
}

/// HMAC-SHA256, from OpenSSL.
class KeySigner : public Signer {
public:
    explicit KeySigner(std::string key) : key_(std::move(key)) {
        if (key_.size() < shortest_key) fail("{} has under {} characters", step_key_variable, shortest_key);
        if (KeySigner::sign("").empty()) fail("OpenSSL cannot compute an HMAC");
    }

    [[nodiscard]] std::string sign(const std::string& text) const override {
        std::array<unsigned char, 32> code{};
        const void* done = hmac_(sha256_(), key_.data(), static_cast<int>(key_.size()), text.data(), text.size(),
                                 code.data(), nullptr);
        return done == nullptr ? "" : fmt::format("{:02x}", fmt::join(code, ""));
    }

    /// Each text is tried only once, so the time that the comparison takes tells a stranger nothing of use.
    [[nodiscard]] bool accepts(const std::string& signature, const std::string& text) const override {
        return !signature.empty() && signature == sign(text);
    }

private:
    using Digest = const void*();
    using Hmac = void*(const void*, const void*, int, const void*, std::size_t, unsigned char*, unsigned*);
    static constexpr std::size_t shortest_key = 32;

    std::string key_;
    Strings libraries_{"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.so.4"};
    Digest* sha256_ = library_function<Digest>(libraries_, "EVP_sha256");
    Hmac* hmac_ = library_function<Hmac>(libraries_, "HMAC");
};

/// MUNGE proves the user. The credential also holds the step's mark, which tells it from the user's other jobs.
class MungeSigner : public Signer {
public:
    MungeSigner(std::string socket, std::string mark) : socket_(std::move(socket)), mark_(std::move(mark)) {
        // In a user namespace, getuid is not the user that munged sees.
        const auto own = decode(encode("", std::nullopt));
        if (!own) fail("MUNGE does not answer");
        user_ = own->user;
    }

    /// Only this user can decode it. Slurm refuses it as a credential, since it holds no hash of a message of Slurm's.
    [[nodiscard]] std::string sign(const std::string& text) const override { return encode(text + mark_, user_); }

    [[nodiscard]] bool accepts(const std::string& signature, const std::string& text) const override {
        const auto found = decode(signature);
        return found && found->user == user_ && found->text == text + mark_;
    }

private:
    // From munge.h.
    using Create = void*();
    using Destroy = void(void*);
    using Set = int(void*, int, ...);
    using Encode = int(char**, void*, const void*, int);
    using Decode = int(const char*, void*, void**, int*, uid_t*, gid_t*);
    static constexpr int socket_option = 8;
    static constexpr int reader_option = 9;

    struct Decoded {
        std::string text;
        uid_t user;
    };

    [[nodiscard]] std::unique_ptr<void, Destroy*> new_context() const {
        std::unique_ptr<void, Destroy*> context(create_(), destroy_);
        if (!context) throw std::bad_alloc();
        if (!socket_.empty()) set_(context.get(), socket_option, socket_.c_str());
        return context;
    }

    [[nodiscard]] std::string encode(const std::string& text, std::optional<uid_t> reader) const {
        const auto context = new_context();
        if (reader && set_(context.get(), reader_option, *reader) != 0) return "";
        char* credential = nullptr;
        const int error = encode_(&credential, context.get(), text.data(), static_cast<int>(text.size()));
        const std::unique_ptr<char, Destroy*> owned(credential, std::free);
        return error == 0 ? credential : "";
    }

    [[nodiscard]] std::optional<Decoded> decode(const std::string& credential) const {
        void* text = nullptr;
        int size = 0;
        uid_t user = 0;
        const int error = decode_(credential.c_str(), new_context().get(), &text, &size, &user, nullptr);
        const std::unique_ptr<void, Destroy*> owned(text, std::free);
        if (error != 0) return std::nullopt;
        return Decoded{size > 0 ? std::string(static_cast<const char*>(text), size) : "", user};
    }

    std::string socket_;
    std::string mark_;
    uid_t user_ = 0;
    Strings library_{"libmunge.so.2"};
    Create* create_ = library_function<Create>(library_, "munge_ctx_create");
    Destroy* destroy_ = library_function<Destroy>(library_, "munge_ctx_destroy");
    Set* set_ = library_function<Set>(library_, "munge_ctx_set");
    Encode* encode_ = library_function<Encode>(library_, "munge_encode");
    Decode* decode_ = library_function<Decode>(library_, "munge_decode");
};

/// Empty for MUNGE's usual one. In its old form, AuthInfo is only the path.
std::string munge_socket(const std::string& auth_info) {
    for (const std::string& option : split(auth_info, ',')) {
        if (option.starts_with("socket=")) return option.substr(option.find('=') + 1);
    }
    return mentions(auth_info, "=") ? "" : auth_info;
}

}  // namespace

std::unique_ptr<Signer> signer_for_step(const Environment& environment) {
    if (const Value key = lookup(environment, step_key_variable)) return std::make_unique<KeySigner>(*key);
    const SlurmSite slurm(environment);
    // A munged that Slurm does not use need not have the same key on all nodes.
    if (!slurm.uses_munge()) fail("Slurm does not use MUNGE, and the step has no key");
    // Slurm tells this port only to the step's tasks.
    return std::make_unique<MungeSigner>(munge_socket(slurm.setting("authinfo")),
                                         text_of(environment, "SLURM_SRUN_COMM_PORT"));
}

}  // namespace gpuenv::health
